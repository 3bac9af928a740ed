#include "base/platform/cpu_quota.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace hone {
namespace {

std::optional<double> quota_with(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root =
      std::filesystem::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<double> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOfAllGroupsAboveTheProcess) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pods/a:b/web\n"},
                        {"sys/fs/cgroup/pods/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/pods/a:b/cpu.max", "150000 100000\n"},
                        {"sys/fs/cgroup/pods/a:b/web/cpu.max", "max 100000\n"}}),
            1.5);
}

TEST(CpuQuota, ComesFromTheTopInAContainerOfVersion1) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(CpuQuota, IsAbsentWhereNoGroupHasOne) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "4:cpu:/\n0::/\n"},
                        {"sys/fs/cgroup/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace hone
