#include "tools/report/quantization.h"

#include <algorithm>

#include "base/text.h"
#include "tools/text/console.h"

namespace hone::tools {

std::string QuantizationReport::describe_samples(std::int64_t count) const {
  return count_of(count, is_drawn ? "seeded random input" : "calibration sample");
}

std::vector<LayerAccuracy> QuantizationReport::worst_layers() const {
  constexpr std::size_t kMostLayers = 5;
  // Float rounding alone leaves a layer this far away.
  constexpr double kExact = 100;
  std::vector<LayerAccuracy> worst = layers.rows;
  std::erase_if(worst, [](const LayerAccuracy& layer) { return !(layer.output_sqnr < kExact); });
  std::ranges::stable_sort(worst, {}, &LayerAccuracy::output_sqnr);
  worst.resize(std::min(worst.size(), kMostLayers));
  return worst;
}

std::string format_accuracy(const QuantizationReport& report) {
  if (report.outputs.rows.empty()) return "  outputs    not measured: Hone cannot run the model\n";
  std::vector<Difference> differences;
  std::string rows;
  for (const OutputAccuracy& output : report.outputs.rows) {
    differences.push_back(output.difference);
    const std::string top1 =
        output.looks_like_scores ? fmt::format("{:.1f}%", 100 * output.metrics.mean(Metric::kTop1Match)) : "-";
    rows += output.difference.shapes_fit ? fmt::format("    {:>7.1f}  {:>10}  {}\n", output.difference.deviation.sqnr(),
                                                       top1, printable(output.name))
                                         : fmt::format("    {:>19}  {}\n", "differs in shape", printable(output.name));
  }
  std::string text = fmt::format("  outputs    {}, on {}\n    SQNR dB  same top-1\n{}", describe_movement(differences),
                                 report.describe_samples(report.outputs.samples), rows);
  const std::vector<LayerAccuracy> worst = report.worst_layers();
  if (worst.empty()) return text;
  text +=
      fmt::format("  worst layers, by what each alone costs the outputs, on {}\n    outputs dB  own dB  so far dB\n",
                  report.describe_samples(report.layers.samples));
  for (const LayerAccuracy& layer : worst) {
    text += fmt::format("    {:>10.1f}  {:>6.1f}  {:>9.1f}  {} ({})\n", layer.output_sqnr, layer.own_sqnr, layer.sqnr,
                        printable(layer.name), printable(layer.op));
  }
  return text;
}

std::string format_metrics(const Measured<OutputAccuracy>& outputs, const std::set<Metric>& metrics) {
  std::string text = fmt::format("  evaluated on {}\n", count_of(outputs.samples, "sample"));
  for (const MetricName& name : kMetricNames) {
    if (!metrics.empty() && !metrics.contains(name.metric)) continue;
    for (const OutputAccuracy& output : outputs.rows) {
      const std::string value =
          fmt::format("{:.6g}{}", output.metrics.mean(name.metric), name.metric == Metric::kMape ? "%" : "");
      text += fmt::format("    {} for {} is {}\n", name.title, printable(output.name),
                          output.difference.shapes_fit ? value : "unknown, since the shapes differ");
    }
  }
  return text;
}

}  // namespace hone::tools
