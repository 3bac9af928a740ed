#include "passes/lower_custom_operators.h"

#include "ops/custom_options.h"
#include "ops/matrix_product.h"
#include "ops/node_view.h"

namespace hone {
namespace {

Node as_batch_matmul(const Node& custom) {
  const CustomOptions stated(custom);
  Node node{.op = Op::BATCH_MATMUL, .inputs = custom.inputs, .outputs = custom.outputs};
  node.options.set(opt::adjoint_left, stated.number("adj_x", 0) != 0);
  node.options.set(opt::adjoint_right, stated.number("adj_y", 0) != 0);
  return node;
}

}  // namespace

std::optional<Module> lower_custom_operators(const Module& module, const std::function<bool(const Node&)>& is_exempt) {
  std::optional<Module> lowered;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    const Graph& graph = module.graphs[index];
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      const Node& node = graph.nodes[id];
      if (node.op != Op::CUSTOM || node.custom_name != "BatchMatMulV2" || is_exempt(node)) continue;
      if (!lowered) lowered = module;
      in_module(module, [&] {
        in_graph(index,
                 [&] { NodeView(graph, id).blame([&] { lowered->graphs[index].nodes[id] = as_batch_matmul(node); }); });
      });
    }
  }
  return lowered;
}

}  // namespace hone
