#pragma once

#include "graph/module.h"
#include "passes/targets/target.h"

namespace hone {

/// For a target that cannot make INT32 of INT64: if it refuses a node that has such values, and the model only moves,
/// compares and shifts them, all become INT32, with a warning. Returns whether they did.
bool narrow_int64(Module& module, const Target& target, std::vector<std::string>& warnings);

}  // namespace hone
