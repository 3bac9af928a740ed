#include "runtime/weight_cache.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/digest.h"
#include "base/platform/file.h"
#include "base/platform/pages.h"
#include "graph/module_digest.h"

namespace hone {

const std::shared_ptr<void>& WeightCache::share(const Key& key, const std::function<std::shared_ptr<void>()>& make) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<void>& entry = entries_[key];
  if (!entry) entry = make();
  return entry;
}

const std::byte* WeightCache::get(const Key& key, std::size_t size, const std::function<void(std::byte*)>& pack) {
  const auto make = [&] {
    const auto unowned = [](const std::byte* bytes) {
      return std::shared_ptr<void>(std::shared_ptr<void>(), const_cast<std::byte*>(bytes));
    };
    const std::uint64_t name =
        has_folder_ ? Digest().add(key.node.graph, key.node.node, key.family, key.layout, key.form, key.part).value()
                    : 0;
    const auto found = stored_.find(name);
    if (found != stored_.end() && found->second.bytes.size() == size && found->second.is_whole())
      return unowned(found->second.bytes.data());
    std::byte* bytes = allocate(size);
    pack(bytes);
    if (has_folder_) {
      stored_[name] = StoredWeights::of({bytes, size});
      has_news_ = true;
    }
    return unowned(bytes);
  };
  return static_cast<const std::byte*>(share(key, std::cref(make)).get());
}

void WeightCache::keep_in(const std::filesystem::path& folder, const Module& module) {
  const std::scoped_lock lock(mutex_);
  if (has_folder_) return;
  path_ = std::filesystem::absolute(folder) / fmt::format("{:016x}.honepack", digest_of(module));
  try {
    file_ = map_file(path_);
    stored_ = read_weight_file(file_.view());
  } catch (const Error&) {
    // It is written anew, which tells why if that fails too.
    file_ = {};
  }
  has_folder_ = true;
}

void WeightCache::sync(const Warn& warn) {
  if (!has_folder_) return;
  file_.check_unchanged();
  if (!has_news_.exchange(false)) return;
  try {
    const std::scoped_lock lock(mutex_);
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    write_weight_file(path_, stored_);
  } catch (const Error& error) {
    warn(fmt::format("the packed weights are not kept: {}", error.what()));
  }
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
