#include "runtime/thread_pool.h"

#include <gmock/gmock.h>

#include "base/check.h"

namespace hone {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndOnlyAfterTheStageBefore) {
  const std::vector<int> tasks = {3, 0, 1, 9, 2, 0};
  std::vector<std::atomic<int>> done(tasks.size());
  std::atomic<int> early = 0;
  int run = 0;
  ThreadPool pool(5, tasks, [&](int stage, int /*task*/, int /*thread*/) {
    for (int before = 0; before < stage; ++before) early += done[before] == (run + 1) * tasks[before] ? 0 : 1;
    ++done[stage];
  });
  for (; run < 2000; ++run) {
    if (run % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Lets the workers fall asleep.
    const int cut = run % 6;
    pool.run(0, cut);
    pool.run(cut, 6);
  }
  EXPECT_EQ(early, 0);
  for (std::size_t stage = 0; stage < tasks.size(); ++stage) EXPECT_EQ(done[stage], run * tasks[stage]);
}

TEST(ThreadPool, PassesOnAnErrorAndRunsAgain) {
  bool failing = true;
  std::atomic<int> last_stage_tasks = 0;
  ThreadPool pool(3, {4, 4}, [&](int stage, int task, int /*thread*/) {
    require(!failing || task != 2, "task {} failed", task);
    last_stage_tasks += stage;
  });
  EXPECT_THAT([&] { pool.run(0, 2); }, testing::ThrowsMessage<Error>("task 2 failed"));
  EXPECT_EQ(last_stage_tasks, 0);
  failing = false;
  pool.run(0, 2);
  EXPECT_EQ(last_stage_tasks, 4);
}

}  // namespace
}  // namespace hone
