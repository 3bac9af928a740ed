#pragma once

#include <chrono>

namespace hone {

class Stopwatch {
 public:
  /// In milliseconds.
  double elapsed() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace hone
