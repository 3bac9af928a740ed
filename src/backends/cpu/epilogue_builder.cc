#include "backends/cpu/epilogue_builder.h"

#include <algorithm>

#include "backends/cpu/byte_coding.h"
#include "backends/cpu/byte_table.h"
#include "ops/elementwise.h"
#include "ops/option_keys.h"

namespace hone::cpu {
namespace {

using MapKernel = std::function<void(const MapCall&)>;

std::optional<Spread> spread_of(const Tensor& operand, const Tensor& output, const Frame& frame) {
  const std::int64_t count = operand.elements();
  if (count == output.elements()) return Spread::kWhole;
  if (count == 1) return Spread::kScalar;
  if (operand.shape.back() != frame.channels || output.shape.back() != frame.channels) return std::nullopt;
  if (count == frame.channels) return Spread::kByChannel;
  const bool has_images = operand.shape.size() == output.shape.size() && operand.shape[0] == frame.images;
  if (has_images && count == std::int64_t{frame.images} * frame.channels) return Spread::kByImageAndChannel;
  return std::nullopt;
}

MapKernel float_kernel(const KernelTable& kernels, FloatFunction function, Activation activation) {
  const Bounds<float> bounds = float_bounds(activation);
  return [map = kernels.map_floats, function, bounds](const MapCall& call) {
    map(call, function, {bounds.low, bounds.high});
  };
}

ScalarMultiplier scalar(const Multiplier& multiplier) { return {multiplier.mantissa, multiplier.exponent}; }

/// `swapped` if the kernel's left operand is the node's second input.
MapKernel byte_kernel(const KernelTable& kernels, const NodeView& node, bool swapped) {
  const DataType type = node.output().type;
  ByteArithmetic constants{.left = byte_input(type, node.input(0).zero_point()),
                           .right = byte_input(type, node.input(1).zero_point())};
  if (node.op() == Op::MUL) {
    const QuantizedProduct product(node);
    constants.output_multiplier = scalar(product.multiplier);
    constants.output = byte_output(type, product.output);
  } else {
    const QuantizedSum sum(node);
    constants.left_multiplier = scalar(sum.left_multiplier);
    constants.right_multiplier = scalar(sum.right_multiplier);
    constants.negates_right = sum.subtracts;
    constants.headroom_bits = QuantizedSum::kHeadroomBits;
    constants.output_multiplier = scalar(sum.output_multiplier);
    constants.output = byte_output(type, sum.output);
  }
  if (swapped) {
    std::swap(constants.left, constants.right);
    std::swap(constants.left_multiplier, constants.right_multiplier);
    std::swap(constants.negates_left, constants.negates_right);
  }
  return [kernel = node.op() == Op::MUL ? kernels.multiply_bytes : kernels.add_bytes, constants](const MapCall& call) {
    kernel(call, constants);
  };
}

}  // namespace

std::optional<Link> EpilogueBuilder::link(TensorId source, NodeId first, const Frame& frame) const {
  const NodeView node(graph_, first);
  if (std::vector<NodeId> nodes = find_byte_function(graph_, uses_, positions_, source, first); !nodes.empty()) {
    const MapKernel kernel = [look_up = kernels_.look_up_bytes,
                              table = tabulate(graph_, source, nodes)](const MapCall& call) { look_up(call, table); };
    return Link{std::move(nodes), {kernel}};
  }
  if (node.output_count() != 1 || node.output().shape != graph_.tensors[source].shape ||
      node.output().type != graph_.tensors[source].type) {
    return std::nullopt;
  }
  return node.blame(
      [&] { return node.input_count() == 1 ? unary_float_link(source, node) : binary_link(source, node, frame); });
}

std::optional<Link> EpilogueBuilder::link_replacing(TensorId source, const Frame& frame) const {
  const std::vector<NodeId>& readers = uses_.consumers(source);
  if (readers.empty() || uses_.is_graph_output(source)) return std::nullopt;
  std::optional<Link> found = link(source, readers.front(), frame);
  if (!found || found->operand == source) return std::nullopt;
  const auto is_inside = [&](NodeId id) {
    return std::find(found->nodes.begin(), found->nodes.end(), id) != found->nodes.end();
  };
  return std::all_of(readers.begin(), readers.end(), is_inside) ? found : std::nullopt;
}

std::optional<Link> EpilogueBuilder::unary_float_link(TensorId source, const NodeView& node) const {
  if (node.output().type != DataType::kFloat32) return std::nullopt;
  const auto make = [&](std::vector<NodeId> nodes, FloatFunction function) {
    return Link{std::move(nodes), {float_kernel(kernels_, function, activation_of(node.op()))}};
  };
  if (activation_of(node.op()) != Activation::kNone) return make({node.id()}, FloatFunction::kClamp);
  if (node.op() == Op::HARD_SWISH) return make({node.id()}, FloatFunction::kHardSwish);
  if (node.op() != Op::LOGISTIC) return std::nullopt;

  if (const std::optional<NodeId> reader = uses_.sole_consumer(node.output_id())) {
    const NodeView gate(graph_, *reader);
    if (gate.op() == Op::MUL && gate.option(opt::activation) == Activation::kNone &&
        (gate.input_id(0) == source || gate.input_id(1) == source)) {
      return make({node.id(), *reader}, FloatFunction::kSwish);
    }
  }
  return make({node.id()}, FloatFunction::kLogistic);
}

std::optional<Link> EpilogueBuilder::binary_link(TensorId source, const NodeView& node, const Frame& frame) const {
  const DataType type = node.output().type;
  if (node.op() != Op::ADD && node.op() != Op::SUB && node.op() != Op::MUL) return std::nullopt;
  if (type != DataType::kFloat32 && !is_8_bit(type)) return std::nullopt;
  const bool swapped = node.input_id(0) != source;
  const TensorId operand = node.input_id(swapped ? 0 : 1);
  const std::optional<Spread> spread = spread_of(graph_.tensors[operand], node.output(), frame);
  if (!spread) return std::nullopt;
  if (is_8_bit(type)) return Link{{node.id()}, {byte_kernel(kernels_, node, swapped), *spread}, operand};

  FloatFunction function = node.op() == Op::ADD ? FloatFunction::kAdd : FloatFunction::kMultiply;
  if (node.op() == Op::SUB) function = swapped ? FloatFunction::kSubtractFrom : FloatFunction::kSubtract;
  return Link{{node.id()}, {float_kernel(kernels_, function, node.option(opt::activation)), *spread}, operand};
}

}  // namespace hone::cpu
