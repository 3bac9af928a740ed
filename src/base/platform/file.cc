#include "base/platform/file.h"

#include "base/check.h"

namespace hone {

void refuse_lfs_pointer(const Bytes& file) {
  require(
      !file.text().starts_with("version https://git-lfs."),
      "it is a Git LFS pointer, and not the file that it stands for; fetch that with 'git lfs pull', or download the "
      "raw file");
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> content) {
  write_file_parts(path, {&content, 1});
}

std::filesystem::path draft_beside(const std::filesystem::path& target) {
  const std::size_t name = std::hash<std::string>()(target.filename().string());
  return target.parent_path() / fmt::format(".hone-{:08x}.tmp", static_cast<std::uint32_t>(name));
}

}  // namespace hone
