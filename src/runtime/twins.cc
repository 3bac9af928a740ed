#include "runtime/twins.h"

#include <string>
#include <unordered_map>

#include "ops/families/run_only.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

/// Constants up to this size count by their values, and larger ones by which tensor they are.
constexpr std::size_t kMostComparedBytes = 256;

template <class T>
void add(std::string& key, const T& value) {
  if constexpr (std::ranges::range<T>) {
    add(key, std::size(value));
    key.append(reinterpret_cast<const char*>(std::data(value)), std::size(value) * sizeof(*std::data(value)));
  } else {
    key.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
}

void add_operand(std::string& key, const Graph& graph, TensorId id, bool is_weights) {
  add(key, id == kNoTensor ? -1 : graph.tensors[id].is_constant() ? 1 : 0);
  if (id == kNoTensor) return;
  const Tensor& tensor = graph.tensors[id];
  add(key, tensor.type);
  if (tensor.is_constant() && is_weights) return;
  const bool is_plain = tensor.quantization.scales.size() <= 1 && !tensor.sparsity && !tensor.blocks &&
                        !tensor.is_variable && tensor.data.size() <= kMostComparedBytes;
  add(key, is_plain ? kNoTensor : id);
  if (!is_plain) return;
  add(key, tensor.quantization.scales);
  add(key, tensor.quantization.zero_points);
  add(key, tensor.data.view());
}

}  // namespace

std::vector<int> find_twin_classes(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::vector<int> classes(graph.nodes.size());
  std::unordered_map<std::string, int> numbers;
  std::string key;
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes[id];
    const Operator* declared = find_operator(node);
    const bool has_hidden_arguments = run_only_operator(node) != nullptr && declared->options.fields.empty();
    const bool is_unique =
        is_hosted(node) || node.has_side_effects || !node.intermediates.empty() || has_hidden_arguments;
    key.clear();
    add(key, is_unique ? id : kNoNode);
    if (!is_unique) {
      add(key, reinterpret_cast<std::uintptr_t>(declared));
      add(key, node.custom_options.view());
      add(key, node.inputs.size());
      for (const OptionField& field : declared->options.fields)
        std::visit([&](const auto& value) { add(key, value); }, field.value_in(node.options));
      for (int index = 0; index < std::ssize(node.inputs); ++index) {
        const bool is_weights =
            declared->linear && (index == declared->linear->weights || index == declared->linear->bias);
        add_operand(key, graph, node.inputs[index], is_weights);
      }
      for (const TensorId output : node.outputs) add_operand(key, graph, output, false);
    }
    classes[id] = numbers.try_emplace(key, numbers.size()).first->second;
  }
  return classes;
}

}  // namespace hone
