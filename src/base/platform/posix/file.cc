#include "base/platform/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/addressable.h"
#include "base/check.h"
#include "base/platform/pages.h"
#include "base/platform/posix/guarded_mapping.h"

namespace hone {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  int get() const { return number_; }
  void release() { number_ = -1; }

 private:
  int number_;
};

void check_call(bool succeeded, const std::filesystem::path& path, std::string_view action) {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path.string(), action, cause);
}

bool write_all(int descriptor, std::span<const std::byte> content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content = content.subspan(static_cast<std::size_t>(written));
  }
  return true;
}

Bytes read_all(const Descriptor& file, std::size_t size, const std::filesystem::path& path) {
  const std::shared_ptr<std::byte> memory = allocate_pages(size);
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::read(file.get(), memory.get() + done, size - done);
    check_call(count >= 0 || errno == EINTR, path, "read");
    require(count != 0, "{} was written to while it was read", path.string());
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  Bytes content(memory, {memory.get(), size});
  in_context([&] { return path.string(); }, [&] { refuse_lfs_pointer(content); });
  return content;
}

#if defined(__linux__)
/// Gives a whole, unnamed file the target's name.
bool link_over(const Descriptor& file, const std::filesystem::path& target) {
  const std::string handle = fmt::format("/proc/self/fd/{}", file.get());
  const auto link = [&](const std::filesystem::path& name) {
    return ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  // A link replaces nothing, so an earlier file takes two steps. What a kill leaves between them, the next write finds.
  const std::filesystem::path draft = draft_beside(target);
  ::unlink(draft.c_str());
  if (link(target)) return true;
  if (errno != EEXIST || !link(draft)) return false;
  const bool done = ::rename(draft.c_str(), target.c_str()) == 0;
  if (!done) ::unlink(draft.c_str());
  return done;
}
#endif

}  // namespace

Bytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  check_call(file.get() >= 0 && ::fstat(file.get(), &status) == 0, path, "open");
  require(!S_ISDIR(status.st_mode), "{}: is a folder, not a file", path.string());
  require(S_ISREG(status.st_mode), "{}: is not a regular file", path.string());
  const std::size_t size = in_context([&] { return path.string(); }, [&] { return addressable(status.st_size); });
  if (size <= kMostReadBytes) return read_all(file, size, path);
  Bytes content(std::make_shared<const GuardedMapping>(path.string(), file.get(), status));
  file.release();
  return content;
}

void write_file_parts(const std::filesystem::path& path, std::span<const std::span<const std::byte>> parts) {
  // A rename would replace a link, or a device such as /dev/null, with a plain file.
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  require(!exists || S_ISREG(old.st_mode), "{}: cannot write: it exists and is not a regular file", path.string());
  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;

  const auto fill = [&](const Descriptor& file) {
    if (file.get() < 0) return false;
    if (exists) ::fchmod(file.get(), old.st_mode & 0777);
    return std::ranges::all_of(parts, [&](auto part) { return write_all(file.get(), part); }) &&
           ::fsync(file.get()) == 0;
  };
#if defined(__linux__)
  // The draft gets its name once it is whole, so that a kill leaves none behind. FAT and NFS cannot do that.
  const Descriptor unnamed(::open((target.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  check_call(unnamed.get() < 0 || fill(unnamed), path, "write");
  if (unnamed.get() >= 0 && link_over(unnamed, target)) return;
#endif
  const std::filesystem::path draft = draft_beside(target.string() + std::to_string(std::random_device()()));
  const bool done = fill(Descriptor(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) &&
                    ::rename(draft.c_str(), target.c_str()) == 0;
  if (!done) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
  }
  check_call(done, path, "write");
}

#if defined(__linux__)
bool exchange_folders(const std::filesystem::path& first, const std::filesystem::path& second) {
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}
#endif

std::shared_ptr<void> lock_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  ::flock(descriptor, LOCK_EX);
  return {nullptr, [descriptor](void*) { ::close(descriptor); }};
}

}  // namespace hone
