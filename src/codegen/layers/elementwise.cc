// Functions of one or two elements.

#include "ops/reference/elementwise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "codegen/layer.h"
#include "graph/extract.h"
#include "graph/range.h"
#include "ops/layout/strided_walk.h"
#include "ops/reference/quantized_function.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::codegen {
namespace {

/// The struct of elementwise.h.
struct Terms {
  std::array<std::int32_t, 2> zero_points{};
  std::array<Multiplier, 3> multipliers{};
  int shift = 0;
  OutputRange range;
  CValue table = CValue::null();
  float scale = 0;

  CValue field() const {
    return {
        {zero_points[0], zero_points[1]}, {multipliers[0], multipliers[1], multipliers[2]}, shift, range, table, scale};
  }
};

void add_unary(Lowering& lowering, TensorId input, std::string function, const CValue& terms) {
  const NodeView& node = lowering.node;
  const int rows = rows_of(node.output());
  lowering.layers.push_back(
      {.form = {"unary", node.graph().tensors[input].type, node.output().type, std::move(function)},
       .fields = {tensor_field(input), tensor_field(node.output_id()), node.output().elements() / rows, terms},
       .rows = rows,
       .reads = {Access::same_row(input)},
       .writes = {Access::same_row(node.output_id())}});
  lowering.overwritable = {input};
}

/// What the node's reference kernel makes of every value of `source`, from the lowest.
Bytes tabulate(const NodeView& node, TensorId source) {
  const NodeId id = node.id();
  Extract alone = extract(node.graph(), {&id, 1});
  const DataType type = node.graph().tensors[source].type;
  const IntegerRange range = integer_range(type);
  const int count = range.highest - range.lowest + 1;
  for (TensorId inner = 0; inner < alone.graph.tensor_count(); ++inner) {
    Tensor& tensor = alone.graph.tensors[inner];
    tensor.shape = {tensor.is_constant() ? 1 : count};
    if (alone.sources[inner] != source) continue;
    tensor.data = visit_type<std::int8_t, std::uint8_t, std::int16_t>(type, [&]<class T>(T) {
      std::vector<T> values(count);
      for (int index = 0; index < count; ++index) values[index] = static_cast<T>(range.lowest + index);
      return Bytes(std::move(values));
    });
  }
  return evaluate({alone.graph, 0})[0];
}

/// Those between which straight segments give all the values; nothing if there are none.
std::optional<std::vector<std::int16_t>> find_knots(std::span<const std::int16_t> values) {
  constexpr int kStep = 128;
  std::vector<std::int16_t> knots;
  for (std::size_t at = 0; at < values.size(); at += kStep) knots.push_back(values[at]);
  const int estimate = values.back() + (values.back() - knots.back()) / (kStep - 1);
  for (int last = estimate - 2; last <= estimate + 2; ++last) {
    knots.resize(values.size() / kStep);
    knots.push_back(static_cast<std::int16_t>(last));
    const Int16Table table({knots.begin(), knots.end()});
    int x = -32768;
    if (std::ranges::all_of(values, [&](std::int16_t value) { return table(x++) == value; })) return knots;
  }
  return std::nullopt;
}

void lower_real_function(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.input(0).type != DataType::kFloat32) {
    if (!lower_to_table(lowering, true)) fail("its kernel takes no {}", type_name(node.input(0).type));
    return;
  }
  const bool approximates = node.op() == Op::GELU && node.option(opt::approximate);
  add_unary(lowering, node.input_id(0), (approximates ? "real_approximate_" : "real_") + to_lower(op_name(node.op())),
            {float_bounds(Activation::kNone), node.option(opt::alpha)});
}

void add_rescale(Lowering& lowering, double slope, const OutputRange& range) {
  const NodeView& node = lowering.node;
  const Terms terms{{node.input(0).zero_point()}, {to_output(node), to_output(node, slope)}, 0, range};
  add_unary(lowering, node.input_id(0), "rescale", terms.field());
}

void lower_relu(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.input(0).type != DataType::kFloat32) return add_rescale(lowering, 1, relu_range(node));
  add_unary(lowering, node.input_id(0), "real_clamp", {relu_bounds(node), 0.0F});
}

void lower_leaky_relu(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.input(0).type == DataType::kFloat32) return lower_real_function(lowering);
  add_rescale(lowering, node.option(opt::alpha), {node.output(), Activation::kNone});
}

void lower_squash(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.input(0).type != DataType::kInt16) return lower_real_function(lowering);
  const Int16Squash squash(node);
  const Terms terms{
      .zero_points = {squash.is_tanh ? 1 : 0},
      .multipliers = {Multiplier{saturate(squash.multiplier)}},
      .shift = squash.shift,
      .table = lowering.constants.add(std::vector<std::uint16_t>(squash.knots.begin(), squash.knots.end()))};
  add_unary(lowering, node.input_id(0), "squash", terms.field());
}

