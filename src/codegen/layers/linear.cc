// Layers that sum products.

#include "ops/reference/linear.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "codegen/layer.h"
#include "ops/layout/strided_walk.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::codegen {
namespace {

/// Whole words can be read from the last filter.
constexpr std::size_t kSpareWeightBytes = 3;

/// A Linear of linear.h. Its sums are unsigned, so that they may wrap.
CValue integer_linear(Constants& constants, const CValue& weights, const CValue& bias, DataType data,
                      LinearQuantization rule, bool is_wide) {
  const bool has_one_factor = std::ranges::adjacent_find(rule.factors, std::not_equal_to()) == rule.factors.end();
  if (has_one_factor && !rule.factors.empty()) rule.factors.resize(1);
  return {weights,
          CValue::pointer(fmt::format("(const uint{}_t*){}", data == DataType::kInt16 ? 64 : 32, bias.text)),
          rule.multipliers.empty()
              ? CValue::null()
              : constants.add("Multiplier", std::vector<CValue>(rule.multipliers.begin(), rule.multipliers.end())),
          rule.factors.empty() ? CValue::null() : constants.add(rule.factors),
          !has_one_factor,
          rule.input_zero_point,
          rule.weight_zero_point,
          is_wide,
          rule.output};
}

DataType stored_type(const NodeView& node) {
  const DataType type = node.input(linear_layout(node).weights).type;
  return type == DataType::kInt4 ? DataType::kInt8 : type;
}

Form linear_form(std::string kernel, const NodeView& node) {
  Form form = numeric_form(std::move(kernel), node.input(linear_layout(node).data), node.output());
  form.weight = stored_type(node);
  return form;
}

/// If `transposes`, the weights' channels move from the last axis to the first.
CValue add_linear(Lowering& lowering, bool transposes = false) {
  const NodeView& node = lowering.node;
  const LinearLayout layout = linear_layout(node);
  const Tensor& data = node.input(layout.data);
  const Tensor& weights = constant_input(node, layout.weights, "weights");
  require_no_hybrid(data, weights);
  require(!is_blockwise(weights) && !weights.sparsity, "its kernel takes no blockwise or sparse weights");
  const DataType stored = stored_type(node);
  const std::size_t size = element_size(stored);
  const std::int64_t channels = weights.shape[layout.channel_axis];
  const std::int64_t count = weights.elements();

  UnpackedWeights unpack(node);
  const auto* source = static_cast<const std::byte*>(unpack(weights.data.data()));
  std::vector<std::byte> packed(count * size + (stored == DataType::kInt8 ? kSpareWeightBytes : 0));
  for (std::int64_t at = 0; at < count; ++at)
    std::copy_n(source + at * size, size,
                &packed[(transposes ? at % channels * (count / channels) + at / channels : at) * size]);
  const CValue matrix = lowering.constants.add(stored, Bytes(std::move(packed)));
  const CValue bias = add_bias(lowering, layout.bias, data.type, channels);
  if (data.type == DataType::kFloat32) return {matrix, bias, float_bounds(node.option(opt::activation))};

  const LinearQuantization rule(node);
  const std::vector<std::int64_t>& zeros = weights.quantization.zero_points;
  require(std::ranges::count(zeros, stored == DataType::kUInt8 ? zeros[0] : 0) == std::ssize(zeros),
          "its kernel takes no such zero points of the weights");
  return integer_linear(lowering.constants, matrix, bias, data.type, rule,
                        has_wide_sums(node) || stored == DataType::kInt16);
}

void lower_convolution(Lowering& lowering) {
  const NodeView& node = lowering.node;
  Window window = Window::of(node);
  TensorId input = node.input_id(0);
  if (const NodeId writer = lowering.uses.producer(input);
      writer != kNoNode && convolution_after_pad({node.graph(), writer}, lowering.uses)) {
    const NodeView pad(node.graph(), writer);
    input = pad.input_id(0);
    window.absorb(pad);
  }
  const int channels = node.input(0).shape[3];
  const int taps = window.y.taps * window.x.taps;
  // On one channel a depthwise layer is an ordinary one, whose kernel is the faster.
  const bool is_depthwise = node.op() == Op::DEPTHWISE_CONV_2D && channels > 1;
  const int depth = node.op() == Op::CONV_2D ? node.input(1).shape[3] : 1;
  Layer layer = window_layer(linear_form(is_depthwise ? "depthwise" : "convolution", node), node, input, window);
  if (!is_depthwise) layer.fields.emplace_back(channels / depth);
  layer.fields.push_back(add_linear(lowering, node.op() == Op::DEPTHWISE_CONV_2D && !is_depthwise));
  if (node.input(0).type == DataType::kInt8)
    layer.scratch_bytes = is_depthwise ? 8 * taps : 4 * round_up(taps * depth, 4);
  lowering.layers.push_back(std::move(layer));
}

void lower_transposed_convolution(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Shape& input = node.input(2).shape;
  Window window = Window::slide(node, node.output().shape, node.input(1).shape[1], node.input(1).shape[2]);
  window.y.output = input[1];
  window.x.output = input[2];
  Layer layer = window_layer(linear_form("transposed_convolution", node), node, node.input_id(2), window);
  layer.reads[0].rows = [y = window.y](int row) {
    const int top = row % y.input + y.padding;
    const int first = row / y.input * y.output;
    const int end = std::min(top / y.stride + 1, y.output);
    return Interval{first + std::min(divide_up(std::max(top - y.taps + 1, 0), y.stride), end), first + end};
  };
  layer.fields.push_back(add_linear(lowering));
  lowering.layers.push_back(std::move(layer));
}

void lower_fully_connected(Lowering& lowering) {
  const NodeView& node = lowering.node;
  require(node.output_count() == 1, "its kernel takes no shuffled weights");
  const bool by_rows = rows_of(node.input(0)) == rows_of(node.output());
  const int rows = by_rows ? rows_of(node.output()) : 1;
  const auto access = by_rows ? Access::same_row : Access::whole;
  const Shape& weights = node.input(1).shape;
  lowering.layers.push_back(
      {.form = linear_form("fully_connected", node),
       .fields = {tensor_field(node.input_id(0)), tensor_field(node.output_id()),
                  node.output().elements() / weights[0] / rows, weights[1], weights[0], add_linear(lowering)},
       .rows = rows,
       .reads = {access(node.input_id(0))},
       .writes = {access(node.output_id())}});
}

void lower_matmul(Lowering& lowering) {
  const NodeView& node = lowering.node;
  require_no_hybrid(node.input(0), node.input(1));
  Form form = numeric_form("matmul", node.input(0), node.output());
  const Shape& shape = node.output().shape;
  const int last = rank_of(shape) - 1;
  Strides left = broadcast_strides(node.input(0).shape, last + 1);
  Strides right = broadcast_strides(node.input(1).shape, last + 1);
  if (node.option(opt::adjoint_left)) std::swap(left[last - 1], left[last]);
  if (node.option(opt::adjoint_right)) std::swap(right[last - 1], right[last]);
  std::vector<WalkAxis> axes = {
      {node.input(0).shape.end()[node.option(opt::adjoint_left) ? -2 : -1], {left[last], right[last - 1]}},
      {shape[last], {0, right[last]}},
      {shape[last - 1], {left[last - 1], 0}}};
  for (int axis = last - 2; axis >= 0; --axis) axes.push_back({shape[axis], {left[axis], right[axis]}});

  const CValue no_bias = add_bias(lowering, 2, form.element, 1);
  const auto quantized = [&] {
    LinearQuantization rule = LinearQuantization::of_matmul(node);
    rule.multipliers.resize(1);
    return integer_linear(lowering.constants, CValue::null(), no_bias, form.element, rule,
                          form.element == DataType::kInt16);
  };
  const CValue linear = form.element == DataType::kFloat32
                            ? CValue{CValue::null(), no_bias, float_bounds(Activation::kNone)}
                            : quantized();
  lowering.layers.push_back({.form = std::move(form),
                             .fields = {{tensor_field(node.input_id(0)), tensor_field(node.input_id(1))},
                                        tensor_field(node.output_id()),
                                        add_walk(lowering.constants, axes, true),
                                        linear},
                             .reads = {Access::whole(node.input_id(0)), Access::whole(node.input_id(1))},
                             .writes = {Access::whole(node.output_id())}});
}

}  // namespace

std::vector<Rule> linear_rules() {
  return {{{Op::CONV_2D, Op::DEPTHWISE_CONV_2D}, lower_convolution},
          {{Op::TRANSPOSE_CONV}, lower_transposed_convolution},
          {{Op::FULLY_CONNECTED}, lower_fully_connected},
          {{Op::BATCH_MATMUL}, lower_matmul}};
}

}  // namespace hone::codegen
