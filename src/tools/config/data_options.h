// The keys of [one-quantize] that say what the data is, and how the result is evaluated.
#pragma once

#include "tools/config/option.h"
#include "tools/stage.h"

namespace hone::tools {

inline void add_data_options(OptionList& options, Stage& stage) {
  using Value = const std::string&;
  const OptionList own = {
      {"input_data", [&](Value value) { stage.data.arguments = {value}; }},
      {"input_data_format", [&](Value value) { stage.data.format = parse_data_format(value); }},
      {"evaluate_result", [&](Value value) { stage.report.evaluate = parse_boolean(value); }},
      {"test_data", [&](Value value) { stage.report.test_data = value; }},
  };
  options.insert(options.end(), own.begin(), own.end());
  for (const MetricName& name : kMetricNames) {
    options.push_back({name.config_key, [&stage, metric = name.metric](Value value) {
                         if (parse_boolean(value)) stage.report.metrics.insert(metric);
                       }});
  }
}

}  // namespace hone::tools
