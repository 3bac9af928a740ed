#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/compile/step_maker.h"
#include "backends/cpu/instruction_sets.h"
#include "ops/reference/elementwise.h"
#include "passes/fusion/fuse_for_run.h"
#include "passes/fusion/hoist_strides.h"
#include "passes/lowering.h"

namespace hone {
namespace {

bool is_square(const NodeView& node) {
  if (node.op() != Op::POW) return false;
  const Tensor& exponent = node.input(1);
  return exponent.is_constant() && !exponent.sparsity && exponent.elements() == 1 &&
         exponent.data.as<float>()[0] == 2 && node.input(0).shape.size() >= exponent.shape.size();
}

/// In the forms that an epilogue has.
void respell_elementwise_nodes(Graph& graph) {
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if (node.output_count() != 1 || node.output().type != DataType::kFloat32) continue;
    if (is_square(node)) replace_node(graph, id, {.op = Op::SQUARE}, {node.input_id(0)});
    if (node.op() == Op::LEAKY_RELU) {
      const std::vector slope = {node.option(opt::alpha)};
      replace_node(graph, id, {.op = Op::PRELU}, {node.input_id(0), graph.add(make_constant("", {}, slope))});
    }
  }
}

}  // namespace

std::string CpuBackend::describe() const { return fmt::format("tuned kernels for {}", kernels_.name); }

void CpuBackend::rewrite(Graph& graph) const {
  lower_for_run(graph);
  fuse_formulas_for_run(graph);
  respell_elementwise_nodes(graph);
  hoist_strides(graph);
}

std::unique_ptr<const StepMaker> CpuBackend::create(const Part& part, Uses uses) const {
  return cpu::make_step_maker(part, std::move(uses), kernels_);
}

const Backend& cpu_backend() {
  static const CpuBackend backend(cpu::best_kernels());
  return backend;
}

std::string_view cpu_instruction_set() { return cpu::best_kernels().name; }

}  // namespace hone
