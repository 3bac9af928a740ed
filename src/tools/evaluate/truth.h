// The right class of each sample.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace hone::tools {

struct Truth {
  std::filesystem::path source;
  std::vector<std::int32_t> classes;
  /// How many scores a model must have, where classes are known only by their order; else 0.
  std::size_t class_count = 0;
};

/// From a .npy file of class numbers or one-hot rows, a text file with a class on each line, or a folder with a
/// subfolder for each class. `labels`, which may be empty, number the classes that are named. Fails unless there are
/// `samples`.
Truth read_truth(const std::filesystem::path& path, std::span<const std::string> labels, std::int64_t samples);

}  // namespace hone::tools
