#include "formats/flat/plain_operands.h"

#include <algorithm>
#include <optional>

#include "graph/numbered_metadata.h"
#include "graph/topology.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::flat {
namespace {

struct Operand {
  int index;
  Tensor constant;
};

std::optional<Operand> plain_operand(const NodeView& node) {
  const Tensor& output = node.output();
  if (node.op() == Op::RESHAPE && !node.has_input(1) && !output.shape.empty()) {
    const Shape sizes = node.option(opt::new_shape);
    return Operand{1, make_constant(output.name + "/shape", {rank_of(sizes)}, sizes)};
  }
  const bool is_convolution = node.op() == Op::CONV_2D || node.op() == Op::DEPTHWISE_CONV_2D;
  if (is_convolution && !node.has_input(2) && output.type == DataType::kFloat32) {
    const std::int32_t channels = node.input(1).shape[linear_layout(node).channel_axis];
    return Operand{2, make_constant(output.name + "/bias", {channels}, std::vector<float>(channels))};
  }
  const bool is_pad = node.op() == Op::PAD || node.op() == Op::PADV2;
  if (is_pad && node.input(1).is_constant() && node.input(1).type == DataType::kInt64) {
    const std::vector<std::int64_t> wide = node.constant_ints(1);
    std::vector<std::int32_t> cells(wide.size());
    std::transform(wide.begin(), wide.end(), cells.begin(), to_size);
    return Operand{1, make_constant(node.input(1).name, node.input(1).shape, cells)};
  }
  return std::nullopt;
}

}  // namespace

Module with_plain_operands(Module module) {
  for (Graph& graph : module.graphs) {
    for (const NodeId id : execution_order(graph)) {
      if (find_variant({graph, id}) == nullptr || graph.nodes[id].outputs.empty()) continue;
      std::vector<TensorId>& inputs = graph.nodes[id].inputs;
      // ONE's importer counts the inputs of these, with -1 for one that is left out.
      if (graph.nodes[id].op == Op::FULLY_CONNECTED) inputs.resize(3, kNoTensor);
      if (graph.nodes[id].op == Op::BCQ_FULLY_CONNECTED) inputs.resize(5, kNoTensor);
      std::optional<Operand> operand = plain_operand({graph, id});
      if (!operand) continue;
      inputs.resize(std::max<std::size_t>(inputs.size(), operand->index + 1));
      inputs[operand->index] = graph.add(std::move(operand->constant));
      drop_numbered_metadata(module);
    }
  }
  return module;
}

}  // namespace hone::flat
