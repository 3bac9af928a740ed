// Smoothing, after SmoothQuant: a channel that is far larger than the others is scaled down where it is rounded, and
// the weights beside it make up for that.
#pragma once

#include "graph/graph.h"
#include "quantize/mending/costs.h"

namespace hone {

/// For a calibrated graph, whose ranges are then out of date. For processors it changes only what folds into a norm;
/// for integer hardware it adds a MUL before or after a layer where that pays. Returns the number of tensors that it
/// scaled.
int smooth_outliers(Graph& graph, Audience audience);

}  // namespace hone
