// The file in which a WeightCache outlives its process.
//
// Little-endian words of 64 bits: "HONEPACK", the format's version, a digest of Hone's sources, the number of entries,
// and a digest of the list; then for each entry its key, offset, size and digest; then the entries, each on a cache
// line. Layouts change with the sources, so a file of any other release is stale.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>

#include "base/bytes.h"

namespace hone {

struct StoredWeights {
  std::span<const std::byte> bytes;
  std::uint64_t digest;

  static StoredWeights of(std::span<const std::byte> bytes);
  bool is_whole() const { return of(bytes).digest == digest; }
};

/// By a digest of their keys.
using WeightEntries = std::map<std::uint64_t, StoredWeights>;

/// None if the file is stale, or its list is damaged. The entries themselves are not read.
WeightEntries read_weight_file(std::span<const std::byte> file);

void write_weight_file(const std::filesystem::path& path, const WeightEntries& entries);

}  // namespace hone
