#include "tools/package/container.h"

#include <zip.h>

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

/// What is read from a zip may take the larger of these.
constexpr std::size_t kAlwaysUnpacked = std::size_t{64} << 20;
constexpr std::size_t kMostGrowth = 100;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const fs::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open it as a zip: {}", cause);
}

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
  explicit Zip(const fs::path& path)
      : archive_(open_archive(path, ZIP_RDONLY)),
        budget_(std::max(kAlwaysUnpacked, kMostGrowth * fs::file_size(path))) {
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) add(index);
    if (!entries_.contains(kManifestEntry)) root_ = find_root();
  }

  Bytes read(const std::string& name) override {
    const auto entry = entries_.find(root_ + name);
    require(entry != entries_.end(), "the zip does not hold it");
    zip_stat_t stated;
    check(zip_stat_index(archive_.get(), entry->second, 0, &stated) == 0);
    require(stated.size <= budget_, "it would unpack to {} bytes, which is over {} times the zip; unzip the package",
            stated.size, kMostGrowth);
    budget_ -= stated.size;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), entry->second, 0),
                                                                  zip_fclose);
    check(file != nullptr);
    // By pieces, since the stated size may be a lie. The last read, past the end, tests the checksum.
    constexpr std::size_t kPiece = 1 << 20;
    std::vector<std::byte> data;
    for (zip_int64_t count = 1; count > 0 && data.size() <= stated.size;) {
      const std::size_t done = data.size();
      data.resize(std::min<std::size_t>(done + kPiece, stated.size + 1));
      count = zip_fread(file.get(), &data[done], data.size() - done);
      if (count < 0) fail("cannot unpack it: {}", zip_file_strerror(file.get()));
      data.resize(done + count);
    }
    require(data.size() == stated.size, "it does not have the {} bytes that the zip states", stated.size);
    return Bytes(std::move(data));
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
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot unpack it: {}", zip_strerror(archive_.get()));
  }

  void add(zip_int64_t index) {
    const char* name = zip_get_name(archive_.get(), index, 0);
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    check(name != nullptr && zip_file_get_external_attributes(archive_.get(), index, 0, &system, &attributes) == 0);
    constexpr unsigned kUnixLink = 0xA;
    require(system != ZIP_OPSYS_UNIX || attributes >> 28 != kUnixLink, "{} is a link, which a zip must not hold",
            quote(name));
    require(entries_.emplace(entry_name(name), index).second, "it holds {} twice", quote(name));
  }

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

  Archive archive_;
  std::size_t budget_;
  std::map<std::string, zip_int64_t> entries_;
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
  // Equal packages give equal bytes.
  std::tm date{.tm_mday = 2, .tm_year = 80, .tm_isdst = -1};
  // In memory, since the library's own drafts would outlive a kill.
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require(archive != nullptr, "{}: cannot write: out of memory", path.string());
  zip_source_keep(memory.get());
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("{}: cannot write: {}", path.string(), zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : entries) {
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), entry_name(path.stem() / name).c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    // Weights hardly shrink, so they are stored.
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_mtime(archive.get(), index, std::mktime(&date), 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  zip_stat_t made;
  const bool is_open = zip_source_stat(memory.get(), &made) == 0 && zip_source_open(memory.get()) == 0;
  std::vector<std::byte> file(is_open ? made.size : 0);
  require(is_open && zip_source_read(memory.get(), file.data(), file.size()) == std::ssize(file),
          "{}: cannot write: out of memory", path.string());
  for (const auto& entry : entries) entry.second.check_unchanged();
  write_file(path, file);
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