void lower_quantize(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const OutputRange range(node.output(), Activation::kNone);
  if (node.input(0).type != DataType::kFloat32) return add_rescale(lowering, 1, range);
  add_unary(lowering, node.input_id(0), "quantize", Terms{.range = range, .scale = node.output().scale()}.field());
}

void lower_dequantize(Lowering& lowering) {
  const NodeView& node = lowering.node;
  numeric_form("", node.input(0), node.output());
  add_unary(lowering, node.input_id(0), "dequantize",
            Terms{.zero_points = {node.input(0).zero_point()}, .scale = node.input(0).scale()}.field());
}

/// The function of functions.h, and its terms.
std::pair<std::string, Terms> integer_function(const NodeView& node) {
  const std::string name = "integer_" + to_lower(op_name(node.op()));
  if (node.op() == Op::MAXIMUM || node.op() == Op::MINIMUM) return {name, {}};
  Terms terms{.zero_points = {node.input(0).zero_point(), node.input(1).zero_point()},
              .range = {node.output(), node.option(opt::activation)}};
  if (node.op() == Op::ADD || node.op() == Op::SUB) {
    if (const auto shifts = node.output().type == DataType::kInt16 ? power_of_two_shifts(node) : std::nullopt) {
      terms.multipliers = {Multiplier{1, (*shifts)[0]}, Multiplier{node.op() == Op::ADD ? 1 : -1, (*shifts)[1]}};
      return {"shifted_sum", terms};
    }
    const QuantizedSum sum(node);
    terms.multipliers = {sum.left_multiplier, sum.right_multiplier, sum.output_multiplier};
    terms.shift = sum.headroom_bits;
  } else if (node.op() == Op::MUL) {
    terms.multipliers[2] = QuantizedProduct(node).multiplier;
  } else if (node.op() == Op::SQUARED_DIFFERENCE) {
    const QuantizedSquaredDifference square(node);
    terms.multipliers = {square.multipliers[0], square.multipliers[1], square.output_multiplier};
    terms.shift = QuantizedSquaredDifference::kHeadroomBits;
  } else {
    require(node.op() == Op::PRELU, "its kernel takes only FLOAT32");
    terms.multipliers = {to_output(node), to_output(node, node.input(1).scale())};
  }
  return {name, terms};
}

void add_binary(Lowering& lowering, std::string function, const CValue& terms) {
  const NodeView& node = lowering.node;
  const Tensor& output = node.output();
  Layer layer{.form = {"binary", node.input(0).type, output.type, std::move(function), node.input(1).type}};
  const int rank = rank_of(output.shape);
  const std::array strides = {broadcast_strides(node.input(0).shape, rank),
                              broadcast_strides(node.input(1).shape, rank)};
  const auto has_rows = [&](int input) {
    return rank_of(node.input(input).shape) == rank && rows_of(node.input(input)) == rows_of(output);
  };
  const auto fits = [&](int input) { return has_rows(input) || (strides[input][0] == 0 && strides[input][1] == 0); };
  const bool by_rows = rows_of(output) > 1 && fits(0) && fits(1);
  std::vector<WalkAxis> axes;
  for (int axis = rank - 1; axis >= (by_rows ? 2 : 0); --axis)
    axes.push_back({output.shape[axis], {strides[0][axis], strides[1][axis]}});
  for (const int input : {0, 1}) {
    layer.reads.push_back((by_rows && has_rows(input) ? Access::same_row : Access::whole)(node.input_id(input)));
    if (node.input(input).shape == output.shape) lowering.overwritable.push_back(node.input_id(input));
  }
  layer.writes = {(by_rows ? Access::same_row : Access::whole)(node.output_id())};
  layer.rows = by_rows ? rows_of(output) : 1;
  layer.fields = {{tensor_field(node.input_id(0)), tensor_field(node.input_id(1))},
                  {has_rows(0), has_rows(1)},
                  tensor_field(node.output_id()),
                  add_walk(lowering.constants, axes),
                  terms};
  lowering.layers.push_back(std::move(layer));
}

void lower_binary(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const std::string name = to_lower(op_name(node.op()));
  if (node.output().type == DataType::kFloat32)
    return add_binary(lowering, "real_" + name, {float_bounds(node.option(opt::activation)), 0.0F});
  const bool compares = node.op() == Op::MAXIMUM || node.op() == Op::MINIMUM;
  const bool wraps = (node.op() == Op::ADD || node.op() == Op::SUB || node.op() == Op::MUL) &&
                     node.option(opt::activation) == Activation::kNone;
  if (!node.output().is_quantized() && !is_float(node.output().type) && (compares || wraps))
    return add_binary(lowering, "plain_" + name, Terms().field());
  numeric_form("", node.input(0), node.output());
  const auto [function, terms] = integer_function(node);
  add_binary(lowering, function, terms.field());
}

