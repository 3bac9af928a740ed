#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/module.h"
#include "runtime/weight_file.h"

namespace hone {

/// Weights in the layouts that kernels read, and whatever else follows from a node's constants alone. Each is made once
/// for all engines and shapes of a module, and lives as long as the cache. Safe on any thread.
class WeightCache {
 public:
  struct Key {
    Origin node;
    /// Of the backend's kernels.
    std::string_view family;
    std::string layout;
    /// Tell apart the forms of one layout, and the layers that are made of one node.
    std::int64_t form = 0;
    std::int64_t part = 0;

    bool operator==(const Key&) const = default;
  };

  /// The first call has `make` give the entry.
  const std::shared_ptr<void>& share(const Key& key, const std::function<std::shared_ptr<void>()>& make);

  /// The first call has `pack` fill `size` zeroed, aligned bytes.
  const std::byte* get(const Key& key, std::size_t size, const std::function<void(std::byte*)>& pack);

  using Warn = std::function<void(const std::string&)>;

  /// From now on get() first looks into the module's file in that folder, and sync() writes to it. Only the first
  /// folder counts.
  void keep_in(const std::filesystem::path& folder, const Module& module);

  /// Stores what has been packed since the last call, if there is a folder; a failure is only a warning. Fails if the
  /// file whose weights are in use has been written to.
  void sync(const Warn& warn);

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return ((key.node.graph * std::size_t{8191} + key.node.node) * 31 + key.part) * 31 + key.layout.size();
    }
  };

  std::byte* allocate(std::size_t size);

  std::recursive_mutex mutex_;
  std::unordered_map<Key, std::shared_ptr<void>, Hash> entries_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
  std::byte* free_ = nullptr;
  std::size_t free_bytes_ = 0;
  std::size_t used_bytes_ = 0;

  /// These two do not change once `has_folder_` is set.
  std::filesystem::path path_;
  Bytes file_;
  WeightEntries stored_;
  std::atomic<bool> has_folder_ = false;
  std::atomic<bool> has_news_ = false;
};

}  // namespace hone
