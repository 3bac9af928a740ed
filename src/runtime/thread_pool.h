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

/// Runs a fixed list of stages, each a number of independent tasks, again and again.
///
/// The workers are woken once a run. Each thread first takes its own share of a stage, which is the same in every stage
/// so that rows stay with the core that wrote them, and then whatever nobody has claimed. So there is no barrier that
/// every thread must reach: one that the system has put aside while it waited holds up nobody.
///
/// In the child of a fork, the first run starts new workers.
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

  /// The ticket after the last one under which a task was claimed.
  struct alignas(64) Claim {
    std::atomic<std::uint64_t> next_ticket = 0;
  };

  /// What a fork leaves unusable: the threads are gone, and one of them may have held the lock.
  struct Crew {
    int forks;
    std::mutex mutex;
    std::condition_variable wake;
    std::vector<std::thread> workers;
  };

  void start();
  void abandon_if_forked();
  void serve(int thread);
  /// Runs what it can claim of the stage that is under way, unless that ends by ticket `passed`, and moves `passed` to
  /// its end. False if there was no such stage.
  bool join_stage(int thread, std::uint64_t& passed);
  void run_if_unclaimed(std::size_t position, std::uint64_t ticket, int thread);
  void wake_sleepers();
  void stop();

  Work work_;
  std::vector<Task> tasks_;
  std::vector<std::uint64_t> stage_starts_;
  std::vector<Claim> claims_;
  int threads_ = 1;

  /// A ticket is a task's position in tasks_, plus a multiple of their number that grows with each run.
  alignas(64) std::atomic<std::uint64_t> done_tickets_ = 0;
  alignas(64) std::atomic<std::uint64_t> end_ticket_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> sleepers_ = 0;

  std::exception_ptr failure_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace hone
