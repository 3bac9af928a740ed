#include "base/platform/pages.h"

#include <cstdint>
#include <new>

#include "base/check.h"

#if defined(_WIN32)
#include "base/platform/windows/system.h"
#else
#include <sys/mman.h>
#endif

namespace hone {

#if defined(__wasm__)
/// Its memory has no pages to map.
constexpr std::size_t kLeastMappedBytes = SIZE_MAX;
#else
/// A mapping costs a page at the least, and a process may have only so many.
constexpr std::size_t kLeastMappedBytes = 64 << 10;
#endif

std::shared_ptr<std::byte> allocate_pages(std::size_t size) {
  if (size < kLeastMappedBytes) {
    constexpr std::align_val_t kAlignment{kBufferAlignment};
    return {new (kAlignment) std::byte[size](), [](std::byte* start) { ::operator delete[](start, kAlignment); }};
  }
#if defined(_WIN32)
  // Its huge pages need a privilege.
  void* start = ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  require(start != nullptr, "out of memory: cannot allocate {} bytes", size);
  return {static_cast<std::byte*>(start), [](std::byte* pages) { ::VirtualFree(pages, 0, MEM_RELEASE); }};
#else
  const bool huge = size >= kHugePageBytes;
  const std::size_t mapped = size + (huge ? kHugePageBytes : 1);
  void* mapping = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "out of memory: cannot allocate {} bytes", size);
  void* start = mapping;
  if (huge) {
    std::size_t room = mapped;
    std::align(kHugePageBytes, size, start, room);
#if defined(__linux__)
    ::madvise(start, size, MADV_HUGEPAGE);
#endif
  }
  return {static_cast<std::byte*>(start), [mapping, mapped](std::byte*) { ::munmap(mapping, mapped); }};
#endif
}

}  // namespace hone
