#include <algorithm>
#include <array>

#include "ops/reference/elementwise.h"
#include "passes/fusion/fusions.h"

namespace hone {
namespace {

bool is_tuned_arithmetic(const NodeView& node) {
  constexpr std::array kOnBytesToo = {Op::ADD, Op::SUB, Op::MUL};
  constexpr std::array kOnFloats = {Op::DIV, Op::MAXIMUM, Op::MINIMUM, Op::SQUARED_DIFFERENCE};
  const bool on_bytes_too = std::ranges::count(kOnBytesToo, node.op()) > 0;
  if (!on_bytes_too && std::ranges::count(kOnFloats, node.op()) == 0) return false;
  return node.output().type == DataType::kFloat32 || (on_bytes_too && is_8_bit(node.output().type));
}

/// Whether it is anything but one value, one for each channel, pixel or element, or one for each image and channel.
bool has_gaps(const Tensor& operand, const Shape& whole) {
  const std::int64_t count = operand.elements();
  if (count == 1 || count == element_count(whole)) return false;
  if (operand.shape.back() == 1) return count * whole.back() != element_count(whole);
  const std::int64_t first = operand.shape.size() == whole.size() ? operand.shape[0] : 1;
  return count != first * whole.back();
}

void broadcast_operand(Graph& graph, NodeId id, int index) {
  const NodeView node(graph, id);
  const Shape shape = node.output().shape;
  const Tensor& operand = node.input(index);
  Node widen = view_node({shape, {broadcast_strides(operand.shape, rank_of(shape))}}, operand);
  if (const auto* origin = node.node().annotations.find<Origin>()) widen.annotations.set(*origin);
  widen.inputs = {node.input_id(index)};
  widen.outputs = {graph.add(Tensor{.type = operand.type, .shape = shape, .quantization = operand.quantization})};
  graph.nodes[id].inputs[index] = widen.outputs[0];
  graph.add(std::move(widen));
}

/// The kernels walk one operand of the output's shape, and repeat the other in simple ways.
void shape_operands(Graph& graph, const NodeView& node) {
  const Shape shape = node.output().shape;
  const bool is_second = node.input(1).shape == shape || node.input(1).elements() > node.input(0).elements();
  const int walked = is_second && node.input(0).shape != shape ? 1 : 0;
  if (node.input(walked).shape != shape) broadcast_operand(graph, node.id(), walked);
  if (has_gaps(node.input(1 - walked), shape)) broadcast_operand(graph, node.id(), 1 - walked);
}

bool is_square(const NodeView& node) {
  if (node.op() != Op::POW) return false;
  const Tensor& exponent = node.input(1);
  return exponent.is_constant() && !exponent.sparsity && exponent.elements() == 1 &&
         exponent.data.as<float>()[0] == 2 && node.input(0).shape == node.output().shape;
}

}  // namespace

void plain_arithmetic(const Sweep& sweep) {
  for (const NodeId id : sweep.order) {
    const NodeView node(sweep.graph, id);
    if (node.output_count() != 1 || node.output().elements() == 0) continue;
    if (is_tuned_arithmetic(node)) shape_operands(sweep.graph, node);
    if (node.output().type != DataType::kFloat32) continue;
    if (is_square(node)) sweep.replace(id, {.op = Op::SQUARE}, {node.input_id(0)});
    if (node.op() == Op::LEAKY_RELU && !node.output().shape.empty()) {
      const std::vector slope = {node.option(opt::alpha)};
      sweep.replace(id, {.op = Op::PRELU}, {node.input_id(0), sweep.graph.add(make_constant("", {1}, slope))});
    }
  }
}

}  // namespace hone
