// The bridge between the public Model and the Module that it holds.
#pragma once

#include <memory>

#include "graph/module.h"
#include "hone/engine.h"
#include "hone/model.h"
#include "runtime/session.h"

namespace hone {

struct Model::State {
  Module module;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();
  std::shared_ptr<CompiledModel> compiled = make_compiled_model();
};

struct ModelAccess {
  /// `module` must be valid and have its shapes inferred.
  static Model wrap(Module module) {
    return Model(std::make_shared<const Model::State>(Model::State{std::move(module)}));
  }
  static const Module& module(const Model& model) { return model.state_->module; }
  static const Model::State& state(const Model& model) { return *model.state_; }
};

/// For a host whose views of an engine's buffers may outlive a resize.
struct EngineAccess {
  /// The bytes that Engine::tensor() gives, kept alive. With `will_fill`, those of an input need not be zeroed first.
  static Bytes tensor(const Engine& engine, std::int32_t index, bool will_fill = false);
};

}  // namespace hone
