// The tuned kernels, for the best instruction set that the processor has.
#pragma once

#include <string_view>

#include "runtime/backend.h"

namespace hone {

const Backend& cpu_backend();

/// The instruction set that cpu_backend() uses: "portable", "avx2", "avx512" or "avx512_vnni".
std::string_view cpu_instruction_set();

/// The multiply-adds a second that one core reaches with no memory traffic, for FLOAT32 or an 8-bit type.
/// Measured on each call, in some tens of milliseconds.
double measure_cpu_peak(DataType type);

}  // namespace hone
