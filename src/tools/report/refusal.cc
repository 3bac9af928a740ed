#include "tools/report/refusal.h"

#include <algorithm>

#include "base/text.h"
#include "quantize/mending/mend.h"
#include "tools/commands/quantize_settings.h"

namespace hone::tools {

void refuse_if_ruined(const Assessment& assessment, const QuantizationReport& report, const Module& original,
                      const Quantized& result, const ModuleSamples& data) {
  // The error is then half as large as the answer.
  constexpr double kRuined = 6;
  const auto worst = std::ranges::max_element(assessment.measures, {}, &Measure::loss);
  if (worst == assessment.measures.end() || decibels(worst->loss) >= kRuined) return;
  std::string text = fmt::format("{}: this scheme ruins the model: {} on the data, under the least of {:g}",
                                 report.input, describe(*worst), kRuined);
  std::vector<std::string> layers;
  for (const LayerAccuracy& layer : report.worst_layers())
    layers.push_back(fmt::format("{} ({})", quote(layer.name), layer.op));
  if (!layers.empty()) text += "\n  The layers most to blame: " + join(layers, ", ");
  text += fmt::format(
      "\n  Without --type, --weights and the other flags for types, Hone chooses a scheme that keeps {:g} dB",
      kPromisedDecibels);
  if (!result.options.min_sqnr)
    text += fmt::format("\n  --min-sqnr {:g} raises layers of this scheme, but not its inputs and outputs",
                        kPromisedDecibels);
  for (const auto& [type, least] : find_working_types(original, result, data))
    text += fmt::format("\n  --type {} keeps {:.1f} dB", setting_name(type), least);
  fail("{}\n  Nothing was written. --no-check, of 'hone quantize' and 'hone build', writes the model all the same",
       text);
}

}  // namespace hone::tools
