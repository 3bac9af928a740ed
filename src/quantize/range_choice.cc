#include "quantize/range_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/extract.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

constexpr double kSteps = 255;
/// Other inputs reach further than the samples do. On four trained models, 1.5 to 4 did equally well.
constexpr double kClippingWeight = 3;
/// A score this far below 0 is masked, and one this far below its row's largest has no weight, even in 16 bits.
constexpr float kMasked = -1000;
constexpr float kNoWeight = 20;
/// Sixteen bits have room for values larger than any sample's.
constexpr float kHeadroom = 2;

/// Interpolates between neighbours, as NumPy and ONE do.
float percentile(std::vector<float> values, double percent) {
  std::sort(values.begin(), values.end());
  const double position = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return static_cast<float>(std::lerp(double{values[below]}, double{values[above]}, position - std::floor(position)));
}

Range moved_toward(const std::optional<Range>& average, const std::vector<float>& lows, const std::vector<float>& highs,
                   float share) {
  const Range batch{std::ranges::min(lows), std::ranges::max(highs)};
  return average ? Range{std::lerp(average->low, batch.low, share), std::lerp(average->high, batch.high, share)}
                 : batch;
}

/// Shrinks each end of the range in turn, to where `error` is least.
Range minimize(Range whole, const std::function<double(Range)>& error) {
  constexpr int kTries = 48;
  constexpr double kShrink = 0.95;
  Range best = whole;
  double least = error(best);
  for (float Range::*const end : {&Range::low, &Range::high, &Range::low, &Range::high}) {
    for (int index = 0; index < kTries && whole.*end != 0; ++index) {
      Range candidate = best;
      candidate.*end = static_cast<float>(whole.*end * std::pow(kShrink, index));
      if (const double cost = error(candidate); cost < least) {
        least = cost;
        best = candidate;
      }
    }
  }
  return best;
}

std::vector<double> softmax_within(const std::vector<float>& row, Range range, double beta) {
  const double peak = std::clamp(std::ranges::max(row), range.low, range.high);
  std::vector<double> shares(row.size());
  std::ranges::transform(row, shares.begin(),
                         [&](float x) { return std::exp(beta * (std::clamp(x, range.low, range.high) - peak)); });
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

/// Judged by the shares that come out: scores far below their row's largest can be clipped for nothing.
Range range_for_softmax(const std::vector<std::vector<float>>& rows, Range whole, double beta) {
  std::vector<std::vector<double>> exact;
  double sensitivity = 0;
  for (const std::vector<float>& row : rows) {
    const std::vector<double>& shares = exact.emplace_back(softmax_within(row, whole, beta));
    const double squares = std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
    for (const double share : shares) sensitivity += beta * beta * share * share * (1 - 2 * share + squares);
  }
  const Range best = minimize(whole, [&](Range range) {
    double error = sensitivity * std::pow(range.width() / kSteps, 2) / 12;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::vector<double> clipped = softmax_within(rows[index], range, beta);
      for (std::size_t at = 0; at < clipped.size(); ++at) error += std::pow(clipped[at] - exact[index][at], 2);
    }
    return error;
  });
  // The rows are few, and a clipped score costs much more than a slightly wider step.
  constexpr float kMargin = 0.15F;
  const auto margin = static_cast<float>(kMargin * best.width());
  return {std::max(best.low - margin, whole.low), std::min(best.high + margin, whole.high)};
}

/// What the readers make of these values, if they are one elementwise function; else the values themselves.
std::vector<float> as_read(const Graph& graph, const Uses& uses, TensorId tensor, std::vector<float> values) {
  const std::vector<NodeId>& readers = uses.consumers(tensor);
  if (readers.empty() || readers.size() > 2) return values;
  const NodeView first(graph, readers[0]);
  if (first.input_count() != 1 || !has_trait(first, kElementwise) || first.output().type != DataType::kFloat32)
    return values;
  // x * f(x), as in a swish.
  const bool is_gate = readers.size() == 2 && graph.nodes[readers[1]].op == Op::MUL &&
                       uses.sole_consumer(first.output_id()) == readers[1];
  if (readers.size() == 2 && !is_gate) return values;
  Graph alone = extract(graph, std::span(readers).first(1)).graph;
  for (Tensor& form : alone.tensors) form = make_constant("", {to_size(std::ssize(values))}, values);
  const Bytes results = evaluate({alone, 0})[0];
  // A function that blows up, such as LOG, says nothing of what matters after it.
  if (!find_extremes(results.as<float>()) || has_trait(first, kHasPole)) return values;
  std::ranges::transform(values, results.as<float>(), values.begin(),
                         [&](float x, float y) { return is_gate ? x * y : y; });
  return values;
}

}  // namespace

