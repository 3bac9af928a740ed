// Smoothing, after SmoothQuant: a channel that is far larger than the others is scaled down where it is rounded, and
// the weights beside it make up for that.
#pragma once

#include "graph/graph.h"
#include "quantize/mending/costs.h"

namespace hone {

/// For a calibrated graph, whose ranges are then out of date. What does not fold into a norm takes a MUL: for
/// integer hardware before or after any layer where that pays, and for processors only before wide fully connected
/// ones. Returns the number of tensors that it scaled.
int smooth_outliers(Graph& graph, Audience audience);

}  // namespace hone
