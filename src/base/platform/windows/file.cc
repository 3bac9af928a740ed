#include "base/platform/file.h"

#include <algorithm>
#include <random>

#include "base/check.h"
#include "base/platform/mapped_file.h"
#include "base/platform/windows/system.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;

void check_call(bool succeeded, const fs::path& path, std::string_view action) {
  if (succeeded) return;
  const std::string cause = last_system_error();
  fail("{}: cannot {}: {}", path.string(), action, cause);
}

/// Null if it fails. While it is open, nobody else can write to the file.
Handle open_file(const fs::path& path, DWORD access, DWORD disposition) {
  // With this prefix a path may be longer than 260 characters.
  std::error_code ignored;
  std::wstring name = fs::absolute(path, ignored).native();
  if (name.size() >= MAX_PATH && name[1] == L':') name.insert(0, LR"(\\?\)");
  const HANDLE file = ::CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr, disposition,
                                    FILE_ATTRIBUTE_NORMAL, nullptr);
  return {file == INVALID_HANDLE_VALUE ? nullptr : file, ::CloseHandle};
}

class LockedMapping final : public MappedFile {
 public:
  LockedMapping(Handle file, std::size_t size, const fs::path& path) : file_(std::move(file)) {
    const Handle section(::CreateFileMappingW(file_.get(), nullptr, PAGE_READONLY, 0, 0, nullptr), ::CloseHandle);
    const void* start = section ? ::MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
    check_call(start != nullptr, path, "map");
    bytes_ = {static_cast<const std::byte*>(start), size};
  }
  ~LockedMapping() override { ::UnmapViewOfFile(bytes_.data()); }

  std::span<const std::byte> bytes() const override { return bytes_; }
  /// The open handle keeps writers out.
  void check_unchanged() const override {}

 private:
  Handle file_;
  std::span<const std::byte> bytes_;
};

bool write_all(const Handle& file, std::span<const std::span<const std::byte>> parts) {
  for (std::span<const std::byte> content : parts) {
    for (DWORD written = 0; file && !content.empty(); content = content.subspan(written)) {
      const auto count = static_cast<DWORD>(std::min<std::size_t>(content.size(), 1 << 30));
      if (!::WriteFile(file.get(), content.data(), count, &written, nullptr)) return false;
    }
  }
  return file && ::FlushFileBuffers(file.get());
}

}  // namespace

Bytes map_file(const fs::path& path) {
  std::error_code ignored;
  require(!fs::is_directory(path, ignored), "{}: is a folder, not a file", path.string());
  Handle file = open_file(path, GENERIC_READ, OPEN_EXISTING);
  check_call(file != nullptr, path, "open");
  require(::GetFileType(file.get()) == FILE_TYPE_DISK, "{}: is not a regular file", path.string());
  LARGE_INTEGER length{};
  check_call(::GetFileSizeEx(file.get(), &length), path, "open");
  const auto size = static_cast<std::size_t>(length.QuadPart);
  if (size == 0) return {};
  const Bytes mapped(std::make_shared<const LockedMapping>(std::move(file), size, path));
  in_context([&] { return path.string(); }, [&] { refuse_lfs_pointer(mapped); });
  return size <= kMostReadBytes ? Bytes::copy_of(mapped.view()) : mapped;
}

void write_file_parts(const fs::path& path, std::span<const std::span<const std::byte>> parts) {
  const fs::path draft = draft_beside(path.native() + std::to_wstring(std::random_device()()));
  const bool is_written = write_all(open_file(draft, GENERIC_WRITE, CREATE_NEW), parts);
  if (is_written && ::MoveFileExW(draft.c_str(), path.c_str(), MOVEFILE_REPLACE_EXISTING)) return;
  const std::string cause = last_system_error();
  ::DeleteFileW(draft.c_str());
  fail("{}: cannot write: {}", path.string(), cause);
}

/// Unlocking pages that are not locked takes them out of the working set.
void release_file_pages(std::span<const std::byte> bytes) {
  ::VirtualUnlock(const_cast<std::byte*>(bytes.data()), bytes.size());
}

}  // namespace hone
