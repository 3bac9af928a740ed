// The files of a package, in a folder or in a zip of that folder. Nothing outside it can be reached through them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/bytes.h"
#include "tools/package/zip_archive.h"

namespace hone::tools {

inline constexpr const char* kManifestEntry = "metadata/MANIFEST";

class Container {
 public:
  virtual ~Container() = default;
  /// `name` is as entry_name() gives it.
  virtual Bytes read(const std::string& name) = 0;
};

/// With `/` between its folders, and no `.` among them. Fails if it is absolute or has a `..`.
std::string entry_name(std::string name);

/// Whether it is a folder with a manifest, or any zip.
bool is_package(const std::filesystem::path& path);

std::unique_ptr<Container> open_container(const std::filesystem::path& path);

// Both keep what an earlier package holds, apart from `outdated`.

/// Its one folder is named after the file.
void write_zip(const std::filesystem::path& path, Entries entries, const std::set<std::string>& outdated);

/// Builds the folder beside `path`, and then exchanges the two in one step.
void write_folder(const std::filesystem::path& path, const Entries& entries, const std::set<std::string>& outdated);

}  // namespace hone::tools
