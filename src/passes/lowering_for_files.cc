// Apart from lowering.cc, so that the runtime library links without the optimiser.

#include <algorithm>
#include <array>
#include <map>

#include "base/float16.h"
#include "graph/numbered_metadata.h"
#include "graph/topology.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/linear_per_channel.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/registry.h"
#include "passes/engine/optimize.h"
#include "passes/language/attention_composites.h"
#include "passes/lowering.h"
#include "passes/one_compat/lower_custom_operators.h"
#include "passes/targets/fit.h"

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

/// LiteRT's default path takes blocks of a multiple of 32 INT4 weights, with positive float16 scales. What a file
/// brought stays as it was.
bool is_portable(const Tensor& weights) {
  if (!weights.blocks || weights.blocks->scales != kNoTensor) return !is_16_bit_float(weights.type);
  const auto is_positive = [](std::uint16_t bits) { return float16_to_float(bits) > 0; };
  return weights.type == DataType::kInt4 && weights.blocks->block_size % kBlockValues == 0 &&
         weights.blocks->scale_type == DataType::kFloat16 &&
         std::ranges::all_of(weights.blocks->scale_data.as<std::uint16_t>(), is_positive);
}

/// Weights that only Hone's layers read as they are become FLOAT32, or get a DEQUANTIZE if they are FLOAT16.
bool widen_own_weights(Graph& graph) {
  std::map<TensorId, TensorId> widened_ids;
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if ((node.op() != Op::FULLY_CONNECTED && node.op() != Op::EMBEDDING_LOOKUP) || find_variant(node) == nullptr ||
        !node.input(1).is_constant() || node.input(1).sparsity || is_portable(node.input(1)))
      continue;
    const Tensor weights = node.input(1);  // NOLINT(performance-*): adding tensors moves it.
    const auto [entry, is_new] = widened_ids.try_emplace(node.input_id(1), graph.tensor_count());
    if (is_new && weights.type == DataType::kFloat16) {
      graph.add(Node{Op::DEQUANTIZE,
                     {entry->first},
                     {graph.add(Tensor{.name = weights.name + "/float32", .shape = weights.shape})}});
    } else if (is_new) {
      graph.add(widened(weights));
    }
    graph.nodes[id].inputs[1] = entry->second;
  }
  return !widened_ids.empty();
}

Module without_own_forms(Module module) {
  bool changed = in_module(module, [&] { return lower_cached_attention(module); });
  for (Graph& graph : module.graphs) changed |= widen_own_weights(graph);
  if (changed) drop_numbered_metadata(module);
  return module;
}

Module in_format(Format format, const Module& original) {
  const Module module = without_own_forms(original);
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

}  // namespace

Module lowered_for(const Destination& destination, const Module& original, std::vector<std::string>* warnings) {
  const bool is_circle = destination.format == Format::kCircle;
  const bool is_named = !destination.target.empty();
  Target target = is_named    ? find_target(destination.target)
                  : is_circle ? Target{"a reader of Circle"}
                              : find_target(kDefaultTarget);
  target.only_warns = !is_named;
  std::optional<Module> builtin = lower_custom_operators(original, [&](const Node&) { return !is_named; });
  if (builtin) in_module(*builtin, [&] { infer_shapes(*builtin); });
  Module module = in_format(destination.format, builtin ? *builtin : original);
  return in_module(module, [&] {
    if (is_circle && is_named) module = with_operators_of(Format::kTflite, std::move(module));
    const std::vector<std::string> lines = fit_to_target(
        module, target, destination.prefers_old_forms && !is_circle ? Respelling::kPreferringOld : Respelling::kAny);
    if (warnings != nullptr) warnings->insert(warnings->end(), lines.begin(), lines.end());
    return std::move(module);
  });
}

}  // namespace hone
