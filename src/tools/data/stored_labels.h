// The names of a model's classes: a file in the archive after it, which its TFLite metadata names.
#pragma once

#include <filesystem>

#include "graph/module.h"
#include "tools/host.h"

namespace hone::tools {

/// By the position of the score; empty if the output has none. Damaged ones are a warning, as the model runs without.
std::vector<std::string> stored_labels(const Module& module, std::size_t output, const Host& host);

/// For each output that has a score for each of the file's labels. Fails if none has.
void store_labels(Module& module, const std::filesystem::path& file);

}  // namespace hone::tools
