#include "ops/recurrent/sequence.h"

#include <cmath>

#include "ops/reference/activation.h"

namespace hone {

ResultColumns ResultColumns::backward(const NodeView& node, int size) {
  const int last = node.output_count() - 1;
  const int row_size = node.output(last).shape.back();
  return {last, row_size - size, row_size};
}

void check_operand(const ShapeContext& context, int input, const Shape& sizes) {
  require(context.has_input(input), "input {} is missing", input);
  const Shape& shape = context.shape(input, rank_of(sizes));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (shape[axis] != sizes[axis] && shape[axis] != kUnknownSize && sizes[axis] != kUnknownSize) {
      fail("input {} has shape {}, and needs {}", input, to_string(shape), to_string(sizes));
    }
  }
}

void check_state(const ShapeContext& context, int input, std::int32_t batches, std::int32_t size) {
  require(context.has_input(input) && context.input(input).is_variable, "input {} must be a variable tensor", input);
  require(size != 0, "its state is empty");
  const std::int64_t needed = element_count(Shape{batches, size});
  const std::int64_t held = element_count(context.shape(input));
  require(needed == held || needed == kUnknownSize || held == kUnknownSize,
          "its state, input {}, holds {} values, and needs {} for each of {} batches", input, held, size, batches);
}

void check_second_sequence(const ShapeContext& context, int input) {
  if (context.has_input(input)) check_operand(context, input, {context.shape(0)[0], context.shape(0)[1], kUnknownSize});
}

Shapes sequence_shape(const ShapeContext& context, std::int32_t size) {
  Shape shape = context.shape(0);
  shape.back() = size;
  return {shape};
}

Shapes bidirectional_shapes(const ShapeContext& context, std::int32_t forward_size, std::int32_t backward_size) {
  if (!context.option(opt::merge_outputs)) {
    return {sequence_shape(context, forward_size)[0], sequence_shape(context, backward_size)[0]};
  }
  if (forward_size == kUnknownSize || backward_size == kUnknownSize) return sequence_shape(context, kUnknownSize);
  return sequence_shape(context, to_size(std::int64_t{forward_size} + backward_size));
}

std::int64_t recurrent_multiply_adds(const NodeView& node) {
  std::int64_t weights = 0;
  for (int index = 1; index < node.input_count(); ++index) {
    if (node.has_input(index) && rank_of(node.input(index).shape) == 2 && !node.input(index).is_variable) {
      weights += node.input(index).elements();
    }
  }
  const Shape& shape = node.input(0).shape;
  return element_count(shape, 0, rank_of(shape) - 1) * std::min(weights, kMaxElements);
}

void activate(Activation activation, std::span<float> values) {
  if (activation == Activation::kTanh) {
    for (float& value : values) value = std::tanh(value);
  } else if (activation == Activation::kSignBit) {
    for (float& value : values) value = std::signbit(value) ? 1 : 0;
  } else {
    const Bounds<float> bounds = float_bounds(activation);
    for (float& value : values) value = bounds.clamp(value);
  }
}

}  // namespace hone
