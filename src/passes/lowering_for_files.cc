// Apart from lowering.cc, so that the runtime library links without the optimiser.

#include <algorithm>
#include <array>

#include "graph/topology.h"
#include "ops/reference/linear_per_channel.h"
#include "ops/schema/registry.h"
#include "passes/engine/optimize.h"
#include "passes/lowering.h"

namespace hone {
namespace {

/// ONE's own schemes have no equivalent that keeps their integers.
void require_tflite_weights(const Graph& graph) {
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if (find_variant(node) == nullptr || !find_operator(node.node())->linear) continue;
    node.blame([&] {
      require(!has_per_channel_zero_points(node),
              "TFLite has no UINT8 weights with a scale for each channel; write a .circle file, or quantise to INT8 "
              "or with one scale a layer");
      require(node.input(1).type != DataType::kInt16 || node.op() == Op::FULLY_CONNECTED,
              "TFLite has no convolution with INT16 weights; write a .circle file, or quantise with INT8 weights");
    });
  }
}

}  // namespace

Module lowered_for(Format format, const Module& module) {
  if (format != Format::kTflite) return in_module(module, [&] { return with_operators_of(format, module); });
  const bool has_codes = std::ranges::any_of(module.graphs, [](const Graph& graph) {
    return std::ranges::count(graph.nodes, Op::BCQ_FULLY_CONNECTED, &Node::op) > 0;
  });
  Module lowered = in_module(module, [&] {
    for (std::size_t index = 0; index < module.graphs.size(); ++index)
      in_graph(index, [&] { require_tflite_weights(module.graphs[index]); });
    return with_operators_of(format, module);
  });
  // Its transposes meet those that stood around it.
  if (has_codes) optimize(lowered, std::array{PassChoice{Pass::kMergeTransposes}});
  return lowered;
}

}  // namespace hone
