#include "base/interruption.h"

#include <utility>

namespace hone {
namespace {

thread_local InterruptionCheck* innermost = nullptr;

}  // namespace

InterruptionCheck::InterruptionCheck(void (*check)()) : check_(check), outer_(std::exchange(innermost, this)) {}

InterruptionCheck::~InterruptionCheck() { innermost = outer_; }

void poll_interruption() {
  // A check may wait some milliseconds for Python's lock.
  constexpr std::chrono::milliseconds kInterval{200};
  if (innermost == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - innermost->last_ < kInterval) return;
  innermost->last_ = now;
  innermost->check_();
}

}  // namespace hone
