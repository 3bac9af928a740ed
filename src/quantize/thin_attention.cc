#include "quantize/thin_attention.h"

#include <algorithm>
#include <set>

#include "graph/topology.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "passes/engine/fold_constants.h"

namespace hone {
namespace {

/// Scores of up to 16 MB are kept whole, and larger ones thinned to about 4 MB.
constexpr std::int64_t kMostWholeScores = 1 << 22;
constexpr std::int64_t kThinnedScores = 1 << 20;

bool is_product_by_rows(const NodeView& node) {
  return node.op() == Op::BATCH_MATMUL && !node.option(opt::adjoint_left) && !node.input(1).is_constant();
}

bool keeps_rows(const Shape& before, const Shape& after) {
  return after.size() >= 2 && before.end()[-2] == after.end()[-2] && before.back() == after.back();
}

/// The nodes from the scores to their product with the values. None unless each treats every row by itself.
std::set<NodeId> attention_from(const NodeView& scores, const Uses& uses) {
  const Graph& graph = scores.graph();
  std::set<NodeId> nodes = {scores.id()};
  for (std::vector<TensorId> pending = {scores.output_id()}; !pending.empty();) {
    const TensorId id = pending.back();
    pending.pop_back();
    if (uses.is_graph_output(id)) return {};
    for (const NodeId reader : uses.consumers(id)) {
      const NodeView node(graph, reader);
      const Operator* declared = find_operator(node.node());
      const bool mixes = is_product_by_rows(node) && node.input_id(1) != id;
      const bool is_by_rows =
          declared != nullptr &&
          (declared->has(kElementwise | kReshape) || node.op() == Op::SOFTMAX || node.op() == Op::SELECT_V2) &&
          !node.output().size_depends_on_data && keeps_rows(graph.tensors[id].shape, node.output().shape);
      if (!mixes && !is_by_rows) return {};
      if (nodes.insert(reader).second && !mixes) pending.push_back(node.output_id());
    }
  }
  return nodes;
}

/// Reads a graph whose sizes are all known, and adds to one of the same numbers.
class Thinner {
 public:
  Thinner(const Graph& sized, Graph& graph) : sized_(sized), graph_(graph) {}

  void copy(const NodeView& node, int stride) {
    Node thinned = node.node();
    const bool is_product = node.op() == Op::BATCH_MATMUL;
    Shape shape = node.output().shape;
    const int rows = std::exchange(shape.end()[-2], (shape.end()[-2] + stride - 1) / stride);
    if (has_trait(thinned, kReshape)) {
      const TensorId sizes = graph_.add(make_constant("", {rank_of(shape)}, shape));
      thinned = {.op = Op::RESHAPE, .inputs = {stand_ins.at(node.input_id(0)).tensor, sizes}};
    } else {
      for (TensorId& id : std::span(thinned.inputs).first(is_product ? 1 : thinned.inputs.size()))
        id = some_rows_of(id, rows, stride);
    }
    const bool is_result = is_product && is_inner(node.input_id(0));
    thinned.outputs = {graph_.add(Tensor{.name = node.output().name, .type = node.output().type, .shape = shape})};
    stand_ins[node.output_id()] = {thinned.outputs[0], stride, is_result};
    graph_.add(std::move(thinned));
  }

  std::map<TensorId, StandIn> stand_ins;

 private:
  bool is_inner(TensorId id) const { return stand_ins.contains(id) && !stand_ins.at(id).is_result; }

  TensorId some_rows_of(TensorId id, int rows, int stride) {
    if (is_inner(id)) return stand_ins.at(id).tensor;
    Shape shape = sized_.tensors[id].shape;
    if (shape.size() < 2 || shape.end()[-2] != rows) return id;
    const auto constant = [&](const Shape& values) { return graph_.add(make_constant("", {rank_of(shape)}, values)); };
    Shape strides(shape.size(), 1);
    strides.end()[-2] = stride;
    Node slice{.op = Op::STRIDED_SLICE,
               .inputs = {id, constant(Shape(shape.size())), constant(shape), constant(strides)}};
    shape.end()[-2] = (rows + stride - 1) / stride;
    const TensorId part = graph_.add(Tensor{.type = sized_.tensors[id].type, .shape = shape});
    slice.outputs = {part};
    graph_.add(std::move(slice));
    return part;
  }

  const Graph& sized_;
  Graph& graph_;
};

}  // namespace

std::map<TensorId, StandIn> thin_attention(Module& module, int graph, const Shapes& input_shapes) {
  const auto has = [&](Op op) { return std::ranges::count(module.graphs[graph].nodes, op, &Node::op) > 0; };
  if (!has(Op::SOFTMAX) || !has(Op::BATCH_MATMUL)) return {};
  Graph sized = module.graphs[graph];
  for (Tensor& tensor : sized.tensors) {
    if (tensor.is_variable) tensor.data = {};
  }
  fix_input_shapes(sized, input_shapes);
  CallShapes calls(module);
  fold_constants(sized, FoldFor::kRun, {.everywhere = true}, std::ref(calls));

  const std::vector<NodeId> order = execution_order(sized);
  const Uses uses(sized, order);
  std::map<NodeId, int> strides;
  for (const NodeId id : order) {
    const NodeView node(sized, id);
    if (strides.contains(id) || !is_product_by_rows(node) || node.output().size_depends_on_data ||
        node.output().elements() <= kMostWholeScores)
      continue;
    const std::set<NodeId> nodes = attention_from(node, uses);
    // Scores that are the sum of two products would get two strides.
    if (std::ranges::any_of(nodes, [&](NodeId member) { return strides.contains(member); })) return {};
    // Odd, so as not to fall in step with the rows of a picture's patches.
    for (const NodeId member : nodes) strides[member] = static_cast<int>(node.output().elements() / kThinnedScores) | 1;
  }
  Thinner thinner(sized, module.graphs[graph]);
  for (const NodeId id : order) {
    if (strides.contains(id)) thinner.copy({sized, id}, strides.at(id));
  }
  return std::move(thinner.stand_ins);
}

}  // namespace hone
