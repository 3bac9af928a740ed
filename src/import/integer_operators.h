// Importers spell a quantised operator as a float one between DEQUANTIZE and QUANTIZE. This makes it an integer one.
#pragma once

#include "passes/builder/emitter.h"

namespace hone {

/// On a DEQUANTIZE of weights whose layer quantises its float input during the run.
struct QuantizesInputWhenRun {};

/// An operator with no integer form that comes within a step of the float one stays as it is.
void make_integer_operators(build::Emitter& emitter);

}  // namespace hone
