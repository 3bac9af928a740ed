#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/addressable.h"
#include "base/check.h"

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

}  // namespace

Bytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  check_call(file.get() >= 0 && ::fstat(file.get(), &status) == 0, path, "open");
  require(!S_ISDIR(status.st_mode), "{}: is a folder, not a file", path.string());
  require(S_ISREG(status.st_mode), "{}: is not a regular file", path.string());
  const std::size_t size = in_context([&] { return path.string(); }, [&] { return addressable(status.st_size); });
  if (size == 0) return Bytes(std::vector<std::byte>());

  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  check_call(address != MAP_FAILED, path, "map");
  return Bytes::of_mapping(std::shared_ptr<void>(address, [size](void* start) { ::munmap(start, size); }),
                           {static_cast<const std::byte*>(address), size});
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> content) {
  // A rename would replace a link, or a device such as /dev/null, with a plain file.
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  require(!exists || S_ISREG(old.st_mode), "{}: cannot write: it exists and is not a regular file", path.string());
  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;

  const std::filesystem::path draft = target.parent_path() / fmt::format(".hone-{:08x}.tmp", std::random_device()());
  const auto fill = [&](const Descriptor& file) {
    if (file.get() < 0) return false;
    if (exists) ::fchmod(file.get(), old.st_mode & 0777);
    return write_all(file.get(), content) && ::fsync(file.get()) == 0;
  };
  // The draft gets its name once it is whole, so that a kill leaves none behind. FAT and NFS cannot do that.
  const Descriptor unnamed(::open((target.parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  check_call(unnamed.get() < 0 || fill(unnamed), path, "write");
  const std::string handle = fmt::format("/proc/self/fd/{}", unnamed.get());
  const bool is_whole = ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0 ||
                        fill(Descriptor(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)));
  const bool done = is_whole && ::rename(draft.c_str(), target.c_str()) == 0;
  if (!done) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
  }
  check_call(done, path, "write");
}

}  // namespace hone
