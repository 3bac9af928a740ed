#include "runtime/in_place.h"

#include <algorithm>
#include <map>

#include "ops/families/run_only.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "runtime/backend_list.h"
#include "runtime/hosted.h"

namespace hone {
namespace {

class InPlaceRewriter {
 public:
  InPlaceRewriter(Graph& graph, std::vector<NodeId>& order)
      : graph_(graph),
        order_(order),
        uses_(graph, order),
        first_new_tensor_(graph.tensor_count()),
        positions_(graph.nodes.size()) {
    for (int position = 0; position < std::ssize(order); ++position) positions_[order[position]] = position;
  }

  InPlace rewrite(std::span<const std::pair<int, int>> state) {
    for (const auto& [output, input] : state) {
      const TensorId after = graph_.outputs[output];
      if (std::ranges::count(graph_.outputs, after) == 1)
        update(graph_.inputs[input], after, uses_.consumers(after).empty());
    }
    for (const auto& [name, uses] : find_variables()) share_variable(uses);
    std::ranges::stable_sort(order_, {}, [&](NodeId id) { return positions_[id]; });
    std::erase_if(order_, [&](NodeId id) { return positions_[id] == kDropped; });
    return std::move(result_);
  }

 private:
  static constexpr int kFirst = -1;
  static constexpr int kLast = std::numeric_limits<int>::max() - 1;
  static constexpr int kDropped = kLast + 1;

  /// The reads and assignments of each resource variable, in order; none if others may reach one unseen.
  std::map<std::pair<std::string, std::string>, std::vector<NodeId>> find_variables() {
    std::map<std::pair<std::string, std::string>, std::vector<NodeId>> variables;
    std::vector<NodeId> preludes;
    for (const NodeId id : order_) {
      const Node& node = graph_.nodes[id];
      if (node.op == Op::VAR_HANDLE || (node.op == Op::CALL_ONCE && variables.empty())) {
        preludes.push_back(id);
      } else if (node.op == Op::READ_VARIABLE || node.op == Op::ASSIGN_VARIABLE) {
        const NodeId handle = uses_.producer(node.inputs[0]);
        if (handle == kNoNode || graph_.nodes[handle].op != Op::VAR_HANDLE) return {};
        variables[variable_name(graph_.nodes[handle])].push_back(id);
      } else if (!called_graphs(node).empty()) {
        return {};
      }
    }
    for (const NodeId id : variables.empty() ? std::vector<NodeId>() : preludes) positions_[id] = kFirst;
    return variables;
  }

  /// For a variable that is only read; or read, updated and assigned, and perhaps read again.
  void share_variable(std::span<const NodeId> uses) {
    const auto assigns = [&](NodeId id) { return graph_.nodes[id].op == Op::ASSIGN_VARIABLE; };
    const auto is_shown = [&](NodeId id) { return !assigns(id) && uses_.is_graph_output(graph_.nodes[id].outputs[0]); };
    const auto assignments = std::ranges::count_if(uses, assigns);
    if (std::ranges::any_of(uses, is_shown) || assignments > 1) return;
    if (assignments == 1) {
      if (uses.size() < 2 || !assigns(uses[1])) return;
      const TensorId after = graph_.nodes[uses[1]].inputs[1];
      if (!is_inner(after)) return;
      const TensorId now =
          update(graph_.nodes[uses[0]].outputs[0], after, uses.size() == 2 && uses_.consumers(after).size() == 1);
      if (now == kNoTensor) return;
      for (const NodeId id : uses.subspan(1)) {
        positions_[id] = kDropped;
        if (id != uses[1]) redirect(graph_.nodes[id].outputs[0], now);
      }
      uses = uses.first(1);
    }
    for (const NodeId id : uses) {
      positions_[id] = kFirst;
      result_.variables.emplace_back(uses_.producer(graph_.nodes[id].inputs[0]), id);
    }
  }

  /// Whether the graph came with it, and does not show it.
  bool is_inner(TensorId id) const { return id != kNoTensor && id < first_new_tensor_ && !uses_.is_graph_output(id); }

  void redirect(TensorId from, TensorId to) {
    for (const NodeId reader : uses_.consumers(from)) std::ranges::replace(graph_.nodes[reader].inputs, from, to);
  }

  std::vector<NodeId> data_readers(TensorId id, NodeId except) const {
    std::vector<NodeId> readers = uses_.consumers(id);
    if (const auto found = std::ranges::find(readers, except); found != readers.end()) readers.erase(found);
    std::erase_if(readers, [&](NodeId reader) {
      return !is_hosted(graph_.nodes[reader]) && has_trait(graph_.nodes[reader], kReadsOnlyShapes);
    });
    return readers;
  }

