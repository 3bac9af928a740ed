// A mapping follows its file: a write changes it, and a read past a new end raises SIGBUS. Here such a read gives
// zeros, and whoever has used the bytes asks afterwards whether they were still the file's.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/platform/mapped_file.h"

namespace hone {

class GuardedMapping final : public MappedFile {
 public:
  /// Takes the descriptor over, once it has succeeded.
  GuardedMapping(std::string path, int descriptor, const struct stat& status);
  ~GuardedMapping() override;

  std::span<const std::byte> bytes() const override { return bytes_; }
  void check_unchanged() const override;

  struct Guard;

 private:
  bool has_changed() const;
  std::vector<std::uint64_t> read_spots() const;

  std::string path_;
  int descriptor_;
  struct stat status_;
  /// A few words from all over the file, for a copy that has kept the size and the time of writing.
  std::vector<std::uint64_t> spots_;
  mutable std::atomic<std::int64_t> spots_checked_for_;
  std::span<const std::byte> bytes_;
  Guard* guard_ = nullptr;
};

}  // namespace hone
