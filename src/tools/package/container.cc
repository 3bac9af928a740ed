#include "tools/package/container.h"

#include <algorithm>
#include <cstdio>

#include "base/check.h"
#include "base/platform/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/foreign_files.h"
#include "formats/samples/npz.h"
#include "import/tensorflow/tensorflow.h"

namespace hone::tools {
namespace {

namespace fs = std::filesystem;

class Folder : public Container {
 public:
  explicit Folder(const fs::path& path) : root_(fs::canonical(path)) {}

  Bytes read(const std::string& name) override {
    std::error_code error;
    const fs::path file = fs::canonical(root_ / name, error);
    require(!error, "cannot open it: {}", error.message());
    require(*file.lexically_relative(root_).begin() != "..", "it is a link that points outside the package");
    return map_file(file);
  }

 private:
  fs::path root_;
};

class Zip : public Container {
 public:
  explicit Zip(const fs::path& path) : archive_(map_file(path)) {
    for (std::size_t index = 0; index < archive_.size(); ++index) {
      const std::string name = archive_.name(index);
      require(entries_.emplace(entry_name(name), index).second, "it holds {} twice", quote(name));
    }
    if (!entries_.contains(kManifestEntry)) root_ = find_root();
  }

  Bytes read(const std::string& name) override {
    const auto entry = entries_.find(root_ + name);
    require(entry != entries_.end(), "the zip does not hold it");
    return archive_.read(entry->second);
  }

  /// Those of the package's own folder.
  std::vector<std::string> file_names() const {
    std::vector<std::string> names;
    for (const auto& [name, index] : entries_) {
      // The Finder adds that folder to any zip.
      if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
      require(name.starts_with(root_), "it also holds {}, which is no part of the package", quote(name));
      names.push_back(name.substr(root_.size()));
    }
    return names;
  }

 private:
  std::string find_root() const {
    std::vector<std::string> roots;
    for (const auto& [name, index] : entries_) {
      const std::size_t inside = name.find('/') + 1;
      if (name.substr(inside) == kManifestEntry) roots.push_back(name.substr(0, inside));
    }
    require(!roots.empty(), "it is a zip, but no package: it holds no {}", kManifestEntry);
    require(roots.size() == 1, "it holds {} packages, and must hold one", roots.size());
    return roots[0];
  }

  ZipReader archive_;
  std::map<std::string, std::size_t> entries_;
  /// Empty, or a folder and its `/`.
  std::string root_;
};

/// A hidden folder beside a package, which one process has at a time. What a kill leaves of it, the next one clears.
class Draft {
 public:
  explicit Draft(const fs::path& package) : path_(draft_beside(package)), lock_(lock_folder(package.parent_path())) {
    remove();
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { remove(); }
  const fs::path& path() const { return path_; }

 private:
  void remove() const {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path_;
  std::shared_ptr<void> lock_;
};

void write_entry(const fs::path& folder, const std::string& name, const Bytes& content) {
  fs::create_directories((folder / name).parent_path());
  write_file(folder / name, content.view());
}

void carry_over(const fs::path& from, const fs::path& to, const std::set<std::string>& outdated) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(from)) {
    const fs::path name = entry.path().lexically_relative(from);
    if (outdated.contains(name.string()) || fs::exists(fs::symlink_status(to / name))) continue;
    if (fs::is_directory(entry.symlink_status())) {
      fs::create_directory(to / name, entry.path());
    } else {
      fs::copy(entry.path(), to / name, fs::copy_options::copy_symlinks);
    }
  }
}

/// For a file system that cannot exchange two folders, such as NFS. The manifest never names a file that is not there.
void replace_files(const fs::path& target, const Entries& entries, const std::set<std::string>& outdated) {
  for (const auto& [name, content] : entries) {
    if (name != kManifestEntry) write_entry(target, name, content);
  }
  write_entry(target, kManifestEntry, entries.at(kManifestEntry));
  for (const std::string& name : outdated) {
    const fs::path file = fs::weakly_canonical((target / name).parent_path()) / fs::path(name).filename();
    if (!entries.contains(name) && file == target / name) fs::remove(file);
  }
}

Entries entries_of_zip(const fs::path& path, const std::set<std::string>& outdated) {
  Zip zip(path);
  Entries entries;
  for (const std::string& name : zip.file_names()) {
    if (!outdated.contains(name)) entries[name] = zip.read(name);
  }
  return entries;
}

}  // namespace

std::string entry_name(std::string name) {
  const std::string given = quote(name);
  require(!name.empty() && name.find('\0') == std::string::npos, "{} is no file name", given);
  // Some tools of Windows write these.
  std::ranges::replace(name, '\\', '/');
  const fs::path path(name);
  const bool has_drive = name.find(":/") == 1;
  require(path.is_relative() && !has_drive && std::ranges::count(path, "..") == 0, "{} points outside the package",
          given);
  return path.lexically_normal().string();
}

bool is_package(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return fs::exists(fs::symlink_status(path / kManifestEntry, ignored));
  const Bytes file = map_file(path);
  return NpzFile::has_magic(file) && !identify_flat(file) && !tensorflow::is_keras(file) &&
         describe_foreign_file(file).empty();
}

std::unique_ptr<Container> open_container(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return std::make_unique<Folder>(path);
  return std::make_unique<Zip>(path);
}

void write_zip(const fs::path& path, Entries entries, const std::set<std::string>& outdated) {
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_empty(path, ignored))
    entries.merge(in_context([&] { return path.string(); }, [&] { return entries_of_zip(path, outdated); }));
  Entries in_folder;
  for (const auto& [name, content] : entries) in_folder[entry_name(path.stem() / name)] = content;
  const Bytes file = in_context([&] { return path.string(); }, [&] { return make_zip(in_folder); });
  for (const auto& entry : entries) entry.second.check_unchanged();
  write_file(path, file.view());
}

void write_folder(const fs::path& path, const Entries& entries, const std::set<std::string>& outdated) {
  try {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (!target.has_filename()) target = target.parent_path();
    const Draft draft(target);
    for (const auto& [name, content] : entries) write_entry(draft.path(), name, content);
    for (const auto& entry : entries) entry.second.check_unchanged();
    if (!fs::exists(target)) return fs::rename(draft.path(), target);
    carry_over(target, draft.path(), outdated);
    fs::permissions(draft.path(), fs::status(target).permissions());
    if (!exchange_folders(draft.path(), target)) replace_files(target, entries, outdated);
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot write: {}", path.string(), error.code().message());
  }
}

}  // namespace hone::tools
