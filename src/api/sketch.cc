#include "api/sketch.h"

#include <algorithm>
#include <numeric>

#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

using Role = SketchNode::Role;

class Realization {
 public:
  explicit Realization(const Sketch& sketch) : sketch_(sketch), values_of_(sketch.size()), is_port_(sketch.size()) {
    std::iota(values_of_.begin(), values_of_.end(), 0);
    for (const SketchNode& entry : sketch) {
      const TensorId id = graph_.add(entry.result);
      const bool is_source = entry.role == Role::kInput || entry.role == Role::kConstant;
      graph_.add(is_source ? Node() : entry.node);
      if (is_source) {
        graph_.tensors[id].annotations = entry.node.annotations;
      } else {
        graph_.nodes[id].outputs = {id};
      }
      is_port_[id] = entry.role == Role::kInput;
      if (entry.role == Role::kInput) graph_.inputs.push_back(id);
      if (entry.role == Role::kOutput) graph_.outputs.push_back(id);
    }
    require(!graph_.outputs.empty(), "the model has no output");
  }

  Graph finish() {
    const std::vector<NodeId> order = execution_order(graph_);
    for (const NodeId id : order) NodeView(graph_, id).blame([&] { check_wiring(id); });
    std::vector<bool> needed(graph_.nodes.size());
    for (const NodeId id : order) {
      needed[id] = true;
      NodeView(graph_, id).blame([&] { finish_node(id); });
    }
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      if (!needed[id]) graph_.erase(id);
    }
    for (TensorId& id : graph_.outputs) id = values_of_[id];
    return std::move(graph_);
  }

 private:
  void check_wiring(NodeId id) const {
    for (std::size_t operand = 0; operand < sketch_[id].required; ++operand) {
      require(graph_.nodes[id].inputs[operand] != kNoTensor, "operand {} is not connected", operand);
    }
  }

  void finish_node(NodeId id) {
    Node& node = graph_.nodes[id];
    for (TensorId& input : node.inputs) {
      if (input != kNoTensor) input = values_of_[input];
    }
    const SketchNode& entry = sketch_[id];
    if (entry.role == Role::kOutput && name_output(id)) return;
    if (entry.complete) entry.complete(graph_, node);

    for (std::size_t next = shapes_.size(); next < graph_.tensors.size(); ++next) {
      shapes_.push_back(graph_.tensors[next].shape);
      constants_.push_back(graph_.tensors[next].data);
    }
    const ShapeContext context({graph_, id}, shapes_, constants_);
    shapes_[id] = graph_.tensors[id].shape = find_operator(node)->shape(context).front();
    require(rank_of(shapes_[id]) <= kMaxRank, "its output has rank {}; the limit is {}", shapes_[id].size(), kMaxRank);

    if (entry.role == Role::kLayoutChange) {
      const std::vector<std::int64_t> axes = context.constant_ints(1);
      if (std::is_sorted(axes.begin(), axes.end())) skip(id);
    }
  }

  /// Gives the output's name to its source. A tensor has only one name, so one that has another must be copied; so must
  /// a constant, since not every runtime fills such an output.
  bool name_output(NodeId id) {
    const TensorId source = graph_.nodes[id].inputs[0];
    Tensor& tensor = graph_.tensors[source];
    is_port_[id] = true;
    if (tensor.is_constant() || (is_port_[source] && tensor.name != graph_.tensors[id].name)) return false;
    tensor.name = graph_.tensors[id].name;
    is_port_[source] = true;
    skip(id);
    return true;
  }

  void skip(NodeId id) {
    values_of_[id] = graph_.nodes[id].inputs[0];
    graph_.erase(id);
  }

  const Sketch& sketch_;
  Graph graph_;
  /// For each sketch node, the tensor that holds its value: its own, unless it was skipped.
  std::vector<TensorId> values_of_;
  std::vector<bool> is_port_;
  std::vector<Shape> shapes_;
  std::vector<Bytes> constants_;
};

std::vector<Signature::Port> ports(const Graph& graph, const std::vector<TensorId>& ids) {
  std::vector<Signature::Port> result;
  result.reserve(ids.size());
  for (const TensorId id : ids) result.push_back({graph.tensors[id].name, id});
  return result;
}

}  // namespace

Module realize(const Sketch& sketch) {
  Module module{.description = "Built with Hone"};
  const Graph& graph = module.graphs.emplace_back(Realization(sketch).finish());
  module.signatures = {{"serving_default", 0, ports(graph, graph.inputs), ports(graph, graph.outputs)}};
  validate(module);
  infer_shapes(module);
  return module;
}

}  // namespace hone
