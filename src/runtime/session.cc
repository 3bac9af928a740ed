#include "runtime/session.h"

#include <algorithm>

#include "ops/schema/registry.h"

namespace hone {

Part Session::part(int origin, Graph& graph, std::span<const NodeId> nodes, int part_threads) const {
  const Graph& whole = module->graphs[origin];
  const bool has_open_sizes = std::ranges::any_of(whole.inputs, [&](TensorId id) {
    const Shape& sizes = whole.tensors[id].signature;
    return sizes.size() > 1 && std::count(sizes.begin() + 1, sizes.end(), kUnknownSize) > 0;
  });
  return {graph, nodes, part_threads, *weights, may_round, has_open_sizes};
}

const CustomOperator* Session::find_custom_operator(const Node& node) const {
  if (node.op != Op::CUSTOM || find_operator(node) != nullptr) return nullptr;
  const auto found = std::ranges::find(custom_operators, node.custom_name, &CustomOperator::name);
  return found == custom_operators.end() ? nullptr : &*found;
}

}  // namespace hone
