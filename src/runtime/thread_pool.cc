#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/platform/forks.h"

namespace hone {
namespace {

/// Longer than the gap between back-to-back runs, and short enough not to show as load.
constexpr std::chrono::microseconds kIdleBeforeSleep{500};
/// A few microseconds of spinning, after which a waiting thread offers its core to one that has work.
constexpr int kSpinsBeforeYield = 128;

void relax(int spins) {
  if (spins >= kSpinsBeforeYield) {
    std::this_thread::yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace

ThreadPool::Shift::Shift(ThreadPool* pool) : pool_(pool) {
  if (pool_ == nullptr) return;
  pool_->is_on_shift_ = true;
  pool_->wake_sleepers();
}

ThreadPool::Shift::~Shift() {
  if (pool_ != nullptr) pool_->is_on_shift_ = false;
}

ThreadPool::~ThreadPool() {
  if (!crew_) return;
  stopping_ = true;
  wake_sleepers();
  for (std::thread& worker : crew_->workers) worker.join();
}

ThreadPool::Crew& ThreadPool::crew() {
  if (!crew_ || crew_->forks != fork_count()) {
    // Even to destroy it would wait for the threads.
    std::ignore = crew_.release();
    crew_ = std::make_unique<Crew>();
    crew_->forks = fork_count();
    threads_ = 1;
  }
  return *crew_;
}

void ThreadPool::wake_sleepers() {
  if (crew().sleepers == 0) return;
  const std::scoped_lock lock(crew_->mutex);
  crew_->wake.notify_all();
}

void ThreadPool::run(int tasks, const Work& work) {
  try {
    for (Crew& own = crew(); threads_ < std::min<int>(tasks, std::ssize(shares_)); ++threads_)
      own.workers.emplace_back(&ThreadPool::serve, this, std::ref(own), threads_.load());
  } catch (const std::system_error& error) {
    fail("cannot start {} threads: {}", shares_.size(), error.what());
  }
  work_ = &work;
  unfinished_.store(tasks, std::memory_order_relaxed);
  const auto start = [&, threads = threads_.load()](std::uint64_t thread) {
    return divide_up<std::uint64_t>(tasks * thread, threads);
  };
  for (int thread = 0; thread < threads_; ++thread)
    shares_[thread].tasks.store(start(thread) | start(thread + 1) << 32, std::memory_order_release);
  ++round_;
  wake_sleepers();
  take_tasks(0);
  for (int spins = 0; unfinished_ != 0; spins = std::min(spins + 1, kSpinsBeforeYield)) relax(spins);
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void ThreadPool::take_tasks(int thread) {
  const int threads = std::max(threads_.load(), thread + 1);
  for (int turn = 0; turn < threads && unfinished_ != 0; ++turn) {
    std::atomic<std::uint64_t>& share = shares_[(thread + turn) % threads].tasks;
    for (std::uint64_t left = share; static_cast<std::uint32_t>(left) < left >> 32;) {
      // The others' shares from their ends, which they would come to last.
      if (!share.compare_exchange_weak(left, turn == 0 ? left + 1 : left - (std::uint64_t{1} << 32))) continue;
      try {
        if (!failed_) (*work_)(static_cast<int>(turn == 0 ? left : (left >> 32) - 1), thread);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
      --unfinished_;
      left = share;
    }
  }
}

void ThreadPool::serve(Crew& own, int thread) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_work = Clock::now();
  std::uint64_t round = 0;
  const auto has_work = [&] { return round_ != round || is_on_shift_ || stopping_; };
  for (int spins = 0; !stopping_; spins = std::min(spins + 1, kSpinsBeforeYield)) {
    if (const std::uint64_t now = round_; std::exchange(round, now) != now) {
      take_tasks(thread);
      spins = 0;
    }
    relax(spins);
    if (spins < kSpinsBeforeYield - 1) continue;
    if (spins < kSpinsBeforeYield || has_work()) {
      last_work = Clock::now();
    } else if (Clock::now() - last_work > kIdleBeforeSleep) {
      std::unique_lock lock(own.mutex);
      ++own.sleepers;
      own.wake.wait(lock, has_work);
      --own.sleepers;
      spins = 0;
    }
  }
}

}  // namespace hone