void Histogram::add(std::span<const float> values, float largest) {
  if (limit_ == 0 && largest > 0) limit_ = std::exp2(std::floor(std::log2(std::max(double{largest}, 0x1p-100))) + 1);
  for (; limit_ > 0 && largest >= limit_; limit_ *= 2) {
    std::vector<double> merged(kBins);
    for (int bin = 0; bin < kBins; ++bin) merged[kBins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
  }
  if (limit_ == 0) {
    zeros_ += static_cast<double>(values.size());
    return;
  }
  // Neighbours often share a bin, and one table would make each wait for the last.
  constexpr std::size_t kTables = 4;
  constexpr std::size_t kChunk = 256;
  std::vector<std::uint32_t> tables(values.size() > kBins ? kTables * kBins : 0);
  const auto factor = static_cast<float>(kBins / 2.0 / limit_);
  std::array<std::int32_t, kChunk> bins{};
  double zeros = 0;
  for (std::size_t start = 0; start < values.size(); start += kChunk) {
    const std::size_t count = std::min(kChunk, values.size() - start);
    std::int32_t zeros_here = 0;
    for (std::size_t at = 0; at < count; ++at) {
      bins[at] = static_cast<std::int32_t>(std::min(values[start + at] * factor + kBins / 2.0F, kBins - 1.0F));
      zeros_here += values[start + at] == 0 ? 1 : 0;
    }
    zeros += zeros_here;
    for (std::size_t at = 0; at < count && tables.empty(); ++at) ++counts_[bins[at]];
    for (std::size_t at = 0; at < count && !tables.empty(); ++at) ++tables[bins[at] * kTables + at % kTables];
  }
  for (std::size_t at = 0; at < tables.size(); ++at) counts_[at / kTables] += tables[at];
  counts_[kBins / 2] -= zeros;
  zeros_ += zeros;
}

RangeRecorder::RangeRecorder(const Graph& graph, const Uses& uses, TensorId tensor, const QuantizeOptions& options)
    : graph_(graph), uses_(uses), tensor_(tensor), options_(options), moved_(tensor) {
  constexpr int kMostMoves = 8;
  const auto is_linear = [&](NodeId id) {
    const Operator* declared = id != kNoNode ? find_operator(graph.nodes[id]) : nullptr;
    return declared != nullptr && declared->linear;
  };
  borders_a_layer_ = is_linear(uses.producer(tensor)) || std::ranges::any_of(uses.consumers(tensor), is_linear);
  for (int moves = 0; moves < kMostMoves; ++moves) {
    const std::optional<NodeId> reader = uses.sole_consumer(moved_);
    if (!reader) break;
    feeds_softmax_ = graph.nodes[*reader].op == Op::SOFTMAX && graph.nodes[*reader].options.get(opt::beta) > 0;
    if (!has_trait(graph.nodes[*reader], kReshape | kReorders)) break;
    moved_ = graph.nodes[*reader].outputs[0];
  }
}

bool RangeRecorder::add(const Shape& shape, std::span<const float> values) {
  std::optional<Range> sample = find_extremes(values);
  std::vector<float> finite;
  if (!sample) {
    was_not_finite_ = true;
    finite.resize(values.size());
    std::ranges::transform(values, finite.begin(), nearest_finite);
    sample = find_extremes(values = finite);
  }
  ++runs_;
  add_extremes(*sample);
  histogram_.add(values, std::max(-sample->low, sample->high));
  if (feeds_softmax_ && moved_ == tensor_) add_rows(shape.empty() ? 1 : shape.back(), values);
  if (borders_a_layer_ && !shape.empty()) add_channel_peaks(shape.back(), values);
  return finite.empty();
}

void RangeRecorder::add_channel_peaks(std::size_t channels, std::span<const float> values) {
  for (std::vector<float>& half : channel_peaks_) half.resize(std::max(channels, half.size()));
  float* __restrict peaks = channel_peaks_[runs_ % 2].data();
  for (std::size_t start = 0; start < values.size(); start += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const float size = std::abs(values[start + channel]);
      peaks[channel] = size > peaks[channel] ? size : peaks[channel];
    }
  }
}

void RangeRecorder::add_extremes(Range sample) {
  extremes_.include(sample);
  if (options_.ranges != RangeMethod::kPercentile && options_.ranges != RangeMethod::kMovingAverage) return;
  lows_.push_back(sample.low);
  highs_.push_back(sample.high);
  if (options_.ranges == RangeMethod::kMovingAverage && std::ssize(lows_) >= options_.moving_average_batch)
    average_ =
        moved_toward(average_, std::exchange(lows_, {}), std::exchange(highs_, {}), options_.moving_average_constant);
}

void RangeRecorder::add_rows(std::size_t width, std::span<const float> values) {
  constexpr std::size_t kMostValues = 1 << 17;
  constexpr std::size_t kValuesOfARun = 1 << 10;
  // Odd, so as not to fall in step with the heads of an attention.
  const std::size_t stride = values.size() / std::max(kValuesOfARun, width) | 1U;
  for (std::size_t row = 0; row < values.size() / width; ++row) {
    const std::span<const float> scores = values.subspan(row * width, width);
    const float peak = std::ranges::max(scores);
    if (peak < kMasked) continue;
    least_peak_ = std::min(least_peak_, peak);
    if ((row + runs_) % stride != 0 || kept_values_ >= kMostValues) continue;
    rows_.emplace_back(scores.begin(), scores.end());
    kept_values_ += width;
  }
}

