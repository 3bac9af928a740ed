#include "base/bytes.h"

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/platform/mapped_file.h"

namespace hone {

Bytes::Bytes(const std::shared_ptr<const MappedFile>& file)
    : owner_(file), view_(file->bytes()), mapping_(file.get()) {}

struct Bytes::Later {
  Bytes stored;
  Order order{};
  std::function<Bytes()> make;
  std::mutex mutex;
  std::atomic<bool> is_made = false;
  Bytes made;
};

Bytes Bytes::later(const Bytes& stored, Order order, std::function<Bytes()> make) {
  const auto later = std::make_shared<Later>();
  later->stored = stored;
  later->order = order;
  later->make = std::move(make);
  Bytes result = stored;
  result.owner_ = later;
  result.later_ = later.get();
  return result;
}

Bytes Bytes::aligned(std::size_t alignment) const {
  if (later_ != nullptr || reinterpret_cast<std::uintptr_t>(view_.data()) % alignment == 0) return *this;
  const auto copy = [stored = *this] {
    Bytes result = copy_of(stored.view());
    stored.release_pages();
    return result;
  };
  return mapping_ != nullptr && size() >= kLeastWaiting ? later(*this, {}, copy) : copy();
}

std::pair<Bytes, Bytes::Order> Bytes::as_stored() const {
  return later_ != nullptr ? std::pair(later_->stored, later_->order) : std::pair(*this, Order{});
}

Bytes Bytes::for_a_moment() const { return later_ == nullptr || later_->is_made ? *this : later_->make(); }

std::span<const std::byte> Bytes::make_view() const {
  if (!later_->is_made) {
    const std::scoped_lock lock(later_->mutex);
    if (!later_->is_made) later_->made = later_->make();
    later_->is_made = true;
  }
  return later_->made.view_;
}

void Bytes::check_unchanged() const {
  if (mapping_ != nullptr) mapping_->check_unchanged();
}

void Bytes::release_pages() const {
  if (mapping_ != nullptr) release_file_pages(view_);
}

}  // namespace hone
