#pragma once

#if !defined(_WIN32)
#include <pthread.h>
#endif

#include <atomic>

namespace hone {

/// Grows in the child of each fork since the first call. Of its parent's threads, a child has only the one that forked.
inline int fork_count() {
  static std::atomic<int> count = 0;
#if !defined(_WIN32)
  [[maybe_unused]] static const int status = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
#endif
  return count.load(std::memory_order_relaxed);
}

}  // namespace hone
