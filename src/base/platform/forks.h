#pragma once

#include <pthread.h>

#include <atomic>

namespace hone {

/// Grows in the child of each fork since the first call. Of its parent's threads, a child has only the one that forked.
inline int fork_count() {
  static std::atomic<int> count = 0;
  [[maybe_unused]] static const int status = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count.load(std::memory_order_relaxed);
}

}  // namespace hone
