#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "graph/module.h"

namespace hone::tools {

/// One file for each of the model's inputs, in their order. An argument is NAME=FILE, with the name of a tensor or
/// of a signature's input, or just FILE, for the first input that no argument names.
std::vector<std::filesystem::path> match_input_files(const Module& module, std::span<const std::string> arguments);

}  // namespace hone::tools
