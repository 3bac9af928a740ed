#include "base/platform/cpu_quota.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "base/split_list.h"

namespace hone {
namespace {

/// Infinite if the group has none: version 2 then says "max", and version 1 says -1.
double quota_of_group(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  double least = HUGE_VAL;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, and version 2 names no controllers.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && std::ranges::count(split_list(controllers, ','), "cpu") == 0) continue;
    // Every group above counts too. In a container the top one may be its own, under a path that it cannot see.
    std::filesystem::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    least = std::min(least, quota_of_group(group));
    for (const std::string& name : split_list(path, '/')) least = std::min(least, quota_of_group(group /= name));
  }
  return std::isfinite(least) ? std::optional(least) : std::nullopt;
}

}  // namespace hone
