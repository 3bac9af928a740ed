// Which nodes may become one step is found once, from the wiring. Each new shape then takes the largest such step that
// fits it, and where none does, the node's own.
#pragma once

#include <memory>

#include "backends/cpu/ukernels/kernel_table.h"
#include "runtime/backend.h"

namespace hone::cpu {

std::unique_ptr<const StepMaker> make_step_maker(const Part& part, Uses uses, const KernelTable& kernels);

}  // namespace hone::cpu