  /// Gives the tensor from which the updated state is read, or none if it cannot be updated in place. An update that
  /// nothing reads `can_wait` for all readers of the old contents.
  TensorId update(TensorId before, TensorId after, bool can_wait) {
    struct Write {
      NodeId node;
      TensorId from;
      TensorId to;
    };
    std::vector<Write> writes;
    for (TensorId link = after; link != before; link = writes.back().from) {
      const NodeId id = uses_.producer(link);
      if (id == kNoNode) return kNoTensor;
      const Node& node = graph_.nodes[id];
      const auto operand = std::ranges::find(node.outputs, link) - node.outputs.begin();
      if (operand >= std::ssize(node.inputs) || !is_inner(node.inputs[operand])) return kNoTensor;
      if (link == after && can_append({graph_, id}, before)) return append(id);
      if (is_hosted(node) || operand >= find_operator(node)->updated_inputs) return kNoTensor;
      can_wait = can_wait && node.outputs.size() == 1;
      writes.push_back({id, node.inputs[operand], link});
    }
    for (const Write& write : writes) {
      const NodeId id = write.node;
      const int position = can_wait && write.to == after ? kLast : positions_[id];
      const auto is_late = [&](NodeId reader) { return reader == id || positions_[reader] >= position; };
      if (std::ranges::any_of(data_readers(write.from, id), is_late)) return kNoTensor;
    }
    std::ranges::reverse(writes);
    for (const auto& [id, from, to] : writes) {
      Node& node = graph_.nodes[id];
      node.annotations.set(TiedToHost{kReason});
      result_.aliases.emplace_back(to, before);
      if (data_readers(from, id).empty()) continue;
      node.annotations.set(Overwrites{});
      node.has_side_effects = true;
      if (can_wait && to == after) positions_[id] = kLast;
    }
    return writes.empty() ? kNoTensor : after;
  }

  bool can_append(const NodeView& node, TensorId before) const {
    return node.op() == Op::CONCATENATION && node.input_count() == 2 && node.input_id(0) == before &&
           data_readers(before, node.id()).empty() && node.input(0).quantization == node.output().quantization &&
           node.input(1).quantization == node.output().quantization && node.output().quantization.scales.size() <= 1 &&
           !node.output().shape.empty();
  }

  TensorId append(NodeId join) {
    const Node concatenation = graph_.nodes[join];
    const TensorId joined = concatenation.outputs[0];
    const Tensor form = graph_.tensors[joined];
    const int axis = resolve_axis(concatenation.options.get(opt::axis), rank_of(form.shape));
    const auto add = [&](Node node, std::vector<TensorId> inputs, Tensor output) {
      node.inputs = std::move(inputs);
      node.outputs = {graph_.add(std::move(output))};
      node.annotations.set(*concatenation.annotations.find<Origin>());
      order_.push_back(graph_.add(std::move(node)));
      positions_.push_back(positions_[join]);
      return graph_.tensor_count() - 1;
    };
    const TensorId sizes = add({.op = Op::SHAPE}, {joined}, {.type = DataType::kInt32, .shape = {rank_of(form.shape)}});
    const TensorId stored = add(append_node(axis), {concatenation.inputs[0], sizes, concatenation.inputs[1]}, form);
    graph_.nodes.back().annotations.set(Append{concatenation.inputs[0], stored, joined, axis});
    graph_.nodes.back().annotations.set(TiedToHost{kReason});
    const TensorId origin = graph_.add(make_constant("", {rank_of(form.shape)}, Shape(form.shape.size())));
    const TensorId filled = add({.op = Op::SLICE}, {stored, origin, sizes}, form);
    redirect(joined, filled);
    for (const TensorId alias : {stored, joined}) result_.aliases.emplace_back(alias, concatenation.inputs[0]);
    return filled;
  }

  static constexpr const char* kReason = "it updates state in place";

  Graph& graph_;
  std::vector<NodeId>& order_;
  /// Of the graph as it came.
  Uses uses_;
  TensorId first_new_tensor_;
  std::vector<int> positions_;
  InPlace result_;
};

}  // namespace

InPlace update_in_place(Graph& graph, std::vector<NodeId>& order, std::span<const std::pair<int, int>> state) {
  const auto reads_variable = [&](NodeId id) { return graph.nodes[id].op == Op::READ_VARIABLE; };
  if (state.empty() && std::ranges::none_of(order, reads_variable)) return {};
  return InPlaceRewriter(graph, order).rewrite(state);
}

}  // namespace hone
