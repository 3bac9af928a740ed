// Whole files in and out. Errors start with the path.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/bytes.h"

namespace hone {

/// Above this, a run takes long enough for the check of a mapping not to show.
inline constexpr std::size_t kMostReadBytes = 1 << 20;

/// A small file is read. A large one is mapped, so what is made of it counts only after Bytes::check_unchanged().
Bytes map_file(const std::filesystem::path& path);

/// map_file() does it too.
void refuse_lfs_pointer(const Bytes& file);

/// A hidden name in the same folder, which follows from the target's.
std::filesystem::path draft_beside(const std::filesystem::path& target);

/// Writes beside `path` and renames, so that a failure or a kill leaves an existing file as it was.
void write_file(const std::filesystem::path& path, std::span<const std::byte> content);
void write_file_parts(const std::filesystem::path& path, std::span<const std::span<const std::byte>> parts);

/// Swaps two folders in one step. False where the file system cannot.
bool exchange_folders(const std::filesystem::path& first, const std::filesystem::path& second);

/// Waits until no other process has the folder locked, and locks it for as long as the result lives.
std::shared_ptr<void> lock_folder(const std::filesystem::path& folder);

}  // namespace hone
