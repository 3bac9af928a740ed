#include "tools/bench/measure.h"

#include <algorithm>
#include <map>

#include "backends/cpu/cpu_backend.h"
#include "base/platform/process.h"
#include "base/platform/stopwatch.h"
#include "quantize/samples.h"
#include "runtime/thread_pool.h"
#include "tools/given_inputs.h"
#include "tools/package/package.h"
#include "tools/runner.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

double time_run(Program& program) {
  const Stopwatch watch;
  program.run();
  return watch.elapsed();
}

std::vector<double> time_runs(Program& program, std::size_t runs) {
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
  while (wants_more()) times.push_back(time_run(program));
  return times;
}

std::vector<StepInfo> own_steps(Program& program) {
  std::vector<StepInfo> steps;
  program.profile([&](const StepInfo& step) {
    if (!step.is_called) steps.push_back(step);
  });
  return steps;
}

constexpr double kLeastShare = 0.05;

/// Each operator has its least share of a few runs, so that one interruption names none.
std::map<std::string, double> find_slow_operators(Program& program, std::size_t runs) {
  std::map<std::string, double> shares;
  for (std::size_t run = 0; run < std::min<std::size_t>(runs, 3) && (run == 0 || !shares.empty()); ++run) {
    std::map<std::string, double> times;
    double total = 0;
    program.profile([&](const StepInfo& step) {
      if (step.kernel == "reference") times[step.operators] += step.milliseconds;
      if (step.kernel != "call") total += step.milliseconds;
    });
    for (const auto& [name, time] : run == 0 ? times : shares)
      shares[name] = std::min(times[name] / total, run == 0 ? 1 : time);
    std::erase_if(shares, [](const auto& entry) { return !(entry.second > kLeastShare); });
  }
  return shares;
}

/// Steps run in order, so that each finds the caches as a whole run leaves them.
std::vector<StepProfile> profile_steps(Program& program, std::size_t runs, int threads) {
  const std::vector<StepInfo> steps = own_steps(program);
  std::vector<std::vector<double>> times(steps.size());
  for (std::size_t run = 0; run < runs; ++run) {
    const std::vector<StepInfo> timed = own_steps(program);
    require(timed.size() == steps.size(), "the model cannot be profiled: its steps change from run to run");
    for (std::size_t step = 0; step < steps.size(); ++step) times[step].push_back(timed[step].milliseconds);
  }

  std::map<DataType, double> peaks;
  std::vector<StepProfile> profile;
  double total = 0;
  for (const StepInfo& step : steps) {
    StepProfile row{.step = step, .median = summarize_times(times[profile.size()]).median};
    total += row.median;
    if (step.multiply_adds > 0 && (step.type == DataType::kFloat32 || is_8_bit(step.type))) {
      if (!peaks.contains(step.type)) peaks[step.type] = measure_cpu_peak(step.type);
      row.share_of_peak = static_cast<double>(step.multiply_adds) / (row.median / 1000) / (peaks[step.type] * threads);
    }
    profile.push_back(std::move(row));
  }
  for (StepProfile& row : profile) row.share_of_run = row.median / total;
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
                   .threads = request.engine.threads == 0 ? available_cores() : request.engine.threads,
                   .precision = request.engine.precision};
  if (result.backend == "cpu") result.instruction_set = cpu_instruction_set();

  const Stopwatch loading;
  const Module module = with_warnings(open_path(request.model, request.import));
  result.load = loading.elapsed();
  const bool is_random = request.inputs.empty() && !request.images.is_given();
  const Sample inputs = is_random ? Sample() : load_inputs(module, request.inputs, request.images);
  const Stopwatch compiling;
  Runner runner(module, shaped_for(inputs, request.engine));
  result.load += compiling.elapsed();

  if (is_random) runner.load_sample(random_samples(module.main()), 0);
  fill_inputs(runner, inputs);
  result.first_run = time_run(runner.program());
  result.run = summarize_times(time_runs(runner.program(), request.runs));
  result.arena_bytes = runner.program().arena_bytes();
  result.peak_memory_bytes = peak_memory_bytes();
  if (result.backend != "reference") result.slow_operators = find_slow_operators(runner.program(), result.run.runs);
  if (request.profile) result.profile = profile_steps(runner.program(), result.run.runs, result.threads);
  return result;
}

}  // namespace hone::tools
