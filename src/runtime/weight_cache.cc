#include "runtime/weight_cache.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/platform/pages.h"

namespace hone {

const std::shared_ptr<void>& WeightCache::share(const Key& key, const std::function<std::shared_ptr<void>()>& make) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<void>& entry = entries_[key];
  if (!entry) entry = make();
  return entry;
}

const std::byte* WeightCache::get(const Key& key, std::size_t size, const std::function<void(std::byte*)>& pack) {
  const auto make = [&] {
    std::byte* bytes = allocate(size);
    pack(bytes);
    return std::shared_ptr<void>(std::shared_ptr<void>(), bytes);
  };
  return static_cast<const std::byte*>(share(key, std::cref(make)).get());
}

/// Layers lie one after another, in the order in which they run. A small model stays on small pages; past that,
/// blocks are few and large, since their untouched ends cost no memory but the last huge page of each does.
std::byte* WeightCache::allocate(std::size_t size) {
  constexpr std::size_t kLeastLargeBlock = 64 << 20;
  size = round_up(std::max<std::size_t>(size, 1), kBufferAlignment);
  if (size > free_bytes_) {
    const bool small = used_bytes_ + size <= kHugePageBytes / 2;
    const std::size_t block =
        small ? kHugePageBytes / 2 : round_up(size + std::max(used_bytes_, kLeastLargeBlock), kHugePageBytes);
    free_ = blocks_.emplace_back(allocate_pages(block)).get();
    free_bytes_ = block;
  }
  std::byte* bytes = free_;
  free_ += size;
  free_bytes_ -= size;
  used_bytes_ += size;
  return bytes;
}

}  // namespace hone
