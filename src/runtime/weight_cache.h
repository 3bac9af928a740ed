#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace hone {

/// Weights in the layouts that kernels read, packed once for all plans of one module. Safe on any thread.
class WeightCache {
 public:
  /// The bytes stored under `key`, which must name the node and the layout. The first call has `pack` fill
  /// `size` zeroed, aligned bytes. They live as long as the cache.
  const std::byte* get(const std::string& key, std::size_t size, const std::function<void(std::byte*)>& pack);

  /// The same for weights that lie elsewhere, such as on a device. `make` must not call this cache.
  std::shared_ptr<void> share(const std::string& key, const std::function<std::shared_ptr<void>()>& make);

 private:
  std::byte* allocate(std::size_t size);

  std::mutex mutex_;
  std::map<std::string, const std::byte*> packed_;
  std::map<std::string, std::shared_ptr<void>> shared_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
  std::byte* free_ = nullptr;
  std::size_t free_bytes_ = 0;
  std::size_t used_bytes_ = 0;
};

}  // namespace hone
