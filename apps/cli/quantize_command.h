// The flags of `hone quantize`.
#pragma once

#include <memory>

#include "flags.h"
#include "tools/commands/quantize_settings.h"

namespace hone::tools {

template <class T>
void add_named(CLI::App& command, const std::string& flag, std::optional<T>& target, const std::vector<T>& values,
               const std::string& help) {
  std::map<std::string, std::optional<T>> choices;
  for (const T value : values) choices[setting_name(value)] = value;
  add_choice(command, flag, target, choices, help);
}

inline void add_scheme_flags(CLI::App& command, SchemeRequest& scheme, QuantizeOptions& options) {
  using enum DataType;
  add_named(command, "--type", scheme.type, activation_types(),
            "Of the activations; by default Hone chooses what keeps the answers");
  add_named(command, "--weights", options.weight_type, {kInt8, kUInt8, kInt16, kInt4, kFloat16},
            "Of the weights; int4 and float16 go with float32 activations, which need no data");
  add_named(command, "--granularity", scheme.granularity, {Granularity::kChannel, Granularity::kLayer},
            "What a weight scale covers; channel by default, and layer for uint8");
  add_named(command, "--input-type", options.input_type, activation_types(), "Of the inputs; --type by default");
  add_named(command, "--output-type", options.output_type, activation_types(), "Of the outputs; --type by default");
  add_options(command, precision_options(options));
}

inline void add_accuracy_flags(CLI::App& command, SchemeRequest& scheme, QuantizeOptions& options) {
  using enum RangeMethod;
  add_named(command, "--ranges", scheme.ranges, {kLeastError, kMinMax, kPercentile, kMovingAverage},
            "How the ranges of activations are chosen; least-error by default");
  const auto add_parameter = [&](const std::string& flag, auto& value, RangeMethod method, const std::string& help) {
    command.add_option(flag, value, help)->capture_default_str()->each([&scheme, flag, method](const std::string&) {
      scheme.range_parameters[flag] = method;
    });
  };
  add_parameter("--min-percentile", options.min_percentile, kPercentile, "Of the samples' smallest values");
  add_parameter("--max-percentile", options.max_percentile, kPercentile, "Of the samples' largest values");
  add_parameter("--moving-average-batch", options.moving_average_batch, kMovingAverage, "Samples in each step");
  add_parameter("--moving-average-constant", options.moving_average_constant, kMovingAverage, "The weight of a step");
  const auto add_off_switch = [&](const std::string& flag, bool& step, const std::string& help) {
    command.add_flag_callback(
        flag, [&step] { step = false; }, help);
  };
  add_off_switch("--no-equalize", options.equalize, "Do not rescale the channels between layers");
  add_off_switch("--no-bias-correction", options.correct_bias, "Leave the mean error of rounded weights uncorrected");
  add_off_switch("--no-compensation", options.compensate_rounding, "Round each weight to its nearest step");
}

inline void add_quantize(CLI::App& app) {
  const auto request = std::make_shared<StageRequest>();
  const auto scheme = std::make_shared<SchemeRequest>();
  QuantizeOptions& options = request->stage.quantization.emplace();
  CLI::App& command = add_command(app, "quantize", "Optimise a float model, and quantise it",
                                  "model.tflite model.int8.tflite --data samples.npy");
  add_data(command, request->stage.data,
           "Calibration data, a language model's file of text, or the word random for a file to time");
  add_scheme_flags(command, *scheme, options);
  add_path(command, "--quant-config", request->stage.quant_config, "The types of layers, in ONE's JSON form");
  add_accuracy_flags(command, *scheme, options);
  add_page(command, request->stage.report.page);
  add_stage_options(command, *request);
  command.callback([request, scheme, &options] {
    const std::filesystem::path& file = request->stage.quant_config;
    scheme->apply_to(options, file.empty() ? QuantConfig() : read_quant_config(file));
    run_stage(request->stage, request->engine, command_host());
  });
}

}  // namespace hone::tools
