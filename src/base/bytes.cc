#include "base/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/mapped_file.h"

namespace hone {

Bytes::Bytes(const std::shared_ptr<const MappedFile>& file)
    : owner_(file), view_(file->bytes()), mapping_(file.get()) {}

void Bytes::check_unchanged() const {
  if (mapping_ != nullptr) mapping_->check_unchanged();
}

void Bytes::release_pages() const {
  // The system maps this much around any byte that is read, so less would soon be back.
  constexpr std::size_t kLeastBytes = 64 << 10;
  if (mapping_ == nullptr || size() < kLeastBytes) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(data()) % static_cast<std::size_t>(::getpagesize());
  ::madvise(const_cast<std::byte*>(data() - lead), lead + size(), MADV_DONTNEED);
}

}  // namespace hone
