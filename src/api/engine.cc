#include "hone/engine.h"

#include "api/model_access.h"
#include "backends/backends.h"
#include "runtime/plan.h"

namespace hone {

struct Engine::State {
  State(const Model& model, const EngineOptions& options)
      : plan(ModelAccess::module(model), find_backend(options.backend),
             {.threads = options.threads, .weights = ModelAccess::weights(model)}),
        inputs(model.inputs()),
        outputs(model.outputs()) {}

  Plan plan;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

Engine::Engine(const Model& model, const EngineOptions& options) : state_(std::make_unique<State>(model, options)) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }

std::span<std::byte> Engine::input(std::size_t position) {
  require(position < inputs().size(), "there is no input {}: the model has {}", position, inputs().size());
  return state_->plan.input(position);
}

std::span<const std::byte> Engine::output(std::size_t position) const {
  require(position < outputs().size(), "there is no output {}: the model has {}", position, outputs().size());
  return state_->plan.tensor(outputs()[position].index);
}

void Engine::run() { state_->plan.run(); }

}  // namespace hone
