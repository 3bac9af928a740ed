#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/platform/processor.h"

namespace hone {

/// Each thread first takes its own share of the tasks, which is the same each time so that rows stay with the core that
/// wrote them, and then what the others have left. So there is no barrier that every thread must reach: one that the
/// system has put aside while it waited holds up nobody.
///
/// Workers start when there are first tasks for them, and again in the child of a fork.
class ThreadPool {
 public:
  using Work = std::function<void(int task, int thread)>;

  /// While one lives, the workers do not fall asleep between runs. `pool` may be null.
  class Shift {
   public:
    explicit Shift(ThreadPool* pool);
    Shift(const Shift&) = delete;
    Shift& operator=(const Shift&) = delete;
    ~Shift();

   private:
    ThreadPool* pool_;
  };

  /// The caller of run() is thread 0.
  explicit ThreadPool(int threads) : shares_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Runs independent tasks, and then throws the first exception that one threw.
  void run(int tasks, const Work& work);

 private:
  /// The tasks that are left: the first in the low half, and the end in the high one.
  struct alignas(64) Share {
    std::atomic<std::uint64_t> tasks = 0;
  };

  /// What a fork leaves unusable: the threads are gone, and one of them may have held the lock.
  struct Crew {
    int forks;
    std::mutex mutex;
    std::condition_variable wake;
    std::atomic<int> sleepers = 0;
    std::vector<std::thread> workers;
  };

  Crew& crew();
  void wake_sleepers();
  void serve(Crew& own, int thread);
  void take_tasks(int thread);

  std::vector<Share> shares_;
  alignas(64) std::atomic<std::uint64_t> round_ = 0;
  const Work* work_ = nullptr;
  std::atomic<int> threads_ = 1;
  std::atomic<bool> is_on_shift_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> unfinished_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace hone
