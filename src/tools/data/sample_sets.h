// Parts of a set of samples, and sets that are in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "quantize/samples.h"

namespace hone::tools {

/// At most `most` of them, at even steps from the first on: a set may be sorted, by class or by length.
Samples thinned(Samples samples, std::int64_t most);

Samples samples_in(std::vector<Sample> held);

/// Reads them now, so that bad data is not taken for a fault of the model that later runs on it.
Samples in_memory(const Samples& samples);

}  // namespace hone::tools
