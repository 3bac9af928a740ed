#include "quantize/calibrate.h"

#include <algorithm>
#include <cmath>

#include "backends/backends.h"
#include "runtime/program.h"

namespace hone {
namespace {

/// Interpolates between neighbours, as NumPy and ONE do.
float percentile(std::vector<float> values, double percent) {
  std::sort(values.begin(), values.end());
  const double position = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return static_cast<float>(std::lerp(double{values[below]}, double{values[above]}, position - std::floor(position)));
}

class RangeRecorder {
 public:
  void add(Range sample, RangeMethod method) {
    if (method == RangeMethod::kMinMax) {
      extremes_.include(sample);
    } else {
      lows_.push_back(sample.low);
      highs_.push_back(sample.high);
    }
  }

  Range result(const QuantizeOptions& options) const {
    Range range = extremes_;
    if (!lows_.empty())
      range.include({percentile(lows_, options.min_percentile), percentile(highs_, options.max_percentile)});
    return range;
  }

 private:
  Range extremes_;
  std::vector<float> lows_;
  std::vector<float> highs_;
};

}  // namespace

std::vector<Range> calibrate(const Module& module, const std::vector<TensorId>& measured, const SampleSource& samples,
                             const QuantizeOptions& options) {
  const Graph& graph = module.main();
  Program program(Session::of(module, find_backend("cpu"), options.threads), {.kept = measured});
  std::vector<std::span<std::byte>> inputs(graph.inputs.size());
  for (std::size_t position = 0; position < inputs.size(); ++position)
    inputs[position] = program.input(position).bytes();

  std::vector<RangeRecorder> recorders(measured.size());
  std::int64_t number = 0;
  for (; samples(number, inputs); ++number) {
    program.run();
    for (std::size_t index = 0; index < measured.size(); ++index) {
      const std::optional<Range> extremes = find_extremes(program.find(measured[index])->as_constant().as<float>());
      if (!extremes) {
        in_module(module, [&] {
          fail("calibration sample {} gives NaN or infinity in {}", number, describe_tensor(graph, measured[index]));
        });
      }
      recorders[index].add(*extremes, options.ranges);
    }
  }
  require(number > 0, "there are no calibration samples");

  std::vector<Range> ranges(graph.tensors.size());
  for (std::size_t index = 0; index < measured.size(); ++index)
    ranges[measured[index]] = recorders[index].result(options);
  return ranges;
}

}  // namespace hone
