// TensorFlow's tensor bundle, in which a SavedModel keeps its variables: PREFIX.index, a sorted table in LevelDB's
// format from names to places, and PREFIX.data-00000-of-00001 and so on. Errors start with the file's path.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "graph/graph.h"

namespace hone::tensorflow {

class Checkpoint {
 public:
  /// Opens nothing yet: a model need not have variables.
  explicit Checkpoint(std::filesystem::path prefix) : prefix_(std::move(prefix)) {}

  /// The whole tensor, even if it is stored in slices. Its checksum is verified.
  Tensor read(std::string_view key);

  /// Says that what has been read will not be for a long time.
  void release_pages() const;

 private:
  struct Entry;

  void open();
  Entry find(const std::string& key) const;
  Tensor read_stored(const Entry& entry);
  Tensor join_slices(const std::string& key, const Entry& entry);

  std::filesystem::path prefix_;
  Bytes index_;
  std::map<std::string, std::string_view> entries_;
  std::int64_t shard_count_ = 0;
  std::map<std::int64_t, Bytes> shards_;
};

}  // namespace hone::tensorflow