Range RangeRecorder::stated_range() const {
  Range range;
  if (options_.ranges == RangeMethod::kPercentile) {
    range.include({percentile(lows_, options_.min_percentile), percentile(highs_, options_.max_percentile)});
  } else if (options_.ranges == RangeMethod::kMovingAverage) {
    range.include(lows_.empty() ? average_.value_or(Range())
                                : moved_toward(average_, lows_, highs_, options_.moving_average_constant));
  } else {
    range = extremes_;
  }
  return range;
}

Range RangeRecorder::least_error_range() const {
  // Where the caller or a search sees the values, the largest are the ones that count.
  const auto seeks = [&](NodeId id) {
    return has_trait(graph_.nodes[id], kSeeksExtreme) || graph_.nodes[id].op == Op::CUSTOM;
  };
  if (uses_.producer(tensor_) == kNoNode || uses_.is_graph_output(moved_) ||
      std::ranges::any_of(uses_.consumers(moved_), seeks))
    return extremes_;

  std::vector<float> centres;
  std::vector<double> counts;
  for (int bin = 0; bin < Histogram::kBins; ++bin) {
    if (histogram_.centre(bin + 1) < extremes_.low || histogram_.centre(bin - 1) > extremes_.high) continue;
    centres.push_back(static_cast<float>(histogram_.centre(bin)));
    counts.push_back(histogram_.counts()[bin]);
  }
  if (centres.size() < 2 || !(centres.back() > centres.front())) return extremes_;
  const std::vector<float> results = as_read(graph_, uses_, moved_, centres);
  const double width = double{centres[1]} - centres[0];
  const auto bin_of = [&](float value) {
    return std::min<std::size_t>(std::ranges::lower_bound(centres, value) - centres.begin(), centres.size() - 1);
  };
  return minimize(extremes_, [&](Range range) {
    const std::size_t first = bin_of(range.low);
    const std::size_t last = bin_of(range.high);
    const double rounding = std::pow(range.width() / kSteps / width, 2) / 12;
    double error = 0;
    for (std::size_t bin = 0; bin < centres.size(); ++bin) {
      const std::size_t kept = std::clamp(bin, first, last);
      const double slope =
          double{results[std::max<std::size_t>(kept, 1)]} - results[std::max<std::size_t>(kept, 1) - 1];
      const double clipping = double{results[bin]} - results[kept];
      error += counts[bin] * (kClippingWeight * clipping * clipping + slope * slope * rounding);
    }
    return error;
  });
}

std::vector<float> RangeRecorder::shares() const {
  constexpr int kShown = 64;
  std::vector<double> bins(kShown);
  const auto add = [&](double value, double count) {
    bins[static_cast<int>(std::clamp((value - extremes_.low) / extremes_.width() * kShown, 0.0, kShown - 1.0))] +=
        count;
  };
  if (extremes_.width() == 0) return {};
  add(0, histogram_.zeros());
  for (int bin = 0; bin < Histogram::kBins; ++bin) add(histogram_.centre(bin), histogram_.counts()[bin]);
  const double total = std::accumulate(bins.begin(), bins.end(), 0.0);
  std::vector<float> result(kShown);
  std::ranges::transform(bins, result.begin(), [&](double count) { return static_cast<float>(count / total); });
  return result;
}

std::optional<Calibrated> RangeRecorder::result() const {
  if (runs_ == 0) return std::nullopt;
  const bool is_own = options_.ranges == RangeMethod::kLeastError;
  Calibrated result{extremes_,       is_own ? least_error_range() : stated_range(),
                    stated_range(),  shares(),
                    was_not_finite_, channel_peaks_};
  const auto roomy = [](float bound) { return std::abs(bound) < 1e30F ? kHeadroom * bound : bound; };
  if (is_own) result.for_16_bits = {roomy(extremes_.low), roomy(extremes_.high)};
  if (!feeds_softmax_) return result;

  const auto limit = [](Range& range, Range to) {
    range = {std::max(range.low, to.low), std::min(range.high, to.high)};
  };
  if (moved_ != tensor_) {
    if (const auto* scores = graph_.tensors[moved_].annotations.find<Calibrated>()) {
      limit(result.for_8_bits, scores->for_8_bits);
      limit(result.for_16_bits, scores->for_16_bits);
    }
  } else if (!rows_.empty() && (is_own || extremes_.low < kMasked)) {
    const float beta = graph_.nodes[uses_.consumers(tensor_)[0]].options.get(opt::beta);
    const Range counted{std::min(least_peak_ - kNoWeight / beta, 0.0F), HUGE_VALF};
    limit(result.for_8_bits, counted);
    limit(result.for_16_bits, counted);
    if (is_own) result.for_8_bits = range_for_softmax(rows_, result.for_8_bits, beta);
  }
  return result;
}

}  // namespace hone
