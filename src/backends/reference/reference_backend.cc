#include "backends/reference/reference_backend.h"

#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"

namespace hone {
namespace {

struct ReferenceSteps final : StepMaker {
  std::vector<Step> steps_for(Graph& sized, NodeId id, int /*threads*/) const override {
    return {reference_step(sized, id)};
  }
};

class ReferenceBackend final : public Backend {
 public:
  std::string describe() const override { return "plain kernels, which the others are tested against"; }
  bool takes_any_sizes() const override { return true; }
  std::unique_ptr<const StepMaker> create(const Part& /*part*/, Uses /*uses*/) const override {
    return std::make_unique<ReferenceSteps>();
  }
};

}  // namespace

const Backend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

Step reference_step(Graph& graph, NodeId id) {
  make_deferred_inputs(graph, id);
  const NodeView node(graph, id);
  const bool is_copy = has_trait(node, kReshape);
  return {.nodes = {node.id()},
          .inputs = node.node().inputs,
          .outputs = node.node().outputs,
          .is_copy = is_copy,
          .run = [kernel = prepare_reference(node)](const Operands& io, int /*task*/,
                                                    std::byte* /*scratch*/) { kernel(io); },
          .kernel = is_copy ? "copy" : "reference"};
}

}  // namespace hone
