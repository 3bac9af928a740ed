#include "import/onnx/simplify.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace hone::onnx {
namespace {

using NameSet = std::unordered_set<std::string_view>;

/// Adds the names that the graph reads to `needed`.
void drop_dead_nodes(GraphProto& graph, NameSet& needed) {  // NOLINT(misc-no-recursion): parsing bounds the depth.
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  std::vector<NodeProto> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](std::string_view name) { return !name.empty() && needed.contains(name); };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    for (const Attribute& attribute : node->attributes) {
      if (attribute.graph) drop_dead_nodes(*attribute.graph, needed);
    }
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

/// ONNX Runtime's quantiser writes Cast(MatMulInteger(q, w, zero, w_zero)) * (scale * w_scale), where q, scale and zero
/// come from one DynamicQuantizeLinear. The last two of those nodes become the weights and the layer. Some versions add
/// Reshape(Cast(Floor(bias / (scale * w_scale)))) to the sums of a ConvInteger.
void find_dynamic_layers(GraphProto& graph) {
  std::unordered_map<std::string_view, NodeProto*> producers;
  std::unordered_map<std::string_view, int> reads;
  for (NodeProto& node : graph.nodes) {
    for (const std::string_view name : node.outputs) producers[name] = &node;
    for (const std::string_view name : node.inputs) ++reads[name];
  }
  for (const ValueInfo& output : graph.outputs) ++reads[output.name];
  const auto source = [&](const NodeProto* node, std::size_t input, std::string_view op) -> NodeProto* {
    if (node == nullptr || input >= node->inputs.size()) return nullptr;
    const auto found = producers.find(node->inputs[input]);
    return found != producers.end() && found->second->op == op && found->second->domain.empty() ? found->second
                                                                                                : nullptr;
  };
  for (NodeProto& node : graph.nodes) {
    const NodeProto* cast = node.op == "Mul" ? source(&node, 0, "Cast") : nullptr;
    const NodeProto* sum = source(cast, 0, "Add");
    const NodeProto* quotient = sum;
    bool is_private = sum == nullptr || (reads[node.inputs[0]] == 1 && reads[cast->inputs[0]] == 1);
    for (const std::string_view op : {"Reshape", "Cast", "Floor", "Div"}) {
      quotient = source(quotient, op == "Reshape" ? 1 : 0, op);
      is_private = is_private && (sum == nullptr || (quotient != nullptr && reads[quotient->outputs[0]] == 1));
    }
    const NodeProto* layer = source(cast, 0, "MatMulInteger");
    const bool is_matmul = layer != nullptr;
    if (!is_matmul) layer = source(sum != nullptr ? sum : cast, 0, "ConvInteger");
    const NodeProto* quantizer = source(layer, 0, "DynamicQuantizeLinear");
    NodeProto* scales = source(&node, 1, "Mul");
    if (quantizer == nullptr || scales == nullptr || quantizer->inputs.size() != 1 || quantizer->outputs.size() != 3 ||
        layer->inputs.size() != 4 || layer->inputs[0] != quantizer->outputs[0] ||
        layer->inputs[2] != quantizer->outputs[2] || scales->inputs.size() != 2 ||
        scales->inputs[0] != quantizer->outputs[1] || !is_private ||
        reads[node.inputs[1]] != (sum != nullptr ? 2 : 1) || (sum != nullptr && source(quotient, 1, "Mul") != scales) ||
        !graph.initializers.contains(layer->inputs[1]))
      continue;
    const std::string_view bias = sum != nullptr ? quotient->inputs[0] : "";
    *scales = {.name = layer->name,
               .domain = "hone",
               .op = "DynamicWeights",
               .inputs = {layer->inputs[1], scales->inputs[1], layer->inputs[3]},
               .outputs = {node.inputs[1]},
               .attributes = {{.name = "axis", .ints = {is_matmul ? -1 : 0}}}};
    node = {.name = layer->name,
            .op = is_matmul ? "MatMul" : "Conv",
            .inputs = {quantizer->inputs[0], node.inputs[1]},
            .outputs = node.outputs,
            .attributes = layer->attributes};
    if (!bias.empty()) node.inputs.push_back(bias);
  }
}

}  // namespace

void simplify(GraphProto& graph) {
  find_dynamic_layers(graph);
  NameSet needed;
  drop_dead_nodes(graph, needed);
}

}  // namespace hone::onnx
