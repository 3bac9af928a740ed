#include "backends/opencl/work_groups.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <sstream>
#include <vector>

#include "backends/opencl/disk_cache.h"
#include "base/arithmetic.h"
#include "base/check.h"
#include "base/platform/stopwatch.h"

namespace hone::opencl {
namespace {

/// On a CPU a group is a loop, whose shape decides what stays in the cache. They are few because PoCL compiles a kernel
/// again for each.
constexpr std::array<Range, 3> kCpuGroups = {{{1, 16, 1}, {4, 16, 1}, {64, 1, 1}}};
constexpr std::array<Range, 9> kGpuGroups = {
    {{8, 8, 1}, {4, 16, 1}, {16, 4, 1}, {1, 64, 1}, {64, 1, 1}, {4, 32, 1}, {16, 8, 1}, {32, 8, 1}, {256, 1, 1}}};

/// A launch of fewer items is over before a clock can tell its candidates apart.
constexpr std::size_t kLeastTunedItems = 128;
constexpr int kRounds = 5;
constexpr double kEnoughMilliseconds = 30;

std::size_t padded_items(const Range& items, const Range& group) {
  return round_up(items[0], group[0]) * round_up(items[1], group[1]);
}

/// Those that the kernel may have and that leave few items idle, the tightest first.
std::vector<Range> candidates(const Device& device, cl_kernel kernel, const Range& items) {
  const std::size_t limit = device.largest_group(kernel);
  std::vector<Range> groups;
  for (Range group : device.is_cpu ? std::span<const Range>(kCpuGroups) : kGpuGroups) {
    for (const int side : {0, 1}) group[side] = std::min(group[side], device.largest_sides[side]);
    while (group[0] * group[1] > std::max<std::size_t>(limit, 1)) group[group[1] > group[0] ? 1 : 0] /= 2;
    if (std::ranges::count(groups, group) == 0) groups.push_back(group);
  }
  std::ranges::stable_sort(groups, {}, [&](const Range& group) { return padded_items(items, group); });
  const std::size_t most = 3 * padded_items(items, groups.front());
  std::erase_if(groups, [&](const Range& group) { return padded_items(items, group) > most; });
  return groups;
}

Range fastest(cl_command_queue queue, cl_kernel kernel, const Range& items, const std::vector<Range>& groups) {
  const auto time = [&](const Range& group) {
    const Stopwatch watch;
    enqueue(queue, kernel, items, group);
    HONE_CL(clFinish, queue);
    return watch.elapsed();
  };
  // The first run may compile.
  for (const Range& group : groups) time(group);
  std::vector best(groups.size(), std::numeric_limits<double>::infinity());
  const Stopwatch total;
  for (int round = 0; round < kRounds && total.elapsed() < kEnoughMilliseconds; ++round) {
    for (std::size_t index = 0; index < groups.size(); ++index)
      best[index] = std::min(best[index], time(groups[index]));
  }
  return groups[std::ranges::min_element(best) - best.begin()];
}

}  // namespace

void enqueue(cl_command_queue queue, cl_kernel kernel, const Range& items, const Range& group) {
  const Range whole = {round_up(items[0], group[0]), round_up(items[1], group[1]), items[2]};
  HONE_CL(clEnqueueNDRangeKernel, queue, kernel, 3, nullptr, whole.data(), group.data(), 0, nullptr, nullptr);
}

Tuner::Tuner(const Device& device, cl_command_queue queue) : device_(device), queue_(queue), choices_(load()) {}

Range Tuner::choose(cl_kernel kernel, const std::string& program, const Range& items) {
  const std::vector<Range> groups = candidates(device_, kernel, items);
  if (groups.size() == 1 || items[0] * items[1] * items[2] < kLeastTunedItems) return groups.front();
  Range& choice = choices_[fmt::format("{}/{}/{}/{}", program, std::bit_width(items[0]), std::bit_width(items[1]),
                                       std::bit_width(items[2]))];
  if (choice[0] == 0) {
    choice = fastest(queue_, kernel, items, groups);
    has_news_ = true;
  }
  return std::ranges::count(groups, choice) > 0 ? choice : groups.front();
}

Tuner::Choices Tuner::load() const {
  Choices choices;
  std::istringstream lines(read_cached("groups", device_.identity).value_or(""));
  std::string launch;
  for (Range group = {1, 1, 1}; lines >> launch >> group[0] >> group[1];) choices[launch] = group;
  return choices;
}

void Tuner::save() const {
  if (!has_news_) return;
  // Another engine or process may have added some meanwhile.
  Choices all = load();
  all.insert(choices_.begin(), choices_.end());
  std::string text;
  for (const auto& [launch, group] : all) text += fmt::format("{} {} {}\n", launch, group[0], group[1]);
  write_cached("groups", device_.identity, text);
}

}  // namespace hone::opencl
