#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hone {

inline constexpr int kMaxThreads = 256;

/// The cores that this process may run on.
int available_cores();

/// Runs a fixed list of stages, each a number of independent tasks, again and again.
///
/// The workers are woken once a run. Tasks are numbered through all stages and runs, and a thread claims the next
/// number only once the stage before it is done. So there is no barrier that every thread must reach: one that the
/// system has put aside while it waited holds up nobody.
class ThreadPool {
 public:
  using Work = std::function<void(int stage, int task, int thread)>;

  /// The caller of run() is thread 0, so `threads` - 1 workers are started.
  ThreadPool(int threads, const std::vector<int>& tasks_by_stage, Work work);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Runs the stages [first, last), and then throws the first exception that a task threw.
  void run(int first, int last);

 private:
  struct Task {
    int stage;
    int index;
  };

  void serve(int thread);
  /// False if no task is ready.
  bool run_next_task(int thread);
  void wake_sleepers();
  void stop();

  Work work_;
  std::vector<Task> tasks_;
  std::vector<std::uint64_t> stage_starts_;

  /// A ticket is a task's position in tasks_, plus a multiple of their number that grows with each run.
  alignas(64) std::atomic<std::uint64_t> next_ticket_ = 0;
  alignas(64) std::atomic<std::uint64_t> done_tickets_ = 0;
  alignas(64) std::atomic<std::uint64_t> end_ticket_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> sleepers_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

}  // namespace hone
