#pragma once

#include <cstddef>
#include <span>

namespace hone {

class MappedFile {
 public:
  MappedFile() = default;
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  virtual ~MappedFile() = default;

  virtual std::span<const std::byte> bytes() const = 0;

  /// Fails if the file has been written to. Renaming, replacing or deleting it does no harm. Safe on any thread.
  virtual void check_unchanged() const = 0;
};

/// Bytes of a mapped file stop counting as this process's memory until they are read again.
void release_file_pages(std::span<const std::byte> bytes);

}  // namespace hone
