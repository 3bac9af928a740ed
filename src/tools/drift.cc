#include "tools/drift.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/samples/values.h"
#include "tools/runner.h"

namespace hone::tools {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::int64_t kMaxSamples = 32;

void copy_inputs(Runner& from, Runner& to) {
  for (std::size_t position = 0; position < from.input_count(); ++position) {
    const Tensor& source = from.input(position);
    const Tensor& target = to.input(position);
    if (source.type == target.type && source.quantization == target.quantization) {
      std::ranges::copy(from.input_data(position), to.input_data(position).begin());
    } else {
      store_real_values(real_values(source, from.input_data(position)), target, to.input_data(position));
    }
  }
}

}  // namespace

void Deviation::add(std::span<const double> expected, std::span<const double> actual) {
  require(expected.size() == actual.size(), "an output went from {} elements to {}", expected.size(), actual.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double value = expected[index];
    if (std::isfinite(value)) {
      largest_value_ = std::max(largest_value_, std::abs(value));
      signal_ += value * value;
    }
    if (value == actual[index] || (std::isnan(value) && std::isnan(actual[index]))) continue;
    const double difference = std::isnan(value - actual[index]) ? kInfinity : std::abs(value - actual[index]);
    largest_difference_ = std::max(largest_difference_, difference);
    noise_ += difference * difference;
  }
}

double Deviation::relative_error() const { return largest_difference_ == 0 ? 0 : largest_difference_ / largest_value_; }

double Deviation::sqnr() const { return noise_ == 0 ? kInfinity : 10 * std::log10(signal_ / noise_); }

Drift measure_drift(const Module& before, const Module& after, const SampleSource& samples,
                    const EngineOptions& options) {
  Runner expected(before, options);
  Runner actual(after, options);
  std::vector<Deviation> deviations(expected.output_count());
  Drift drift{.sqnr = kInfinity};
  for (; drift.samples < kMaxSamples && expected.load_sample(samples, drift.samples); ++drift.samples) {
    copy_inputs(expected, actual);
    expected.program().run();
    actual.program().run();
    for (std::size_t position = 0; position < deviations.size(); ++position) {
      deviations[position].add(real_values(expected.output(position), expected.output_data(position)),
                               real_values(actual.output(position), actual.output_data(position)));
    }
  }
  for (const Deviation& deviation : deviations) {
    drift.relative_error = std::max(drift.relative_error, deviation.relative_error());
    drift.sqnr = std::min(drift.sqnr, deviation.sqnr());
  }
  return drift;
}

}  // namespace hone::tools
