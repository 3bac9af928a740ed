// Which files of a folder are samples.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone::tools {

/// All lists are sorted.
struct SampleFolder {
  /// Relative to the folder. Its images; else its .npy, .npz or .wav files; else all files, which are raw as ONE's are.
  /// They come from the subfolders only if those have a better kind than the folder itself.
  std::vector<std::string> files;
  /// The subfolders, if the files come from them; empty ones too.
  std::vector<std::string> classes;
  std::vector<std::string> skipped;

  explicit SampleFolder(const std::filesystem::path& path);
};

bool has_extension(const std::filesystem::path& path, std::string_view extension);

}  // namespace hone::tools