void lower_comparison(Lowering& lowering) {
  static const std::map<Op, int> kCases = {{Op::LESS, 0b0001},    {Op::LESS_EQUAL, 0b0011},
                                           {Op::EQUAL, 0b0010},   {Op::GREATER_EQUAL, 0b0110},
                                           {Op::GREATER, 0b0100}, {Op::NOT_EQUAL, 0b1101}};
  const NodeView& node = lowering.node;
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  Terms terms{.shift = kCases.at(node.op())};
  if (is_float(left.type) || !left.is_quantized()) return add_binary(lowering, "plain_compare", terms.field());
  require(is_8_bit(left.type), "its kernel takes no quantised {}", type_name(left.type));
  terms.zero_points = {left.zero_point(), right.zero_point()};
  terms.multipliers = {Multiplier::from(left.scale()), Multiplier::from(right.scale())};
  add_binary(lowering, "integer_compare", terms.field());
}

void lower_logic(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.op() == Op::LOGICAL_NOT)
    return add_unary(lowering, node.input_id(0), "plain_truth", Terms{.shift = 1}.field());
  add_binary(lowering, "plain_logic", Terms{.shift = node.op() == Op::LOGICAL_AND ? 0b100 : 0b110}.field());
}

void lower_cast(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const DataType from = node.input(0).type;
  const DataType to = node.output().type;
  for (const DataType type : {from, to})
    require(type == DataType::kFloat32 || !is_float(type), "its kernel takes no {}", type_name(type));
  if (to == DataType::kBool || from == DataType::kBool) {
    return add_unary(lowering, node.input_id(0), "plain_truth", Terms().field());
  }
  if (from == to && is_float(to))
    return add_unary(lowering, node.input_id(0), "real_clamp", {float_bounds(Activation::kNone), 0.0F});
  if (!is_float(from)) return add_unary(lowering, node.input_id(0), "plain_cast", Terms().field());
  const int sign = to == DataType::kUInt8 || to == DataType::kUInt16 || to == DataType::kUInt32 ? 0 : 1;
  add_unary(lowering, node.input_id(0), "plain_truncate",
            Terms{.shift = sign, .scale = std::ldexp(1.0F, bit_width(to) - sign)}.field());
}

}  // namespace

bool lower_to_table(Lowering& lowering, bool takes_16_bits) {
  const NodeView& node = lowering.node;
  const std::vector<TensorId>& inputs = node.node().inputs;
  const auto tensor = [&](TensorId id) -> const Tensor& { return node.graph().tensors[id]; };
  if (!has_trait(node, kElementwise)) return false;
  const TensorId source = *std::ranges::min_element(inputs, {}, [&](TensorId id) { return tensor(id).is_constant(); });
  const auto is_known = [&](TensorId id) {
    return id == source || (tensor(id).is_constant() && tensor(id).elements() == 1);
  };
  const DataType type = tensor(source).type;
  if (!std::ranges::all_of(inputs, is_known) || tensor(source).shape != node.output().shape) return false;
  if (!is_8_bit(type) && !(takes_16_bits && type == DataType::kInt16)) return false;
  if (tensor(source).quantization.scales.size() > 1 || node.output().quantization.scales.size() > 1) return false;

  const Bytes table = tabulate(node, source);
  const bool may_have_knots = type == DataType::kInt16 && node.output().type == type;
  if (const auto knots = may_have_knots ? find_knots(table.as<std::int16_t>()) : std::nullopt) {
    add_unary(lowering, source, "look_between", Terms{.table = lowering.constants.add(*knots)}.field());
  } else {
    const Terms terms{.zero_points = {integer_range(type).lowest},
                      .table = lowering.constants.add(node.output().type, table)};
    add_unary(lowering, source, "look_up", terms.field());
  }
  return true;
}

std::vector<Rule> elementwise_rules() {
  return {{{Op::RELU, Op::RELU6, Op::RELU_N1_TO_1, Op::RELU_0_TO_1}, lower_relu},
          {{Op::LEAKY_RELU}, lower_leaky_relu},
          {{Op::LOGISTIC, Op::TANH}, lower_squash},
          {{Op::HARD_SWISH, Op::ELU, Op::GELU, Op::NEG, Op::ABS, Op::SQRT, Op::RSQRT, Op::EXP, Op::LOG, Op::SQUARE,
            Op::CEIL, Op::FLOOR, Op::ROUND, Op::SIN, Op::COS},
           lower_real_function},
          {{Op::LESS, Op::LESS_EQUAL, Op::EQUAL, Op::GREATER_EQUAL, Op::GREATER, Op::NOT_EQUAL}, lower_comparison},
          {{Op::LOGICAL_AND, Op::LOGICAL_OR, Op::LOGICAL_NOT}, lower_logic},
          {{Op::CAST}, lower_cast},
          {{Op::QUANTIZE}, lower_quantize},
          {{Op::DEQUANTIZE}, lower_dequantize},
          {{Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::SQUARED_DIFFERENCE, Op::MAXIMUM, Op::MINIMUM, Op::PRELU, Op::POW},
           lower_binary}};
}

}  // namespace hone::codegen
