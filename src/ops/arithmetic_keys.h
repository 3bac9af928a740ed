#pragma once

#include "graph/options.h"

namespace hone::opt {

/// An INT16 ADD or SUB whose scales are all powers of two only shifts its inputs.
inline constexpr OptionKey<bool> power_of_two_int16{"pot_scale_int16", true};

}  // namespace hone::opt
