#pragma once

#include "import/onnx/proto.h"

namespace hone::onnx {

/// Drops the nodes that no output needs, and turns each layer that quantises its input during the run into a float
/// layer whose weights come from "hone.DynamicWeights".
void simplify(GraphProto& graph);

}  // namespace hone::onnx
