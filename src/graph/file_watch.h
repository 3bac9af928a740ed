#pragma once

#include <vector>

#include "graph/module.h"

namespace hone {

/// The mapped files in which a module's weights lie. What was computed from them counts only once check() has passed.
class FileWatch {
 public:
  FileWatch() = default;
  /// Checks them too.
  explicit FileWatch(const Module& module);

  /// Fails if one has been written to.
  void check() const {
    for (const Bytes& part : parts_) part.check_unchanged();
  }

 private:
  /// One of each file.
  std::vector<Bytes> parts_;
};

}  // namespace hone
