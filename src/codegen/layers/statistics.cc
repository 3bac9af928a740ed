// Layers whose results each weigh several elements: pools, bilinear resizing, reductions, norms and softmax.

#include "codegen/layer.h"
#include "ops/layout/resize.h"
#include "ops/layout/strided_walk.h"
#include "ops/reference/reduction.h"
#include "ops/reference/softmax.h"
#include "ops/schema/option_keys.h"

namespace hone::codegen {
namespace {

void lower_pool(Lowering& lowering) {
  const NodeView& node = lowering.node;
  Layer layer =
      window_layer(numeric_form("pool", node.input(0), node.output()), node, node.input_id(0), Window::of(node));
  layer.fields.emplace_back(node.op() == Op::AVERAGE_POOL_2D);
  if (node.output().type == DataType::kFloat32) {
    layer.fields.emplace_back(float_bounds(node.option(opt::activation)));
  } else {
    const Bounds<std::int32_t> bounds = quantized_bounds(node.option(opt::activation), node.output());
    layer.fields.push_back({0, bounds.low, bounds.high});
  }
  lowering.layers.push_back(std::move(layer));
}

void lower_bilinear(Lowering& lowering) {
  const NodeView& node = lowering.node;
  require(node.output().type != DataType::kUInt8, "its kernel takes no UINT8");
  const Form form = numeric_form("bilinear", node.input(0), node.output());
  std::vector<Interval> needed;
  const auto add_blends = [&](int axis) {
    std::vector<CValue> values;
    const auto add = [&](const auto& blends) {
      for (int image = 0; image < (axis == 1 ? node.input(0).shape[0] : 1); ++image) {
        const int top = image * node.input(0).shape[1];
        for (const auto& [first, second, weight] : blends) {
          values.push_back({top + first, top + second, weight});
          if (axis == 1) needed.push_back({top + std::min(first, second), top + std::max(first, second) + 1});
        }
      }
    };
    const ResizeAxis side(node, axis);
    form.element == DataType::kFloat32 ? add(side.blends()) : add(side.fixed_blends());
    return lowering.constants.add("Blend_" + form.suffix(), values);
  };
  const Shape& shape = node.output().shape;
  Layer layer{.form = form,
              .fields = {tensor_field(node.input_id(0)), tensor_field(node.output_id()), add_blends(1), add_blends(2),
                         shape[2], shape[3]},
              .rows = rows_of(node.output()),
              .writes = {Access::same_row(node.output_id())}};
  layer.reads = {{node.input_id(0), [needed](int row) { return needed[row]; }}};
  lowering.layers.push_back(std::move(layer));
}

void lower_reduction(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Tensor& input = node.input(0);
  const bool gives_position = node.op() == Op::ARG_MAX || node.op() == Op::ARG_MIN;
  Form form = numeric_form("reduce", input, input);
  form.result = node.output().type;
  const std::vector<bool> is_reduced = reduced_axes(node.constant_ints(1), rank_of(input.shape));
  const Strides strides = dense_strides(input.shape);
  std::vector<WalkAxis> kept = {{1, {}}};
  std::vector<WalkAxis> reduced;
  for (int axis = rank_of(input.shape) - 1; axis >= 0; --axis)
    (is_reduced[axis] ? reduced : kept).push_back({input.shape[axis], {strides[axis]}});
  const bool adds = node.op() == Op::MEAN || node.op() == Op::SUM;
  const int direction = node.op() == Op::REDUCE_MAX || node.op() == Op::ARG_MAX ? 1 : -1;
  std::vector<CValue> fields = {
      tensor_field(node.input_id(0)),        tensor_field(node.output_id()), add_walk(lowering.constants, kept, true),
      add_walk(lowering.constants, reduced), adds ? 0 : direction,           gives_position};

  const std::int64_t count = input.elements() / node.output().elements();
  const auto add_rule = [&](const auto& rule) {
    fields.insert(fields.end(), {node.op() == Op::SUM, rule.offset, rule.multiplier, rule.output});
  };
  if (input.type == DataType::kFloat32) {
    fields.emplace_back(static_cast<float>(node.op() == Op::MEAN ? count : 1));
  } else if (adds) {
    node.op() == Op::MEAN ? add_rule(QuantizedMean(node, count)) : add_rule(QuantizedTotal(node, count));
  } else {
    fields.insert(fields.end(), {0, 0, Multiplier(), OutputRange()});
  }
  lowering.layers.push_back({.form = std::move(form),
                             .fields = std::move(fields),
                             .reads = {Access::whole(node.input_id(0))},
                             .writes = {Access::whole(node.output_id())}});
}

/// A layer that works along the last axis, and may overwrite its input.
Layer& add_line_layer(Lowering& lowering, std::string kernel) {
  const NodeView& node = lowering.node;
  const Tensor& output = node.output();
  const int rows = rows_of(output);
  lowering.overwritable = {node.input_id(0)};
  return lowering.layers.emplace_back(
      Layer{.form = numeric_form(std::move(kernel), node.input(0), output),
            .fields = {tensor_field(node.input_id(0)), tensor_field(node.output_id()),
                       output.elements() / rows / output.shape.back(), output.shape.back()},
            .rows = rows,
            .reads = {Access::same_row(node.input_id(0))},
            .writes = {Access::same_row(node.output_id())}});
}

void lower_unit_length(Lowering& lowering) {
  const NodeView& node = lowering.node;
  Layer& layer = add_line_layer(lowering, "unit_length");
  if (layer.form.element != DataType::kFloat32)
    layer.append({node.input(0).zero_point(), OutputRange(node.output(), Activation::kNone)});
}

void lower_softmax(Lowering& lowering) {
  const NodeView& node = lowering.node;
  Layer& layer = add_line_layer(lowering, "softmax");
  if (layer.form.element == DataType::kFloat32) {
    layer.fields.emplace_back(node.option(opt::beta));
  } else if (layer.form.element == DataType::kInt16) {
    const Int16Softmax softmax(node);
    layer.fields.emplace_back(softmax.multiplier);
    for (const Int16Table* table : {&softmax.exponential, &softmax.reciprocal})
      layer.fields.push_back(
          lowering.constants.add(std::vector<std::int16_t>(table->knots().begin(), table->knots().end())));
  } else {
    const Distances distances = Distances::of_softmax(node);
    layer.fields.push_back(
        lowering.constants.add(std::vector(distances.exponentials.begin(), distances.exponentials.end())));
    layer.fields.emplace_back(integer_range(node.output().type).lowest);
  }
}

}  // namespace

std::vector<Rule> statistics_rules() {
  return {{{Op::AVERAGE_POOL_2D, Op::MAX_POOL_2D}, lower_pool},
          {{Op::RESIZE_BILINEAR}, lower_bilinear},
          {{Op::MEAN, Op::SUM, Op::REDUCE_MAX, Op::REDUCE_MIN, Op::ARG_MAX, Op::ARG_MIN}, lower_reduction},
          {{Op::L2_NORMALIZATION}, lower_unit_length},
          {{Op::SOFTMAX}, lower_softmax}};
}

}  // namespace hone::codegen
