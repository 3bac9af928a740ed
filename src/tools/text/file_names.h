#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace hone::tools {

/// A file name, without extension, for each tensor name: within its folder, visible, and distinct even where letter
/// case is not.
std::vector<std::string> safe_file_names(std::span<const std::string> names);

/// Fails unless `path` lies in a folder that exists.
void check_folder_of(const std::filesystem::path& path);

/// Fails if a file stands where `folder`, or one above it, would be.
void check_can_make_folder(const std::filesystem::path& folder);

/// With those above it. An empty path is the working directory.
void make_folder(const std::filesystem::path& folder);

}  // namespace hone::tools
