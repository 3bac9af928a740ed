#include "quantize/selection.h"

#include <algorithm>
#include <map>

#include "graph/topology.h"
#include "ops/option_keys.h"
#include "ops/registry.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;

/// Why a supported node with float outputs cannot be quantised; empty if it can.
std::string obstacle(const NodeView& node, DataType type) {
  const Operator& declared = *find_operator(node.node());
  const auto writes_type = [&](const Variant& variant) { return variant.outputs.front().contains(type); };
  if (declared.quantization.kind == Kind::kFloatOnly ||
      std::none_of(declared.variants.begin(), declared.variants.end(), writes_type)) {
    return fmt::format("{} has no {} form", op_name(node.op()), type_name(type));
  }
  // One integer copy could not serve the readers before and after an update.
  const auto is_state = [&](TensorId id) { return id != kNoTensor && node.graph().tensors[id].is_variable; };
  if (std::ranges::any_of(node.node().inputs, is_state)) return "it reads a variable tensor";
  if (const auto& layout = declared.linear) {
    if (!node.input(layout->weights).is_constant()) return "its weights are not constant";
    if (node.has_input(layout->bias) && !node.input(layout->bias).is_constant()) return "its bias is not constant";
  }
  if (declared.has_option(opt::beta.name) && !(node.option(opt::beta) > 0)) return "its beta is not above 0";
  return {};
}

}  // namespace

Selection::Selection(const Graph& graph, DataType type) : order(execution_order(graph)), rules(graph.nodes.size()) {
  require_supported(graph, order);
  const auto measure = [&](const std::vector<TensorId>& ids) {
    std::copy_if(ids.begin(), ids.end(), std::back_inserter(measured),
                 [&](TensorId id) { return is_float(graph, id); });
  };
  measure(graph.inputs);
  for (const TensorId id : graph.outputs) {
    if (graph.tensors[id].is_variable) measure({id});
  }
  std::map<std::string, std::vector<NodeId>> left_in_float;
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    if (node.output_count() > 0 && is_float(graph, node.output_id())) {
      const std::string reason = obstacle(node, type);
      if (reason.empty()) {
        rules[id] = find_operator(node.node())->quantization;
      } else {
        left_in_float[reason].push_back(id);
      }
    }
    if (rules[id].kind != Kind::kPreserved) measure(node.node().outputs);
  }
  for (const auto& [reason, ids] : left_in_float) {
    warnings.push_back(fmt::format("{}{} in float: {}", describe_node(graph, ids[0]),
                                   ids.size() > 1 ? fmt::format(" and {} more stay", ids.size() - 1) : " stays",
                                   reason));
  }
}

}  // namespace hone
