// Ranges that a model brings from training, in FAKE_QUANT nodes or in pairs of QUANTIZE and DEQUANTIZE.
#pragma once

#include "graph/graph.h"

namespace hone {

/// On a float constant, or on the output of a FAKE_QUANT: the integers that its values stand for.
struct TrainedGrid {
  DataType type;
  Quantization quantization;
};

/// Notes the grids. Constants are rounded for good, and each pair on a computed tensor becomes a FAKE_QUANT.
void take_trained_grids(Graph& graph);

bool has_trained_grids(const Graph& graph);

/// Gives the Calibrated that follows from the grids to tensors that have none. Returns whether all now have one.
bool spread_trained_ranges(Graph& graph);

}  // namespace hone
