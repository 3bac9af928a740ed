#pragma once

#include "graph/module.h"

namespace hone {

/// Checks what holds for every operator: indices in range, shapes within limits, constants of the right size, sound
/// quantisation, one writer for each tensor that is read, and no cycle. Later phases rely on it.
void validate(const Module& module);

}  // namespace hone
