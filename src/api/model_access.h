// The bridge between the public Model and the Module that it holds.
#pragma once

#include <memory>

#include "graph/module.h"
#include "hone/model.h"
#include "runtime/weight_cache.h"

namespace hone {

struct Model::State {
  Module module;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();
};

struct ModelAccess {
  /// `module` must be valid and have its shapes inferred.
  static Model wrap(Module module) {
    return Model(std::make_shared<const Model::State>(Model::State{std::move(module)}));
  }
  static const Module& module(const Model& model) { return model.state_->module; }
  static const std::shared_ptr<WeightCache>& weights(const Model& model) { return model.state_->weights; }
};

}  // namespace hone
