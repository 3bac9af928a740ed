#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <cmath>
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

ThreadPool::ThreadPool(int threads, const std::vector<int>& tasks_by_stage, Work work) : work_(std::move(work)) {
  int widest = 1;
  for (std::size_t stage = 0; stage < tasks_by_stage.size(); ++stage) {
    stage_starts_.push_back(tasks_.size());
    for (int index = 0; index < tasks_by_stage[stage]; ++index) tasks_.push_back({static_cast<int>(stage), index});
    widest = std::max(widest, tasks_by_stage[stage]);
  }
  stage_starts_.push_back(tasks_.size());
  threads_ = std::min(threads, widest);
  if (threads_ <= 1) return;
  claims_ = std::vector<Claim>(tasks_.size());
  start();
}

ThreadPool::~ThreadPool() {
  abandon_if_forked();
  if (crew_) stop();
}

void ThreadPool::start() {
  crew_ = std::make_unique<Crew>();
  crew_->forks = fork_count();
  done_tickets_ = end_ticket_.load();
  sleepers_ = 0;
  failed_ = stopping_ = false;
  try {
    for (int thread = 1; thread < threads_; ++thread) crew_->workers.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads_, error.what());
  }
}

void ThreadPool::stop() {
  stopping_ = true;
  wake_sleepers();
  for (std::thread& worker : crew_->workers) worker.join();
  crew_.reset();
}

void ThreadPool::abandon_if_forked() {
  // Even to destroy it would wait for the threads.
  if (crew_ && crew_->forks != fork_count()) std::ignore = crew_.release();
}

void ThreadPool::run(int first, int last) {
  if (threads_ <= 1) {
    for (std::uint64_t position = stage_starts_[first]; position < stage_starts_[last]; ++position) {
      work_(tasks_[position].stage, tasks_[position].index, 0);
    }
    return;
  }

  abandon_if_forked();
  if (!crew_) start();
  // The end moves last, and until then no ticket is below it.
  const std::uint64_t base = (end_ticket_ / tasks_.size() + 1) * tasks_.size();
  const std::uint64_t end = base + stage_starts_[last];
  done_tickets_ = base + stage_starts_[first];
  end_ticket_ = end;
  wake_sleepers();
  std::uint64_t passed = 0;
  for (int spins = 0; done_tickets_ != end;) {
    spins = join_stage(0, passed) ? 0 : std::min(spins + 1, kSpinsBeforeYield);
    if (spins > 0) relax(spins);
  }
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool ThreadPool::join_stage(int thread, std::uint64_t& passed) {
  const std::uint64_t end = end_ticket_;
  const std::uint64_t done = done_tickets_;
  if (done >= end || done < passed) return false;
  const std::size_t position = done % tasks_.size();
  const std::size_t start = stage_starts_[tasks_[position].stage];
  const std::size_t count = stage_starts_[tasks_[position].stage + 1] - start;
  const std::uint64_t first_ticket = done - tasks_[position].index;
  passed = first_ticket + count;
  // The caller is always there for a lone task, and its cache holds what the last lone task left.
  if (count == 1 && thread != 0) return true;
  const auto own = divide_up<std::size_t>(count * thread, threads_);
  const auto own_end = divide_up<std::size_t>(count * (thread + 1), threads_);
  for (std::size_t index = own; index < own_end; ++index) run_if_unclaimed(start + index, first_ticket + index, thread);
  // The others' shares from their ends, which they would come to last.
  for (std::size_t back = 1; back <= count - (own_end - own) && done_tickets_ < passed; ++back) {
    const std::size_t index = (own + count - back) % count;
    run_if_unclaimed(start + index, first_ticket + index, thread);
  }
  return true;
}

void ThreadPool::run_if_unclaimed(std::size_t position, std::uint64_t ticket, int thread) {
  std::uint64_t next = claims_[position].next_ticket;
  if (next > ticket || !claims_[position].next_ticket.compare_exchange_strong(next, ticket + 1)) return;
  try {
    if (!failed_) work_(tasks_[position].stage, tasks_[position].index, thread);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
  ++done_tickets_;
}

void ThreadPool::serve(int thread) {
  using Clock = std::chrono::steady_clock;
  const auto has_work = [this] { return done_tickets_ < end_ticket_; };
  Clock::time_point last_work = Clock::now();
  std::uint64_t passed = 0;
  for (int spins = 0; !stopping_;) {
    spins = join_stage(thread, passed) ? 0 : std::min(spins + 1, kSpinsBeforeYield);
    if (spins > 0) relax(spins);
    if (spins < kSpinsBeforeYield - 1) continue;
    if (spins < kSpinsBeforeYield || has_work()) {
      last_work = Clock::now();
    } else if (Clock::now() - last_work > kIdleBeforeSleep) {
      std::unique_lock lock(crew_->mutex);
      ++sleepers_;
      crew_->wake.wait(lock, [&] { return stopping_ || has_work(); });
      --sleepers_;
      spins = 0;
    }
  }
}

void ThreadPool::wake_sleepers() {
  if (sleepers_ == 0) return;
  const std::scoped_lock lock(crew_->mutex);
  crew_->wake.notify_all();
}

}  // namespace hone
