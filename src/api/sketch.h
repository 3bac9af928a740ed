// What a Builder has been told, and how that becomes a graph.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "graph/module.h"

namespace hone {

struct SketchNode {
  enum class Role { kOperator, kInput, kConstant, kOutput, kLayoutChange };

  Role role = Role::kOperator;
  /// Its inputs are the positions of other sketch nodes, or kNoTensor where they are not wired.
  Node node;
  Tensor result;
  /// How many of the inputs must be wired.
  std::size_t required = 0;
  /// Adds the inputs and options that follow from the shapes of the wired inputs, once those are known.
  std::function<void(Graph&, Node&)> complete;
};

/// A deque keeps references to the annotations valid as it grows.
using Sketch = std::deque<SketchNode>;

/// Node and tensor i of the graph are those of sketch node i.
Module realize(const Sketch& sketch);

}  // namespace hone
