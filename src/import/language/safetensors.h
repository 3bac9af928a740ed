#pragma once

#include <filesystem>

#include "import/language/named_tensors.h"

namespace hone::language {

/// Adds the tensors of one file, which must be floats. They lie in it.
void read_safetensors(const Bytes& file, NamedTensors& tensors);

/// Whether a folder has model.safetensors, or the index of its shards.
bool has_safetensors(const std::filesystem::path& folder);
/// Errors start with the file's path.
NamedTensors read_safetensors(const std::filesystem::path& folder);

}  // namespace hone::language
