// Whole files in and out. Errors start with the path.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/bytes.h"

namespace hone {

Bytes map_file(const std::filesystem::path& path);

/// Writes beside `path` and renames, so that a failure or a kill leaves an existing file as it was.
void write_file(const std::filesystem::path& path, std::span<const std::byte> content);

}  // namespace hone
