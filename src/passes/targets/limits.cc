// The test of each Limit, and its words.

#include <algorithm>
#include <array>

#include "graph/open_shape.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/circle_keys.h"
#include "passes/rules/match.h"
#include "passes/targets/target.h"

namespace hone {
namespace {

using enum DataType;
using N = const NodeView&;

template <class Test>
bool all_inputs(N node, const Test& test) {
  return std::ranges::all_of(build::count_from(0, node.input_count()),
                             [&](int index) { return !node.has_input(index) || test(index); });
}

bool has_one_scale(N node) {
  const auto is_single = [&](int index) { return node.input(index).quantization.scales.size() <= 1; };
  return all_inputs(node, is_single) && node.output().quantization.scales.size() <= 1;
}

bool has_bias(N node) {
  constexpr int kBiasOfSvdf = 3;
  return node.has_input(node.op() == Op::SVDF ? kBiasOfSvdf : linear_layout(node).bias);
}

bool is_not_hybrid(N node) { return node.output().type != kFloat32 || node.input(1).type == kFloat32; }

bool has_plain_weights(N node) {
  const Tensor& weights = node.input(1);
  const bool is_shuffled = node.op() == Op::FULLY_CONNECTED && node.option(opt::weights_format) != 0;
  return !weights.sparsity && !is_blockwise(weights) && !is_shuffled && weights.type != kInt4 &&
         (weights.type != kInt16 || node.op() == Op::BATCH_MATMUL);
}

bool has_wide_bias(N node) {
  return node.output().type != kInt16 || !has_bias(node) || node.input(linear_layout(node).bias).type == kInt64;
}

bool is_plain_slice(N node) {
  if (node.option(opt::ellipsis_mask) != 0 || node.option(opt::new_axis_mask) != 0 ||
      node.option(opt::shrink_mask) != 0 || node.input(1).elements() != rank_of(node.input(0).shape) ||
      needed_version(node) == 8 || !node.input(3).is_constant())
    return false;
  return std::ranges::all_of(node.constant_ints(3), [](std::int64_t step) { return step > 0; });
}

/// Four gates, tanh, and no peephole, projection or layer norm.
bool is_plain_lstm(N node) {
  constexpr int kOperands = 24;
  const auto is_given = [&](int index) { return node.has_input(index); };
  return node.input_count() == kOperands && node.has_input(1) && node.option(opt::activation) == Activation::kTanh &&
         std::ranges::none_of(std::array{9, 10, 11, 16, 17, 20, 21, 22, 23}, is_given);
}

struct Test {
  Limit limit;
  std::string_view words;
  bool (*holds)(N);
};

constexpr std::array<Test, 28> kTests = {{
    {kInt32Arguments, "takes indices and sizes only as INT32",
     [](N node) {
       return all_inputs(node, [&](int at) { return !is_argument(node, at) || node.input(at).type == kInt32; });
     }},
    {kConstantArguments, "takes axes and sizes only as constants",
     [](N node) {
       return all_inputs(node, [&](int at) { return !is_argument(node, at) || node.input(at).is_constant(); });
     }},
    {kInt32Results, "gives only INT32", [](N node) { return node.output().type == kInt32; }},
    {kOneScale, "takes one scale for a tensor", has_one_scale},
    {kSameScales, "keeps the scale of its input",
     [](N node) {
       return all_inputs(node, [&](int at) {
         return node.input(at).type != node.output().type || node.input(at).quantization == node.output().quantization;
       });
     }},
    {kHasBias, "needs a bias", has_bias},
    {kNoHybrid, "takes no narrow weights under float activations", is_not_hybrid},
    {kPlainWeights, "takes no such weights", has_plain_weights},
    {kWideBias, "needs an INT64 bias", has_wide_bias},
    {kNoGroups, "has no groups", [](N node) { return node.input(0).shape.back() == node.input(1).shape.back(); }},
    {kNoDilation, "has no dilation",
     [](N node) {
       return node.option(opt::dilation_h) == 1 && node.option(opt::dilation_w) == 1 &&
              node.option(opt::dilation_d) == 1;
     }},
    {kNoActivation, "has no activation", [](N node) { return !has_activation(node); }},
    {kNoBatchAxes, "has no batch axes", [](N node) { return node.option(opt::batch_axes) == 0; }},
    {kOneAxis, "takes one constant axis",
     [](N node) {
       return node.input(1).elements() == 1 && node.input(1).is_constant() && node.constant_ints(1)[0] >= 0;
     }},
    {kPlainSlice, "takes only forward slices that keep the rank", is_plain_slice},
    {kKeepsAxes, "keeps the axes that it reduces",
     [](N node) {
       return node.option(opt::keep_dims) && node.input(1).is_constant() && node.input(1).elements() > 0 &&
              std::ranges::min(node.constant_ints(1)) >= 0;
     }},
    {kMatrixInput, "takes only a matrix",
     [](N node) { return node.input(0).shape.size() == 2 && node.input(0).shape[1] == node.input(1).shape[1]; }},
    {kImageInput, "takes only rank 4", [](N node) { return node.input(0).shape.size() == 4; }},
    {kNoScalars, "makes no scalar", [](N node) { return !node.output().shape.empty(); }},
    {kQuantized, "takes narrow integers only with a scale", [](N node) { return subject_of(node)->is_quantized(); }},
    {kPlainLstm, "has only the plain LSTM", is_plain_lstm},
    {kSameTypes, "gives the type that it reads", [](N node) { return subject_of(node)->type == node.output().type; }},
    {kNoUnsigned, "changes UINT8 only to and from INT8",
     [](N node) {
       return (node.input(0).type != kUInt8 || node.output().type == kInt8) &&
              (node.output().type != kUInt8 || node.input(0).type == kInt8);
     }},
    {kNoWidening, "makes no INT16 of 8 bits",
     [](N node) { return !is_8_bit(node.input(0).type) || node.output().type != kInt16; }},
    {kByWayOfUnsigned, "makes INT8 only of UINT8, and UINT8 only of other types",
     [](N node) { return (node.input(0).type == kUInt8) == (node.output().type == kInt8); }},
    {kWideState, "overruns a state of 8 bits", [](N node) { return node.input(4).type != kInt8; }},
    {kAdjointOfEqualBatches, "transposes its left input wrongly where a batch is broadcast",
     [](N node) {
       const auto batch = [&](int index) {
         const Shape& shape = open_shape(node.input(index));
         return Shape(shape.begin(), shape.end() - std::min(2, rank_of(shape)));
       };
       return !node.option(opt::adjoint_left) || batch(0) == batch(1);
     }},
    {kTapsCoverStride, "takes no stride that is longer than its filter",
     [](N node) {
       const Shape& taps = node.input(1).shape;
       return node.option(opt::stride_d) <= taps.at(0) && node.option(opt::stride_h) <= taps.at(1) &&
              node.option(opt::stride_w) <= taps.at(2);
     }},
}};

}  // namespace

std::string_view broken_limit(const NodeView& node, Limits limits) {
  const auto broken =
      std::ranges::find_if(kTests, [&](const Test& test) { return (limits & test.limit) != 0 && !test.holds(node); });
  return broken != kTests.end() ? broken->words : "";
}

}  // namespace hone
