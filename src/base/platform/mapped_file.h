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

namespace hone {

class MappedFile {
 public:
  /// Takes the descriptor over, once it has succeeded.
  MappedFile(std::string path, int descriptor, const struct stat& status);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  /// Fails if the file has been written to. Renaming, replacing or deleting it does no harm. Safe on any thread.
  void check_unchanged() const;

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

/// Bytes of a mapped file stop counting as this process's memory until they are read again.
void release_file_pages(std::span<const std::byte> bytes);

}  // namespace hone
