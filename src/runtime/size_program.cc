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
      revisions_(sized.nodes.size()),
      models_(compiled.twin_classes) {}

void SizeProgram::mark_readers(TensorId id) {
  for (const NodeId reader : compiled_.readers->consumers(id)) nodes_[reader].is_stale = true;
}

bool SizeProgram::set_value(TensorId id, const Bytes& value) {
  Bytes& old = inference_.value(id);
  if (old.present() == value.present() && std::ranges::equal(old.view(), value.view())) return false;
  graph_.tensors[id].data = old = value;
  mark_readers(id);
  return true;
}

bool SizeProgram::asks_for(NodeId id, TensorId input) const {
  const auto position = std::ranges::find(graph_.nodes[id].inputs, input) - graph_.nodes[id].inputs.begin();
  return (nodes_[id].asked_inputs >> position & 1U) != 0;
}

bool SizeProgram::update(std::span<const NodeId> nodes) {
  bool has_changed = false;
  for (const NodeId id : nodes) {
    if (!nodes_[id].is_stale) continue;
    has_changed = true;
    if (!copy_from_twin(id)) work_out(id);
  }
  return has_changed;
}

bool SizeProgram::copy_from_twin(NodeId id) {
  const Node& node = graph_.nodes[id];
  const auto is_alike = [&](TensorId own, TensorId other) {
    if (own == other) return true;
    const Bytes& value = inference_.value(own);
    const Bytes& other_value = inference_.value(other);
    // The class has compared the model's own constants.
    return inference_.shape(own) == inference_.shape(other) && value.present() == other_value.present() &&
           (compiled_.graph.tensors[own].is_constant() || value.data() == other_value.data() ||
            std::ranges::equal(value.view(), other_value.view())) &&
           !graph_.tensors[own].size_depends_on_data && compiled_.is_size[own] == compiled_.is_size[other];
  };
  const NodeId model = models_.find_or_add(id, [&](NodeId other) {
    const Node& twin = graph_.nodes[other];
    return !nodes_[other].is_stale && nodes_[other].is_settled &&
           compiled_.is_size[node.outputs[0]] == compiled_.is_size[twin.outputs[0]] &&
           std::ranges::equal(node.inputs, twin.inputs, is_alike);
  });
  if (model == kNoNode) return false;
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    const TensorId from = graph_.nodes[model].outputs[index];
    inference_.set_shape(node.outputs[index], inference_.shape(from));
    if (compiled_.is_size[from]) set_value(node.outputs[index], inference_.value(from));
  }
  nodes_[id] = nodes_[model];
  revisions_[id] = revisions_[model];
  return true;
}

void SizeProgram::work_out(NodeId id) {
  const NodeView node(graph_, id);
  revisions_[id] = ++last_revision_;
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
    const std::vector<Bytes> results = is_settled ? evaluate(node) : std::vector<Bytes>(node.output_count());
    for (int index = 0; index < node.output_count(); ++index) set_value(node.output_id(index), results[index]);
  }
  nodes_[id] = {false, is_settled, asked};
}

}  // namespace hone
