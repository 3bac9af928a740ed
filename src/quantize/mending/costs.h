// What a node costs on each rung, in the time of a float multiply-add. The figures are the same on every machine, so
// that the choice is.
#pragma once

#include "quantize/mending/sensitivity.h"
#include "quantize/selection.h"

namespace hone {

/// Who is to run the model.
enum class Audience {
  /// No scheme is named, so the time on a processor counts.
  kProcessors,
  /// A named integer type is for hardware on which anything else is dear.
  kIntegerHardware,
};

double time_of(const NodeView& node, Rung rung, const Sensitivity& sizes, Audience audience);

/// Of a QUANTIZE or DEQUANTIZE.
double conversion_time(double elements);

/// Of its float constants, in the file.
double bytes_of(const NodeView& node, Rung rung, DataType narrow_weights);

}  // namespace hone
