#include "runtime/size_program.h"

#include <algorithm>

#include "ops/schema/registry.h"
#include "runtime/memory_plan.h"

namespace hone {

SizeProgram::SizeProgram(const CompiledGraph& compiled, Graph& sized, HostedRule hosted)
    : compiled_(compiled),
      graph_(sized),
      inference_(sized, compiled.graph, std::move(hosted), [this](TensorId id) { mark_readers(id); }),
      nodes_(sized.nodes.size()),
      revisions_(sized.nodes.size()) {}

void SizeProgram::mark_readers(TensorId id) {
  for (const NodeId reader : compiled_.readers->consumers(id)) nodes_[reader].is_stale = true;
}

bool SizeProgram::set_value(TensorId id, Bytes value) {
  Bytes& old = inference_.value(id);
  if (old.present() == value.present() && std::ranges::equal(old.view(), value.view())) return false;
  graph_.tensors[id].data = old = std::move(value);
  mark_readers(id);
  return true;
}

bool SizeProgram::asks_for(NodeId id, TensorId input) const {
  const auto position = std::ranges::find(graph_.nodes[id].inputs, input) - graph_.nodes[id].inputs.begin();
  return (nodes_[id].asked_inputs >> position & 1U) != 0;
}

bool SizeProgram::update(std::span<const NodeId> nodes) {
  const std::uint64_t before = clock_;
  for (const NodeId id : nodes) {
    if (nodes_[id].is_stale) work_out(id);
  }
  return clock_ != before;
}

void SizeProgram::work_out(NodeId id) {
  const NodeView node(graph_, id);
  revisions_[id] = ++clock_;
  const auto [asked, lacks_a_value] = inference_.infer(id);
  const auto is_open = [&](TensorId tensor) {
    return tensor != kNoTensor && graph_.tensors[tensor].size_depends_on_data;
  };
  const auto is_pending = [&](TensorId tensor) {
    return tensor != kNoTensor &&
           (is_open(tensor) || (compiled_.is_size[tensor] && !graph_.tensors[tensor].is_constant()));
  };
  const bool is_settled = !lacks_a_value && std::ranges::none_of(node.node().inputs, is_pending) &&
                          std::ranges::none_of(node.node().outputs, is_open);
  if (node.output_count() > 0 && compiled_.is_size[node.output_id()]) {
    if (is_settled && node.output().elements() > kMaxShapeArithmeticElements) check_operands_fit(node);
    std::vector<Bytes> results = is_settled ? evaluate(node) : std::vector<Bytes>(node.output_count());
    for (int index = 0; index < node.output_count(); ++index)
      set_value(node.output_id(index), std::move(results[index]));
  }
  nodes_[id] = {false, is_settled, asked};
}

}  // namespace hone
