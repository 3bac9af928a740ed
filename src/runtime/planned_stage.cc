#include <algorithm>

#include "graph/extract.h"
#include "ops/schema/control_flow.h"
#include "passes/engine/fold_constants.h"
#include "runtime/plan.h"
#include "runtime/stage.h"

namespace hone {
namespace {

class PlannedStage final : public ProgramStage {
 public:
  PlannedStage(const Session& session, Extract part, const std::vector<bool>& leaves, Values& values,
               bool is_whole_model)
      : session_(session), graph_(std::move(part.graph)), is_whole_model_(is_whole_model) {
    std::erase_if(graph_.outputs, [&](TensorId id) { return !leaves[part.sources[id]]; });
    for (const auto* list : {&graph_.inputs, &graph_.outputs}) {
      for (const TensorId id : *list) operands_.push_back(&values.get(part.sources[id]));
    }
    addresses_.resize(operands_.size());
    varies_ = std::any_of(graph_.tensors.begin(), graph_.tensors.end(),
                          [](const Tensor& tensor) { return tensor.size_depends_on_data; });
    if (!varies_) plan(std::move(graph_));
  }

  void run() override { ready_plan().run(); }
  void profile(std::vector<StepInfo>& steps) override { ready_plan().profile(steps); }
  void place(std::vector<NodePlacement>& nodes) const override {
    if (plan_) append_placement(nodes, plan_->placement());
  }
  std::size_t arena_bytes() const override { return plan_ ? plan_->arena_bytes() : 0; }

 private:
  void plan(Graph graph) {
    plan_ = std::make_unique<Plan>(compile(std::move(graph), session_, is_whole_model_), session_);
    is_bound_ = false;
  }

  Plan& ready_plan() {
    if (varies_ && !fits_inputs()) plan_again();
    for (std::size_t index = 0; index < operands_.size(); ++index) {
      std::byte* address = operands_[index]->bytes().data();
      if (std::exchange(addresses_[index], address) != address) is_bound_ = false;
    }
    if (!std::exchange(is_bound_, true)) plan_->bind(addresses_);
    return *plan_;
  }

  bool fits_inputs() const {
    for (std::size_t index = 0; plan_ && index < graph_.inputs.size(); ++index) {
      if (plan_->graph().tensors[graph_.inputs[index]].shape != operands_[index]->shape()) return false;
    }
    return plan_ != nullptr;
  }

  void plan_again() {
    plan_.reset();
    Graph graph = graph_;
    Shapes shapes;
    for (std::size_t index = 0; index < graph.inputs.size(); ++index) shapes.push_back(operands_[index]->shape());
    fix_input_shapes(graph, shapes);
    fold_constants(graph, FoldFor::kRun);
    for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
      const Tensor& output = graph.tensors[graph.outputs[index]];
      if (output.size_depends_on_data)
        fail("the size of {} is not known", describe_tensor(graph, graph.outputs[index]));
      operands_[graph.inputs.size() + index]->reshape(output.shape);
    }
    plan(std::move(graph));
  }

  const Session& session_;
  /// Kept only if the stage varies.
  Graph graph_;
  bool is_whole_model_;
  bool varies_ = false;
  /// The inputs, then the outputs.
  std::vector<Value*> operands_;
  std::vector<std::byte*> addresses_;
  bool is_bound_ = false;
  std::unique_ptr<Plan> plan_;
};

}  // namespace

std::unique_ptr<ProgramStage> planned_stage(const Session& session, Extract part, const std::vector<bool>& leaves,
                                            Values& values, bool is_whole_model) {
  return std::make_unique<PlannedStage>(session, std::move(part), leaves, values, is_whole_model);
}

}  // namespace hone
