// LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM.

#include "ops/recurrent/lstm.h"

#include "ops/reference/matrix_product.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

enum class KernelType : std::int8_t { kFull, kBasic };
constexpr std::array<std::string_view, 2> kKernelTypeNames = {"FULL", "BASIC"};
constexpr OptionKey<KernelType> kKernelType{"kernel_type", KernelType::kFull, kKernelTypeNames};
constexpr OptionKey<bool> kDiagonal{"diagonal_recurrent_tensors"};
constexpr OptionKey<bool> kTimeMajorByDefault{"time_major", true};
constexpr int kSecondSequence = 39;

bool is_basic(const NodeView& node) { return node.option(kKernelType) == KernelType::kBasic; }

/// Returns the size of a result.
std::int32_t check_cell(const ShapeContext& context, const LstmOperands& at, std::int32_t batches) {
  check_operand(context, at.weights(kOutputGate), {kUnknownSize, kUnknownSize});
  const std::int32_t cells = context.shape(at.weights(kOutputGate))[0];
  std::int32_t results = cells;
  if (context.has_input(at.projection())) {
    check_operand(context, at.projection(), {kUnknownSize, cells});
    results = context.shape(at.projection())[0];
    if (context.has_input(at.projection_bias())) check_operand(context, at.projection_bias(), {results});
  }
  const bool is_diagonal = context.option(kDiagonal);
  if (is_diagonal) unify_sizes(cells, results, "the cells and the results of diagonal weights");
  for (int gate = at.first_gate(context); gate < kLstmGates; ++gate) {
    check_operand(context, at.weights(gate), {cells, context.shape(at.data).back()});
    check_operand(context, at.recurrent(gate), is_diagonal ? Shape{cells} : Shape{cells, results});
    check_operand(context, at.bias(gate), {cells});
    for (const int optional : {at.peephole(gate), at.norm(gate)}) {
      if (context.has_input(optional)) check_operand(context, optional, {cells});
    }
    if (!context.has_input(at.second_weights(gate))) continue;
    require(context.has_input(at.second_data), "it has weights for a second sequence, but no such input");
    check_operand(context, at.second_weights(gate), {cells, context.shape(at.second_data).back()});
  }
  check_state(context, at.output_state, batches, results);
  check_state(context, at.cell_state(), batches, cells);
  return results;
}

Sequence sequence_of(const NodeView& node, const Shape& shape) {
  return {shape, node.option(node.op() == Op::BIDIRECTIONAL_SEQUENCE_LSTM ? kTimeMajorByDefault : opt::time_major)};
}

Shapes one_way_shape(const ShapeContext& context) {
  if (is_basic(context)) return basic_lstm_shapes(context);
  const Shape& data = context.shape(0, context.op() == Op::LSTM ? 2 : 3);
  return sequence_shape(context, check_cell(context, {}, sequence_of(context, data).batches));
}

/// A second sequence without weights of its own is the input of the backward direction.
LstmOperands direction(const NodeView& node, bool backwards) {
  const bool is_weighted = node.has_input(kSecondSequence + 1 + kForgetGate);
  return {.data = backwards && !is_weighted && node.has_input(kSecondSequence) ? kSecondSequence : 0,
          .first_weights = backwards ? 18 : 1,
          .output_state = backwards ? 37 : 35,
          .first_norm = LstmOperands::kAbsent,
          .second_data = is_weighted ? kSecondSequence : LstmOperands::kAbsent,
          .first_second_weights = kSecondSequence + (backwards ? 5 : 1)};
}

Shapes two_way_shape(const ShapeContext& context) {
  const std::int32_t batches = sequence_of(context, context.shape(0, 3)).batches;
  check_second_sequence(context, kSecondSequence);
  const std::int32_t forward = check_cell(context, direction(context, false), batches);
  return bidirectional_shapes(context, forward, check_cell(context, direction(context, true), batches));
}

