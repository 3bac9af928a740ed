#include "formats/flat/archive.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

namespace hone::flat {
namespace {

constexpr std::uint32_t kEndMagic = 0x06054B50;
constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kLongestComment = 0xFFFF;
constexpr std::uint32_t kEntryMagic = 0x02014B50;
constexpr std::size_t kEntryBytes = 46;

template <class T>
std::size_t load(std::span<const std::byte> bytes, std::size_t position) {
  T value = 0;
  std::memcpy(&value, &bytes[position], sizeof(T));
  return value;
}

struct Directory {
  /// Where the archive starts in the bytes, and what its own offsets call that place.
  std::size_t start = 0;
  std::size_t stated_start = 0;
  /// The positions of all 32-bit offsets.
  std::vector<std::size_t> offsets;
};

std::optional<Directory> read_directory(std::span<const std::byte> bytes, std::size_t end) {
  const std::size_t size = load<std::uint32_t>(bytes, end + 12);
  const std::size_t stated_position = load<std::uint32_t>(bytes, end + 16);
  if (size > end) return std::nullopt;
  Directory directory{.stated_start = stated_position, .offsets = {end + 16}};
  for (std::size_t entry = end - size; entry < end;) {
    if (entry + kEntryBytes > end || load<std::uint32_t>(bytes, entry) != kEntryMagic) return std::nullopt;
    directory.offsets.push_back(entry + 42);
    directory.stated_start = std::min(directory.stated_start, load<std::uint32_t>(bytes, entry + 42));
    entry += kEntryBytes + load<std::uint16_t>(bytes, entry + 28) + load<std::uint16_t>(bytes, entry + 30) +
             load<std::uint16_t>(bytes, entry + 32);
  }
  const std::size_t content_bytes = stated_position - directory.stated_start;
  if (content_bytes > end - size) return std::nullopt;
  directory.start = end - size - content_bytes;
  return directory;
}

std::optional<Directory> find_directory(std::span<const std::byte> bytes) {
  for (std::size_t comment = 0; comment <= kLongestComment && comment + kEndBytes <= bytes.size(); ++comment) {
    const std::size_t end = bytes.size() - kEndBytes - comment;
    if (load<std::uint32_t>(bytes, end) == kEndMagic && load<std::uint16_t>(bytes, end + 20) == comment) {
      return read_directory(bytes, end);
    }
  }
  return std::nullopt;
}

}  // namespace

Bytes find_archive(const Bytes& file) {
  const std::optional<Directory> directory = find_directory(file.view());
  return directory ? file.slice(directory->start, file.size() - directory->start) : Bytes();
}

void append_archive(std::vector<std::byte>& file, const Bytes& archive) {
  const std::optional<Directory> directory = find_directory(archive.view());
  if (!directory) return;
  const std::size_t start = file.size();
  file.insert(file.end(), archive.view().begin(), archive.view().end());
  for (const std::size_t position : directory->offsets) {
    const auto moved =
        static_cast<std::uint32_t>(load<std::uint32_t>(archive.view(), position) - directory->stated_start + start);
    std::memcpy(&file[start + position], &moved, sizeof(moved));
  }
}

}  // namespace hone::flat
