#pragma once

#include <cstdint>

#include "graph/module.h"

namespace hone {

/// Of all that a run depends on: not of names, metadata, or where the module came from. It reads every weight.
std::uint64_t digest_of(const Module& module);

}  // namespace hone
