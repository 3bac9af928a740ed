// NumPy's .npz files: zip archives of .npy files, stored or deflated.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/samples/npy.h"

struct zip;

namespace hone {

class NpzFile {
 public:
  explicit NpzFile(const std::filesystem::path& path);

  static bool has_magic(const Bytes& file);

  /// The arrays' names, in the order of the file.
  const std::vector<std::string>& keys() const { return keys_; }

  /// It is unpacked as it is read, so reading backwards starts over. It keeps the archive open.
  NpyArray open(const std::string& key) const;

 private:
  std::shared_ptr<zip> archive_;
  std::vector<std::string> keys_;
};

}  // namespace hone
