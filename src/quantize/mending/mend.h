// Judge, then mend: a model that does not keep its answers gets better ranges, smoothing and wider layers until it
// does.
#pragma once

#include "quantize/quantize.h"

namespace hone {

/// What Hone promises of every output, and of each part of one, unless a scheme is named.
inline constexpr double kPromisedDecibels = 20;

/// Calibrates `result.calibrated`, which is `original` prepared, and raises what it must. Sets the rest of `result`.
/// Fails, with the best figure, if the options leave no choice that is good enough.
void calibrate_and_mend(const Module& original, const ModuleSamples& samples, const QuantizeOptions& options,
                        Quantized& result);

}  // namespace hone
