#include "quantize/trained_ranges.h"

#include <algorithm>
#include <cmath>

#include "ops/reference/activation.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "quantize/selection.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;
using enum DataType;

/// INT16 activations are symmetric.
bool is_usable(const TrainedGrid& grid) {
  const Quantization& steps = grid.quantization;
  return !steps.scales.empty() && std::ranges::min(steps.scales) > 0 &&
         (is_8_bit(grid.type) || (grid.type == kInt16 && is_symmetric(steps)));
}

/// Nothing for a number of bits that no type has.
std::optional<TrainedGrid> grid_of(const NodeView& fake) {
  const int bits = fake.option(opt::bits);
  if (bits != 8 && bits != 16) return std::nullopt;
  const DataType type = bits == 8 ? kInt8 : kInt16;
  const float least = fake.option(opt::narrow_range) ? 1 : 0;
  const auto most = static_cast<float>((1 << bits) - 1);
  const float scale = (fake.option(opt::max) - fake.option(opt::min)) / (most - least);
  if (!(scale > 0) || !std::isfinite(scale)) return std::nullopt;
  const std::int64_t zero = std::llround(std::clamp(least - fake.option(opt::min) / scale, least, most));
  return TrainedGrid{type, {{scale}, {zero + integer_range(type).lowest}}};
}

void become_fake(Graph& graph, NodeId id, TensorId input, const TrainedGrid& grid) {
  const Range range = spanned_range(grid.quantization, grid.type);
  Node& node = graph.nodes[id];
  node = {.op = Op::FAKE_QUANT, .inputs = {input}, .outputs = node.outputs};
  node.options.set(opt::min, range.low).set(opt::max, range.high).set(opt::bits, bit_width(grid.type));
}

const Calibrated* range_of(const Graph& graph, TensorId id) { return graph.tensors[id].annotations.find<Calibrated>(); }

void give_range(Graph& graph, TensorId id, Range range) {
  if (!has_range(graph, id)) graph.tensors[id].annotations.set(Calibrated{range, range, range});
}

bool is_relu(const NodeView& node) { return activation_of(node.op()) != Activation::kNone; }

/// The range of a node's outputs, if those of its inputs decide it.
std::optional<Range> implied_range(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  if (declared == nullptr) return std::nullopt;
  const QuantizationRule& rule = declared->quantization;
  if (rule.kind == Kind::kFixed) return spanned_range({{rule.scale}, {rule.zero_point}}, kInt8);
  if (rule.kind != Kind::kPreserved && !is_relu(node)) return std::nullopt;
  Range whole;
  for (const TensorId id : node.node().inputs) {
    if (!is_float32(node.graph(), id)) continue;
    const Tensor& input = node.graph().tensors[id];
    if (!input.is_constant() && range_of(node.graph(), id) == nullptr) return std::nullopt;
    whole.include(input.is_constant() ? mask_range(input) : range_of(node.graph(), id)->extremes);
  }
  const Bounds<float> bounds = float_bounds(activation_of(node.op()));
  return Range{bounds.clamp(whole.low), bounds.clamp(whole.high)};
}

}  // namespace

void take_trained_grids(Graph& graph) {
  const std::vector<NodeId> producers = find_producers(graph);
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    std::optional<TrainedGrid> grid;
    if (node.op() == Op::FAKE_QUANT) grid = grid_of(node);
    if (node.op() == Op::DEQUANTIZE) grid = TrainedGrid{node.input(0).type, node.input(0).quantization};
    if (!grid || !is_usable(*grid)) continue;
    if (node.op() == Op::DEQUANTIZE && !node.input(0).is_constant()) {
      const NodeId first = producers[node.input_id(0)];
      if (first == kNoNode || graph.nodes[first].op != Op::QUANTIZE) continue;
      const TensorId input = graph.nodes[first].inputs[0];
      if (!is_float32(graph, input)) continue;
      if (!graph.tensors[input].is_constant()) {
        if (grid->quantization.scales.size() > 1) continue;
        become_fake(graph, id, input, *grid);
      }
    }
    graph.tensors[node.output_id()].annotations.set(*grid);
  }
}

bool has_trained_grids(const Graph& graph) {
  return std::ranges::any_of(graph.tensors,
                             [](const Tensor& tensor) { return tensor.annotations.find<TrainedGrid>() != nullptr; });
}

bool spread_trained_ranges(Graph& graph) {
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    const auto* grid = node.op() == Op::FAKE_QUANT ? node.output().annotations.find<TrainedGrid>() : nullptr;
    if (grid == nullptr) continue;
    const Range range = spanned_range(grid->quantization, grid->type);
    give_range(graph, node.output_id(), range);
    // What will be clipped can be clipped earlier, back to the node that computes it.
    for (TensorId source = node.input_id(0); uses.sole_consumer(source);) {
      give_range(graph, source, range);
      const NodeId producer = uses.producer(source);
      if (producer == kNoNode || (!sole_rearrangement(graph, uses, source) && !is_relu({graph, producer}))) break;
      source = graph.nodes[producer].inputs[0];
    }
  }
  const auto is_known = [&](TensorId id) { return has_range(graph, id); };
  bool covers_all = std::ranges::all_of(graph.inputs, is_known);
  for (const NodeId id : order) {
    const std::vector<TensorId>& outputs = graph.nodes[id].outputs;
    if (std::ranges::all_of(outputs, is_known)) continue;
    const std::optional<Range> range = implied_range({graph, id});
    covers_all &= range.has_value();
    for (const TensorId output : outputs) {
      if (range) give_range(graph, output, *range);
    }
  }
  return covers_all;
}

}  // namespace hone
