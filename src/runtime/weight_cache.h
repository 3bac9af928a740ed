#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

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
};

}  // namespace hone
