#include "tools/bench/measure.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "formats/model_file.h"
#include "quantize/samples.h"
#include "tools/runner.h"

namespace hone::tools {
namespace {

class Stopwatch {
 public:
  double elapsed() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

double time_run(Plan& plan) {
  const Stopwatch watch;
  plan.run();
  return watch.elapsed();
}

std::vector<double> time_runs(Plan& plan, std::size_t runs) {
  constexpr std::size_t kLeastRuns = 5;
  // The list of times must not show in the peak memory of a tiny model.
  constexpr std::size_t kMostRuns = 10'000;
  constexpr double kDuration = 1000;
  std::vector<double> times;
  const Stopwatch watch;
  const auto wants_more = [&] {
    if (runs > 0) return times.size() < runs;
    return times.size() < kLeastRuns || (times.size() < kMostRuns && watch.elapsed() < kDuration);
  };
  while (wants_more()) times.push_back(time_run(plan));
  return times;
}

/// getrusage() will not do: its figure includes the process that started this one.
std::size_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  fail("cannot read the peak memory from /proc/self/status");
}

/// Steps run in order, so that each finds the caches as a whole run leaves them.
std::vector<double> median_step_times(Plan& plan, std::size_t runs) {
  std::vector<std::vector<double>> times(plan.steps().size());
  for (std::size_t run = 0; run < runs; ++run) {
    for (std::size_t step = 0; step < times.size(); ++step) {
      const Stopwatch watch;
      plan.run_step(static_cast<int>(step));
      times[step].push_back(watch.elapsed());
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), [](const auto& step) { return summarize_times(step).median; });
  return medians;
}

std::vector<StepProfile> profile_steps(Plan& plan, std::size_t runs, int threads) {
  const std::vector<double> medians = median_step_times(plan, runs);
  double total = 0;
  for (const double median : medians) total += median;

  std::map<DataType, double> peaks;
  std::vector<StepProfile> profile;
  for (const StepInfo& step : plan.steps()) {
    StepProfile row{.step = step, .median = medians[profile.size()]};
    row.share_of_run = row.median / total;
    if (!step.outputs.empty()) {
      row.output_name = plan.graph().tensors[step.outputs[0]].name;
      row.output_shape = plan.graph().tensors[step.outputs[0]].shape;
    }
    if (step.multiply_adds > 0 && (step.type == DataType::kFloat32 || is_8_bit(step.type))) {
      if (!peaks.contains(step.type)) peaks[step.type] = measure_cpu_peak(step.type);
      row.share_of_peak = static_cast<double>(step.multiply_adds) / (row.median / 1000) / (peaks[step.type] * threads);
    }
    profile.push_back(std::move(row));
  }
  return profile;
}

}  // namespace

Timing summarize_times(std::vector<double> times) {
  std::ranges::sort(times);
  const auto quantile = [&](double fraction) {
    const double position = fraction * static_cast<double>(times.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const std::size_t above = std::min(below + 1, times.size() - 1);
    return times[below] + (times[above] - times[below]) * (position - static_cast<double>(below));
  };
  return {times.size(), times.front(), quantile(0.1), quantile(0.5), quantile(0.9), times.back()};
}

Benchmark benchmark(const BenchRequest& request) {
  Benchmark result{.model = request.model.string(),
                   .backend = request.engine.backend,
                   .threads = request.engine.threads == 0 ? available_cores() : request.engine.threads};
  if (result.backend == "cpu") result.instruction_set = cpu_instruction_set();

  const Stopwatch loading;
  const Module module = load_module(request.model);
  Runner runner(module, request.engine);
  result.load = loading.elapsed();

  runner.load_sample(random_samples(module.main()), 0);
  result.first_run = time_run(runner.plan());
  result.run = summarize_times(time_runs(runner.plan(), request.runs));
  result.arena_bytes = runner.plan().arena_bytes();
  result.peak_memory_bytes = peak_memory_bytes();
  if (request.profile) result.profile = profile_steps(runner.plan(), result.run.runs, result.threads);
  return result;
}

}  // namespace hone::tools
