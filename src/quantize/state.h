// State that the caller feeds back from an output to an input. No file says which those are.
#pragma once

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/samples.h"

namespace hone {

/// On a float output that must have the scale of this input.
struct FedBack {
  TensorId input;
};

/// Marks the pairs that the options state, and those that the names or the samples show. Fails on a stated pair that
/// the model lacks. Returns the samples, in which state that was always 0 is now fed back from each to the next.
ModuleSamples pair_state(Module& module, const ModuleSamples& samples, const QuantizeOptions& options);

}  // namespace hone
