#pragma once

#include <string>

#include "tools/bench/measure.h"

namespace hone::tools {

std::string format_benchmark(const Benchmark& benchmark);

}  // namespace hone::tools
