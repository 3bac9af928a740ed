#include "tools/bench/report.h"

#include <algorithm>

#include "base/text.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

std::string format_profile(const std::vector<StepProfile>& profile) {
  std::size_t operators_width = std::string_view("operators").size();
  std::size_t kernel_width = std::string_view("kernel").size();
  for (const StepProfile& row : profile) {
    operators_width = std::max(operators_width, row.step.operators.size());
    kernel_width = std::max(kernel_width, row.step.kernel.size());
  }
  const auto line = [&](const std::vector<std::string>& cells) {
    return fmt::format("{:>4} {:>9} {:>7} {:>8} {:>13}  {:{}}  {:{}}  {}\n", cells[0], cells[1], cells[2], cells[3],
                       cells[4], cells[5], operators_width, cells[6], kernel_width, cells[7]);
  };
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };

  std::string text = line({"step", "ms", "of run", "of peak", "multiply-adds", "operators", "kernel", "output"});
  for (std::size_t index = 0; index < profile.size(); ++index) {
    const StepProfile& row = profile[index];
    text += line({std::to_string(index), fmt::format("{:.4f}", row.median), percent(row.share_of_run),
                  row.share_of_peak ? percent(*row.share_of_peak) : "-", std::to_string(row.step.multiply_adds),
                  printable(row.step.operators), row.step.kernel, to_string(row.step.output_shape)});
  }
  return text;
}

}  // namespace

std::string format_benchmark(const Benchmark& benchmark) {
  const Timing& run = benchmark.run;
  std::string text = fmt::format("model        {}\n", printable(benchmark.model));
  text += fmt::format("backend      {}{}, {}{}\n", benchmark.backend,
                      benchmark.instruction_set.empty() ? "" : " (" + benchmark.instruction_set + ")",
                      count_of(benchmark.threads, "thread"),
                      benchmark.precision == Precision::kFast ? ", fast precision" : "");
  text += fmt::format("load         {:.3f} ms\n", benchmark.load);
  text += fmt::format("first run    {:.3f} ms\n", benchmark.first_run);
  text += fmt::format("median       {:.3f} ms over {}\n", run.median, count_of(run.runs, "run"));
  text += fmt::format("spread       {:.3f} to {:.3f} ms (10th to 90th percentile); min {:.3f}, max {:.3f}\n", run.p10,
                      run.p90, run.min, run.max);
  text += fmt::format("peak memory  {} (arena {})\n", format_bytes(benchmark.peak_memory_bytes),
                      format_bytes(benchmark.arena_bytes));
  for (const auto& [name, share] : benchmark.slow_operators)
    text +=
        fmt::format("slow path    {} takes {:.0f}% of a run, on its reference kernel\n", printable(name), 100 * share);
  return benchmark.profile ? text + "\n" + format_profile(*benchmark.profile) : text;
}

}  // namespace hone::tools
