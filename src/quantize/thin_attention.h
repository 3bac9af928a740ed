// An attention's scores grow with the square of its length, and a run that fuses it never stores them. To be looked at,
// they are computed again for some of the queries only.
#pragma once

#include <map>

#include "graph/module.h"
#include "ops/schema/shape_rule.h"

namespace hone {

struct StandIn {
  TensorId tensor;
  /// It has one in so many rows of the last axis but one, from the first on.
  int stride;
  /// For the attention's result, which is small and may be looked at itself.
  bool is_result;
};

/// Adds the nodes that compute stand-ins for the tensors of each large attention, at these shapes of the inputs. No
/// output needs them.
std::map<TensorId, StandIn> thin_attention(Module& module, int graph, const Shapes& input_shapes);

}  // namespace hone
