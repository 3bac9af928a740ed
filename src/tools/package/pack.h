// `hone pack` and `one-pack`.
#pragma once

#include <filesystem>
#include <vector>

namespace hone::tools {

struct PackRequest {
  /// TFLite or Circle files, each of which may read the outputs of those before it by name; or one .conn.json.
  std::vector<std::filesystem::path> models;
  /// A folder, or a name that ends in .zip. The folders above it are made.
  std::filesystem::path package;
  bool as_json = false;
};

bool names_zip(const std::filesystem::path& path);

/// Fails if something that is no package stands in the way.
void check_package_path(const std::filesystem::path& path);

void run_pack(const PackRequest& request);

}  // namespace hone::tools
