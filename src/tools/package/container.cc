#include "tools/package/container.h"

#include <sys/stat.h>
#include <zip.h>

#include <algorithm>
#include <random>

#include "base/check.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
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

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot unpack it: {}", zip_strerror(archive_.get()));
  }

  void add(zip_int64_t index) {
    const char* name = zip_get_name(archive_.get(), index, 0);
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    check(name != nullptr && zip_file_get_external_attributes(archive_.get(), index, 0, &system, &attributes) == 0);
    require(system != ZIP_OPSYS_UNIX || !S_ISLNK(attributes >> 16), "{} is a link, which a zip must not hold",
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

/// A hidden name beside a path. Whatever has that name in the end is removed.
class Draft {
 public:
  explicit Draft(const fs::path& beside)
      : path_(beside.parent_path() / fmt::format(".hone-{:08x}.tmp", std::random_device()())) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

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

void replace_folder(const fs::path& target, const fs::path& draft) {
  const fs::path old = draft.string() + ".old";
  fs::rename(target, old);
  try {
    fs::rename(draft, target);
  } catch (const fs::filesystem_error&) {
    fs::rename(old, target);
    throw;
  }
  fs::remove_all(old);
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
  return NpzFile::has_magic(file) && !identify_flat(file) && !tensorflow::is_keras(file);
}

std::unique_ptr<Container> open_container(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return std::make_unique<Folder>(path);
  return std::make_unique<Zip>(path);
}

void write_zip(const fs::path& path, const Entries& entries) {
  // Equal packages give equal bytes.
  std::tm date{.tm_mday = 2, .tm_year = 80, .tm_isdst = -1};
  const Draft draft(path);
  Archive archive = in_context([&] { return path.string(); }, [&] { return open_archive(draft.path(), ZIP_CREATE); });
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
  write_file(path, map_file(draft.path()).view());
}

void write_folder(const fs::path& path, const Entries& entries, const std::set<std::string>& outdated) {
  try {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (!target.has_filename()) target = target.parent_path();
    const Draft draft(target);
    for (const auto& [name, content] : entries) {
      fs::create_directories((draft.path() / name).parent_path());
      write_file(draft.path() / name, content.view());
    }
    if (!fs::exists(target)) return fs::rename(draft.path(), target);
    carry_over(target, draft.path(), outdated);
    fs::permissions(draft.path(), fs::status(target).permissions());
    replace_folder(target, draft.path());
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot write: {}", path.string(), error.code().message());
  }
}

}  // namespace hone::tools
