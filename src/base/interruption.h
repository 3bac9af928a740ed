// Lets a host such as Python look at its signals during work that may never end.
#pragma once

#include <chrono>

namespace hone {

/// While one lives, poll_interruption() on its thread calls `check` a few times a second. What that throws ends the
/// work.
class InterruptionCheck {
 public:
  explicit InterruptionCheck(void (*check)());
  InterruptionCheck(const InterruptionCheck&) = delete;
  InterruptionCheck& operator=(const InterruptionCheck&) = delete;
  ~InterruptionCheck();

 private:
  friend void poll_interruption();

  void (*check_)();
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  InterruptionCheck* outer_;
};

void poll_interruption();

}  // namespace hone
