#pragma once

#include <array>
#include <string_view>

namespace hone::tools {

/// The figures of ONE's `evaluate_result`.
enum class Metric { kMae, kMape, kMpeir, kMse, kTop1Match, kTop5Match };

struct MetricName {
  Metric metric;
  std::string_view config_key;
  /// As ONE prints it.
  std::string_view title;
};

inline constexpr std::array<MetricName, 6> kMetricNames = {{
    {Metric::kMae, "print_mae", "MAE"},
    {Metric::kMape, "print_mape", "MAPE"},
    {Metric::kMpeir, "print_mpeir", "MPEIR"},
    {Metric::kMse, "print_mse", "MSE"},
    {Metric::kTop1Match, "print_top1_match", "Mean Top-1 match ratio"},
    {Metric::kTop5Match, "print_top5_match", "Mean Top-5 match ratio"},
}};

}  // namespace hone::tools
