#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace hone::tools {

/// Of the finite values. All of them pass through include() before any passes through count().
struct Histogram {
  static constexpr int kBins = 64;

  double low = 0;
  double high = 0;
  /// In equal bins, and in any unit.
  std::vector<double> counts;

  void include(std::span<const double> values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }

  void count(std::span<const double> values) {
    counts.resize(kBins);
    const double scale = high > low ? kBins / (high - low) : 0;
    for (const double value : values) {
      const double place = (value - low) * scale;
      if (std::isfinite(place)) ++counts[static_cast<int>(std::clamp(place, 0.0, kBins - 1.0))];
    }
  }
};

}  // namespace hone::tools
