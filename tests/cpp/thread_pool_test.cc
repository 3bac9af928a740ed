#include "runtime/thread_pool.h"

#include <gmock/gmock.h>

#include "base/check.h"

namespace hone {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndHasDoneAllWhenItReturns) {
  ThreadPool pool(5);
  for (int run = 0; run < 6000; ++run) {
    if (run % 1500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Lets the workers fall asleep.
    const ThreadPool::Shift shift(run % 2 == 0 ? &pool : nullptr);
    std::vector<int> done(run % 11);
    pool.run(run % 11, [&](int task, int thread) { done[task] += thread < 5 ? 1 : 100; });
    ASSERT_THAT(done, testing::Each(1));
  }
}

TEST(ThreadPool, PassesOnAnErrorAndRunsAgain) {
  ThreadPool pool(3);
  const auto fails = [](int task, int /*thread*/) { require(task != 2, "task {} failed", task); };
  EXPECT_THAT([&] { pool.run(4, fails); }, testing::ThrowsMessage<Error>("task 2 failed"));
  std::atomic<int> done = 0;
  pool.run(4, [&](int /*task*/, int /*thread*/) { ++done; });
  EXPECT_EQ(done, 4);
}

}  // namespace
}  // namespace hone
