// The files of kernels/, made into programs.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hone::opencl {

/// Sizes are arguments and not macros, so that all models share a few programs.
using Macros = std::vector<std::pair<std::string_view, int>>;

/// The whole text of a kernel's program. `prelude` comes before it.
std::string program_source(std::string_view kernel, const Macros& macros, std::string_view prelude);

}  // namespace hone::opencl
