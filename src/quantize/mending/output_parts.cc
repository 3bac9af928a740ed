#include "quantize/mending/output_parts.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/topology.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/selection.h"

namespace hone {
namespace {

/// More are the steps of a sequence, which are alike and each too small to judge.
constexpr std::size_t kMostParts = 64;

/// How an element's part passes through a node.
enum class Passage { kNone, kMoved, kKept };

Passage passage_of(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  if (declared == nullptr) return Passage::kNone;
  const std::vector<TensorId> data = activations_of(node);
  if (node.op() == Op::SELECT || node.op() == Op::SELECT_V2)
    return node.input(0).is_constant() || data.size() == 1 ? Passage::kMoved : Passage::kNone;
  if (declared->has(kElementwise)) {
    const bool is_function = data.size() == 1 && node.graph().tensors[data[0]].shape == node.output().shape;
    return is_function ? Passage::kKept : Passage::kNone;
  }
  return only_moves(node) && !declared->has(kKeepsExtreme) && !data.empty() ? Passage::kMoved : Passage::kNone;
}

std::vector<TensorId> sources_of(const NodeView& node) {
  if (passage_of(node) == Passage::kKept) return activations_of(node);
  std::vector<TensorId> ids = node.node().inputs;
  std::erase_if(ids, [&](TensorId id) { return !is_float32(node.graph(), id); });
  return ids;
}

class Labeller {
 public:
  explicit Labeller(Graph& graph) : graph_(graph), order_(execution_order(graph)), places_(graph.nodes.size()) {
    producers_ = find_producers(graph);
    for (std::size_t place = 0; place < order_.size(); ++place) places_[order_[place]] = place;
  }

  OutputParts label(TensorId output) {
    std::set<std::size_t> passed;
    std::vector<TensorId> leaves;
    std::set<TensorId> seen;
    for (std::vector<TensorId> pending = {output}; !pending.empty() && leaves.size() <= kMostParts;) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (!seen.insert(id).second) continue;
      if (producers_[id] == kNoNode || passage_of({graph_, producers_[id]}) == Passage::kNone) {
        leaves.push_back(id);
        continue;
      }
      passed.insert(places_[producers_[id]]);
      for (const TensorId source : backwards(sources_of({graph_, producers_[id]}))) pending.push_back(source);
    }
    // The pieces of one tensor can each be scaled in their own way, so each way to a join is a part.
    OutputParts parts;
    std::map<TensorId, TensorId> labels;
    for (const std::size_t place : passed) copy(order_[place], labels, parts.names);
    if (parts.names.size() < 2 || parts.names.size() > kMostParts || leaves.size() > kMostParts) return {};
    parts.labels = graph_.outputs.size();
    graph_.outputs.push_back(labels.at(output));
    return parts;
  }

 private:
  TensorId like(TensorId id) {
    const Tensor& model = graph_.tensors[id];
    return graph_.add(Tensor{.shape = model.shape, .signature = model.signature});
  }

  TensorId new_part(TensorId id, std::vector<std::string>& names) {
    names.push_back(graph_.tensors[id].name);
    const TensorId number = graph_.add(make_constant("", {}, std::vector{static_cast<float>(names.size())}));
    const TensorId zeros = like(id);
    const TensorId filled = like(id);
    graph_.add(Node{.op = Op::ZEROS_LIKE, .inputs = {id}, .outputs = {zeros}});
    graph_.add(Node{.op = Op::ADD, .inputs = {zeros, number}, .outputs = {filled}});
    return filled;
  }

  /// Only what follows a join has labels.
  void copy(NodeId id, std::map<TensorId, TensorId>& labels, std::vector<std::string>& names) {
    const std::vector<TensorId> sources = sources_of({graph_, id});
    if (sources.size() == 1 && !labels.contains(sources[0])) return;
    Node node = graph_.nodes[id];
    if (passage_of({graph_, id}) == Passage::kKept) {
      labels[node.outputs[0]] = labels.at(sources[0]);
      return;
    }
    for (TensorId& input : node.inputs) {
      if (is_float32(graph_, input)) input = labels.contains(input) ? labels.at(input) : new_part(input, names);
    }
    for (TensorId& output : node.outputs) {
      const TensorId copied = like(output);
      labels[std::exchange(output, copied)] = copied;
    }
    if (node.op == Op::CONCATENATION) node.options.set(opt::activation, Activation::kNone);
    graph_.add(std::move(node));
  }

  Graph& graph_;
  std::vector<NodeId> order_;
  std::vector<std::size_t> places_;
  std::vector<NodeId> producers_;
};

}  // namespace

std::vector<OutputParts> add_part_labels(Graph& graph) {
  Labeller labeller(graph);
  std::vector<OutputParts> parts;
  for (const TensorId output : std::vector(graph.outputs))
    parts.push_back(is_float32(graph, output) ? labeller.label(output) : OutputParts());
  return parts;
}

}  // namespace hone
