#include "backends/cpu/cpu_backend.h"

#include "backends/reference/reference_backend.h"

namespace hone {

const Backend& cpu_backend() { return reference_backend(); }
std::string_view cpu_instruction_set() { return "portable"; }
double measure_cpu_peak(DataType /*type*/) { fail("the CPU backend has no tuned kernels to measure"); }

}  // namespace hone
