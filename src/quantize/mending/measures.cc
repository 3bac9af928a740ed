#include "quantize/mending/measures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/check.h"

namespace hone {

double decibels(double noise_over_signal) { return 10 * std::log10(1 / noise_over_signal); }

double changes_of(const Measure& measure) {
  // Of BlazeFace's detections, about this share crossed the threshold.
  if (measure.kind == Measure::Kind::kDetections) return std::sqrt(measure.loss);
  return measure.kind == Measure::Kind::kValues || measure.kind == Measure::Kind::kWholeNumbers ? 0 : measure.loss;
}

std::string describe(const Measure& measure) {
  using enum Measure::Kind;
  if (measure.kind == kChoices)
    return fmt::format("{} chooses another class about {:.1f}% of the time", measure.subject, 100 * measure.loss);
  if (measure.kind == kIntegers)
    return fmt::format("{} differs in {:.1f}% of its values", measure.subject, 100 * measure.loss);
  if (measure.kind == kWholeNumbers && measure.loss > 0)
    return fmt::format("{} has its whole numbers off by {:.2g}", measure.subject, std::sqrt(measure.loss) / 100);
  if (measure.loss == 0) return measure.subject + " is exact";
  return fmt::format("{} keeps {:.1f} dB{}", measure.subject, decibels(measure.loss),
                     measure.kind == kDetections ? " after a sigmoid" : "");
}

std::pair<double, double> ratio_with_doubt(std::span<const LossTerms> samples) {
  LossTerms total;
  for (const LossTerms& sample : samples) total = {total.loss + sample.loss, total.whole + sample.whole};
  // What is always 0 has no scale to be judged by.
  if (!(total.whole > 0)) return {0, 0};
  const double ratio = total.loss / total.whole;
  double scatter = 0;
  for (const LossTerms& sample : samples) scatter += std::pow(sample.loss - ratio * sample.whole, 2);
  return {ratio, 2 * std::sqrt(scatter) / total.whole};
}

std::size_t class_count(const Shape& shape) {
  const auto last = std::find_if(shape.rbegin(), shape.rend(), [](std::int32_t size) { return size > 1; });
  return last == shape.rend() ? 1 : *last;
}

Lead lead_of(std::span<const float> expected, std::span<const float> actual) {
  const std::size_t first = std::ranges::max_element(expected) - expected.begin();
  std::size_t second = first == 0 ? 1 : 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (index != first && expected[index] > expected[second]) second = index;
  }
  const double margin = double{expected[first]} - expected[second];
  const std::size_t chosen = std::ranges::max_element(actual) - actual.begin();
  float rival = -HUGE_VALF;
  for (std::size_t index = 0; index < actual.size(); ++index)
    rival = index == first ? rival : std::max(rival, actual[index]);
  return {margin, std::abs(double{actual[first]} - rival - margin), expected[chosen] < expected[first]};
}

double expected_changes(std::vector<Lead> leads) {
  // A tie is no choice, and a masked rival cannot win.
  std::erase_if(leads, [](const Lead& lead) { return !(lead.margin > 0); });
  if (leads.empty()) return 0;
  std::ranges::sort(leads, {}, &Lead::margin);
  const auto rows = static_cast<double>(leads.size());
  const auto lost = static_cast<double>(std::ranges::count(leads, true, &Lead::is_lost));
  // The closest fifth shows how densely margins lie near 0, and how far errors move them there. Half of those errors go
  // the wrong way.
  const std::size_t closest = (leads.size() + 4) / 5;
  const double density = static_cast<double>(closest) / (rows + 1) / leads[closest - 1].margin;
  double error = 0;
  for (const Lead& lead : std::span(leads).first(closest))
    error += std::isfinite(lead.error) ? lead.error / static_cast<double>(closest) : 0;
  return std::clamp(density * error / 2, (lost - std::sqrt(lost)) / rows, 1.0);
}

bool has_a_winner(std::span<const float> row) {
  // Among a few values the largest cannot stand out much.
  constexpr std::size_t kFewClasses = 32;
  if (row.size() <= kFewClasses) return true;
  const auto [lowest, highest] = std::ranges::minmax(row);
  // Probabilities are scores, and what else has no sign is features after a ReLU, or coordinates.
  if (lowest >= 0 && highest > 1) return false;
  const double mean = std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size());
  // An embedding reaches as far below its mean as above.
  constexpr double kLeastSkew = 1.3;
  return !(highest - mean < kLeastSkew * (mean - lowest));
}

}  // namespace hone
