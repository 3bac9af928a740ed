// The tuned kernels, for the best instruction set that the processor has.
#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"
#include "ops/schema/operator.h"
#include "runtime/backend.h"

namespace hone {

/// Makes a step of each layer with the padding before it and the elementwise nodes after it. A node that has no
/// tuned kernel runs its reference kernel.
class CpuBackend final : public Backend {
 public:
  /// The table must outlive every plan.
  explicit CpuBackend(const cpu::KernelTable& kernels) : kernels_(kernels) {}

  std::string describe() const override;
  void rewrite(Graph& graph) const override;
  bool takes_any_sizes() const override { return true; }
  std::unique_ptr<const StepMaker> create(const Part& part, Uses uses) const override;

 private:
  const cpu::KernelTable& kernels_;
};

const Backend& cpu_backend();

/// Whether the operator's common forms have a tuned kernel.
bool has_tuned_kernel(const Operator& declared);

/// The instruction set that cpu_backend() uses, as HONE_MAX_ISA names it.
std::string_view cpu_instruction_set();

/// The multiply-adds a second of one core's matrix kernel on data in its first cache, for FLOAT32 or an 8-bit type.
/// Measured on each call, in some tens of milliseconds.
double measure_cpu_peak(DataType type);

}  // namespace hone
