// Zip archives, through libzip.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"

struct zip;

namespace hone::tools {

/// By name.
using Entries = std::map<std::string, Bytes>;

class ZipReader {
 public:
  explicit ZipReader(Bytes file);

  std::size_t size() const;
  /// Fails if the entry is a link.
  std::string name(std::size_t index) const;
  /// Fails once all that was read is far larger than the archive.
  Bytes read(std::size_t index);

 private:
  void check(bool succeeded) const;

  Bytes file_;
  std::shared_ptr<zip> archive_;
  std::size_t budget_;
};

/// Nothing is compressed: weights hardly shrink, and MediaPipe reads no other labels. Equal entries give equal bytes.
Bytes make_zip(const Entries& entries);

}  // namespace hone::tools