Kernel one_way(const NodeView& node) {
  if (is_basic(node)) return basic_lstm(node);
  require(node.input(0).type != DataType::kUInt8, "only its BASIC kernel takes UINT8");
  const Sequence sequence = sequence_of(node, node.input(0).shape);
  if (node.input(0).type != DataType::kInt8) return float_lstm(node, {}, sequence, false);
  const bool is_narrow = node.op() == Op::LSTM && node.node().intermediates.size() == kNarrowLstmIntermediates;
  return is_narrow ? narrow_lstm(node, sequence) : integer_lstm(node, sequence);
}

Kernel two_way(const NodeView& node) {
  const Sequence sequence = sequence_of(node, node.input(0).shape);
  return [forward = float_lstm(node, direction(node, false), sequence, false),
          backward = float_lstm(node, direction(node, true), sequence, true)](const Operands& io) {
    forward(io);
    backward(io);
  };
}

/// Each run of inputs that take one type.
std::vector<TypeSet> runs(std::initializer_list<std::pair<int, TypeSet>> counts) {
  std::vector<TypeSet> all;
  for (const auto& [count, type] : counts) all.insert(all.end(), count, type);
  return all;
}

constexpr TypeSet kWeight = f32 | i8 | u8;

std::vector<Variant> one_way_variants(int hybrid_version) {
  return {{{f32}, {f32}, 1, one_way},
          {runs({{1, f32}, {11, kWeight}, {4, f32}, {1, kWeight}, {1, f32}}), {f32}, hybrid_version, one_way},
          {runs({{9, i8}, {3, i16}, {4, i32}, {1, i8}, {1, i32}, {1, i8}, {1, i16}}), {i8}, 1, one_way}};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> lstm_operators() {
  const auto two_way_hybrid = runs({{1, f32},
                                    {11, kWeight},
                                    {4, f32},
                                    {1, kWeight},
                                    {1, f32},
                                    {11, kWeight},
                                    {4, f32},
                                    {1, kWeight},
                                    {6, f32},
                                    {1, kWeight}});
  std::vector<Variant> single_step = one_way_variants(3);
  single_step.push_back({{u8, u8, u8, i32, i16}, {u8, i16, u8, i16}, 2, one_way});
  return {
      {.code = Op::LSTM,
       .options = {14,
                   {{0, opt::inner_activation},
                    {1, opt::cell_clip},
                    {2, opt::projection_clip},
                    {3, kKernelType},
                    {4, opt::asymmetric_inputs}}},
       .inputs = {1, 24},
       .shape = one_way_shape,
       .variants = single_step,
       .traits = kSideEffects | kRecurrent,
       .min_version =
           [](const NodeView& node) {
             if (is_basic(node)) return 2;
             return node.option(opt::asymmetric_inputs) ? 4 : 1;
           },
       .multiply_adds = recurrent_multiply_adds},
      {.code = Op::UNIDIRECTIONAL_SEQUENCE_LSTM,
       .options = {71,
                   {{0, opt::inner_activation},
                    {1, opt::cell_clip},
                    {2, opt::projection_clip},
                    {3, opt::time_major},
                    {4, opt::asymmetric_inputs},
                    {5, kDiagonal}}},
       .inputs = {1, 24},
       .shape = one_way_shape,
       .variants = one_way_variants(2),
       .traits = kSideEffects | kRecurrent,
       .min_version =
           [](const NodeView& node) {
             if (node.option(kDiagonal)) return 4;
             return node.option(opt::asymmetric_inputs) ? 3 : 1;
           },
       .multiply_adds = recurrent_multiply_adds},
      {.code = Op::BIDIRECTIONAL_SEQUENCE_LSTM,
       .options = {69,
                   {{0, opt::inner_activation},
                    {1, opt::cell_clip},
                    {2, opt::projection_clip},
                    {3, opt::merge_outputs},
                    {4, kTimeMajorByDefault},
                    {5, opt::asymmetric_inputs}}},
       .inputs = {1, 48},
       .shape = two_way_shape,
       .variants = {{{f32}, {f32}, 1, two_way}, {two_way_hybrid, {f32}, 2, two_way}},
       .traits = kSideEffects | kRecurrent,
       .min_version =
           [](const NodeView& node) {
             return node.input(1).type != DataType::kFloat32 && node.option(opt::asymmetric_inputs) ? 3 : 1;
           },
       .multiply_adds = recurrent_multiply_adds},
  };
}

}  // namespace hone
