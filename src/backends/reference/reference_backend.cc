#include "backends/reference/reference_backend.h"

#include "ops/schema/registry.h"

namespace hone {
namespace {

class ReferenceBackend final : public Backend {
 public:
  std::string describe() const override { return "plain kernels, which the others are tested against"; }

  std::vector<Step> compile(const Part& part) const override {
    std::vector<Step> steps;
    for (const NodeId id : part.nodes) steps.push_back(reference_step({part.graph, id}));
    return steps;
  }
};

}  // namespace

const Backend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

Step reference_step(const NodeView& node) {
  return {.nodes = {node.id()},
          .inputs = node.node().inputs,
          .outputs = node.node().outputs,
          .is_copy = find_operator(node.node())->is_reshape,
          .run = [kernel = prepare_reference(node)](const Operands& io, int /*task*/,
                                                    std::byte* /*scratch*/) { kernel(io); },
          .kernel = "reference"};
}

}  // namespace hone
