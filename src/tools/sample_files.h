#pragma once

#include <filesystem>
#include <span>

#include "graph/graph.h"
#include "hone/compiler.h"

namespace hone::tools {

/// Samples from one .npy file for each input, whose first axis counts them. They are cast to the inputs' types as
/// they are asked for, straight from the mapped files.
SampleSource open_samples(const Graph& graph, std::span<const std::filesystem::path> files);

}  // namespace hone::tools
