#pragma once

#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/selection.h"

namespace hone {

/// Gives the selected nodes of the main graph their integer form, with the scales that were chosen for each tensor,
/// and puts a QUANTIZE or DEQUANTIZE wherever a tensor is wanted in another form than it was written in.
void lower_to_integers(Module& module, const Selection& selection, const std::vector<Quantization>& scales,
                       const QuantizeOptions& options);

}  // namespace hone
