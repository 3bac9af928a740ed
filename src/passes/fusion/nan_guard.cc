#include "passes/fusion/nan_guard.h"

#include <algorithm>

#include "ops/schema/node_view.h"

namespace hone {

TensorId guarded_softmax(const Graph& graph, const Uses& uses, TensorId shares) {
  // The test reads them twice.
  const std::vector<NodeId>& readers = uses.consumers(shares);
  if (readers.size() != 3 || readers[0] != readers[1] || uses.is_graph_output(shares)) return shares;
  const NodeView test(graph, readers[0]);
  const NodeView choice(graph, readers[2]);
  if (test.op() != Op::NOT_EQUAL || (choice.op() != Op::SELECT_V2 && choice.op() != Op::SELECT) ||
      uses.sole_consumer(test.output_id()) != choice.id() || choice.input_id(2) != shares)
    return shares;
  const Tensor& filler = choice.input(1);
  const bool is_zero = filler.type == DataType::kFloat32 && filler.is_constant() && !filler.sparsity &&
                       std::ranges::count(filler.data.as<float>(), 0.0F) == filler.elements();
  return is_zero && choice.output().shape == graph.tensors[shares].shape ? choice.output_id() : shares;
}

}  // namespace hone
