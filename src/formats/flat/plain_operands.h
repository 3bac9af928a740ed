// ONE's runtime takes only the plainest of the spellings that TFLite allows for some operands.
#pragma once

#include "graph/module.h"

namespace hone::flat {

/// Gives each RESHAPE its sizes as an input, each float convolution a bias, and each pad INT32 paddings.
Module with_plain_operands(Module module);

}  // namespace hone::flat
