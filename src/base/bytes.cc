#include "base/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace hone {

void Bytes::release_pages() const {
  // The system maps this much around any byte that is read, so less would soon be back.
  constexpr std::size_t kLeastBytes = 64 << 10;
  if (!is_mapped_ || size() < kLeastBytes) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(data()) % static_cast<std::size_t>(::getpagesize());
  ::madvise(const_cast<std::byte*>(data() - lead), lead + size(), MADV_DONTNEED);
}

}  // namespace hone
