// Reading nnpackages. Errors start with the path.
#pragma once

#include <filesystem>

#include "import/import_options.h"
#include "tools/package/container.h"

namespace hone::tools {

struct Package {
  /// Several models are joined into one.
  Imported model;
  /// The model's file; not present if several were joined.
  Bytes file;
};

/// From a folder or a zip.
Package read_package(const std::filesystem::path& path);

/// import_model() and open_model(), for a path that may also be a package.
Imported import_path(const std::filesystem::path& path, const ImportOptions& options = {});
Imported open_path(const std::filesystem::path& path, const ImportOptions& options = {});

}  // namespace hone::tools
