#include "runtime/weight_file.h"

#include <array>
#include <cstring>
#include <vector>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "base/platform/file.h"
#include "base/platform/pages.h"

namespace hone {
namespace {

constexpr std::uint64_t kMagic = 0x4B434150454E4F48;
constexpr std::uint64_t kFormatVersion = 1;
constexpr std::uint64_t kSources =
#include "source_digest.inc"
    ;

using Header = std::array<std::uint64_t, 5>;
using ListedEntry = std::array<std::uint64_t, 4>;

Header header_for(std::span<const std::byte> list) {
  return {kMagic, kFormatVersion, kSources, list.size() / sizeof(ListedEntry), Digest().add(list).value()};
}

template <class Words>
Words words_at(std::span<const std::byte> bytes) {
  Words words;
  std::memcpy(words.data(), bytes.data(), sizeof(words));
  return words;
}

}  // namespace

StoredWeights StoredWeights::of(std::span<const std::byte> bytes) { return {bytes, Digest().add(bytes).value()}; }

WeightEntries read_weight_file(std::span<const std::byte> file) {
  if (file.size() < sizeof(Header)) return {};
  const auto header = words_at<Header>(file);
  if (header[3] > (file.size() - sizeof(Header)) / sizeof(ListedEntry)) return {};
  auto list = file.subspan(sizeof(Header), static_cast<std::size_t>(header[3]) * sizeof(ListedEntry));
  if (header != header_for(list)) return {};
  WeightEntries entries;
  for (; !list.empty(); list = list.subspan(sizeof(ListedEntry))) {
    const auto [key, offset, size, digest] = words_at<ListedEntry>(list);
    if (offset > file.size() || size > file.size() - offset) continue;
    const auto bytes = file.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % kBufferAlignment == 0) entries[key] = {bytes, digest};
  }
  return entries;
}

void write_weight_file(const std::filesystem::path& path, const WeightEntries& entries) {
  static constexpr std::array<std::byte, kBufferAlignment> kZeros{};
  std::vector<ListedEntry> list;
  // The header and the list come first.
  std::vector<std::span<const std::byte>> parts(2);
  std::size_t end = sizeof(Header) + entries.size() * sizeof(ListedEntry);
  for (const auto& [key, entry] : entries) {
    const std::size_t start = round_up(end, kBufferAlignment);
    parts.push_back(std::span(kZeros).first(start - end));
    parts.push_back(entry.bytes);
    list.push_back({key, start, entry.bytes.size(), entry.digest});
    end = start + entry.bytes.size();
  }
  // A kernel may load a whole vector at the end of the last entry.
  parts.emplace_back(kZeros);
  parts[1] = std::as_bytes(std::span(list));
  const Header header = header_for(parts[1]);
  parts[0] = std::as_bytes(std::span(header));
  write_file_parts(path, parts);
}

}  // namespace hone
