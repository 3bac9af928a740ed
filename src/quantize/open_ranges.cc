#include "quantize/open_ranges.h"

#include <algorithm>

#include "graph/open_shape.h"
#include "ops/reference/reduction.h"
#include "ops/schema/registry.h"
#include "quantize/exact_values.h"
#include "quantize/selection.h"

namespace hone {
namespace {

bool has_bounded_result(const NodeView& node, const Operator& declared) {
  return declared.quantization.kind == QuantizationRule::Kind::kFixed ||
         declared.exact.kind == ExactOperands::Kind::kAngle || node.output().type == DataType::kBool;
}

/// Over an open axis, or on its way to be divided by a count.
bool sums_any_number(const NodeView& node, const Uses& uses) {
  if (node.op() != Op::SUM || !node.input(1).is_constant()) return false;
  const Shape& sizes = open_shape(node.input(0));
  const std::vector<bool> is_summed = reduced_axes(node.constant_ints(1), rank_of(sizes));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (is_summed[axis] && sizes[axis] == kUnknownSize) return true;
  }
  const std::optional<NodeId> reader = uses.sole_consumer(node.output_id());
  return reader && node.graph().nodes[*reader].op == Op::DIV;
}

}  // namespace

std::set<TensorId> find_open_ranges(const Graph& graph, std::span<const NodeId> order, const Uses& uses,
                                    const Masks& masks) {
  std::set<TensorId> sizes;
  std::set<TensorId> open;
  const auto is_size = [&](TensorId id) { return sizes.contains(id); };
  // A mask of zeros and ones bounds what it multiplies.
  const auto is_unbounded = [&](TensorId id) {
    if (!is_activation(graph, id) || graph.tensors[id].annotations.find<Exact>() == nullptr) return open.contains(id);
    const auto* seen = graph.tensors[id].annotations.find<Calibrated>();
    return is_size(id) || (seen != nullptr && std::max(-seen->extremes.low, seen->extremes.high) > 1);
  };
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || declared->has(kHosted) || declared->multiply_adds != nullptr ||
        node.output_count() == 0 || has_bounded_result(node, *declared))
      continue;
    const std::vector<TensorId>& inputs = node.node().inputs;
    const bool is_exact = node.node().annotations.find<Exact>() != nullptr || !is_float32(graph, node.output_id());
    // A size that only shapes or picks values does not become one of them.
    const bool takes_size =
        declared->has(kElementwise) || node.op() == Op::RANGE || node.op() == Op::CONCATENATION || node.op() == Op::PACK
            ? std::ranges::any_of(inputs, is_size)
            : !inputs.empty() && is_size(inputs[0]);
    if (node.op() == Op::SHAPE || (is_exact && takes_size))
      sizes.insert(node.node().outputs.begin(), node.node().outputs.end());
    // A spectrum in decibels moves with the loudness.
    if (is_exact && node.op() == Op::LOG) open.insert(node.output_id());
    if (is_exact || masks.ranges.contains(node.output_id()) || masks.carriers.contains(node.output_id())) continue;
    if (sums_any_number(node, uses) || std::ranges::any_of(inputs, is_unbounded))
      open.insert(node.node().outputs.begin(), node.node().outputs.end());
  }
  return open;
}

}  // namespace hone
