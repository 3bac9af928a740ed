#include <algorithm>
#include <array>

#include "quantize/edit_scales.h"
#include "quantize/quantize.h"
#include "tools/commands/own_options.h"
#include "tools/commands/quantize_settings.h"
#include "tools/one_compat/config/stage_options.h"

namespace hone::tools {
namespace {

using enum DataType;

struct Action {
  std::string_view name;
  std::string_view help;
};

/// Each does something else in the place of quantising weights and activations.
constexpr std::array<Action, 5> kActions = {{
    {"quantize_weights", "Narrow only the weights"},
    {"force_quantparam", "Give tensors of a quantised model a scale and a zero point"},
    {"copy_quantparam", "Give them those of other tensors"},
    {"requantize", "Turn an int8 model into uint8, or the reverse"},
    {"fake_quantize", "Make each integer operator a float one between DEQUANTIZE and QUANTIZE"},
}};

DataType parse_stored_type(Value value) {
  return parse_choice<DataType>(
      value, {{"uint8", kUInt8}, {"int8", kInt8}, {"int16", kInt16}, {"int4", kInt4}, {"float16", kFloat16}});
}

Option refused_when_on(std::string_view name, std::string_view reason, char letter = 0) {
  return switch_option(
      name, "", [reason] { fail("this is not supported by Hone: {}; set it to False or remove it", reason); }, letter);
}

bool is_on(const IniSection& section, std::string_view key) {
  return section.find(key) != nullptr && parse_boolean(section.find(key)->value);
}

Value value_for(const IniSection& section, std::string_view action, std::string_view key) {
  require(section.find(key) != nullptr, "{} needs the option '{}'", action, key);
  return section.find(key)->value;
}

void plan_forcing(Stage& stage, const IniSection& section) {
  const auto value = [&](std::string_view key) { return value_for(section, "force_quantparam", key); };
  const std::vector<float> scales = parse_numbers<float>(value("scale"));
  const std::vector<std::int64_t> zeros = parse_numbers<std::int64_t>(value("zero_point"));
  // A single name may hold commas.
  const std::vector names = scales.size() == 1 ? std::vector{value("tensor_name")} : parse_list(value("tensor_name"));
  require(names.size() == scales.size() && zeros.size() == scales.size(),
          "tensor_name, scale and zero_point have {}, {} and {} entries", names.size(), scales.size(), zeros.size());
  std::vector<ForcedScale> forced(names.size());
  for (std::size_t index = 0; index < names.size(); ++index)
    forced[index] = {names[index], scales[index], zeros[index]};
  stage.edit = [forced](Module& module) { return force_scales(module, forced); };
}

void plan_copying(Stage& stage, const IniSection& section) {
  const std::vector<std::string> sources = parse_list(value_for(section, "copy_quantparam", "src_tensor_name"));
  const std::vector<std::string> targets = parse_list(value_for(section, "copy_quantparam", "dst_tensor_name"));
  require(sources.size() == targets.size(), "src_tensor_name and dst_tensor_name have {} and {} entries",
          sources.size(), targets.size());
  stage.edit = [sources, targets](Module& module) { return copy_scales(module, sources, targets); };
}

void plan_requantizing(Stage& stage, DataType from, DataType to) {
  require(is_8_bit(from) && is_8_bit(to) && from != to,
          "requantize needs input_model_dtype and quantized_dtype to be int8 and uint8, either way round");
  stage.edit = [from, to](Module& module) { return requantize(module, from, to); };
}

void plan_quantizing(const Stage& stage, const IniSection& section, QuantizeOptions& settings) {
  const QuantConfig file = stage.quant_config.empty() ? QuantConfig() : read_quant_config(stage.quant_config);
  const bool only_weights = is_on(section, "quantize_weights");
  if (section.find("quantized_dtype") == nullptr) settings.type = file.type.value_or(only_weights ? kInt8 : kUInt8);
  if (section.find("granularity") == nullptr) {
    const bool is_by_channel = only_weights || settings.type == kInt16;
    settings.granularity = file.granularity.value_or(is_by_channel ? Granularity::kChannel : Granularity::kLayer);
  }
  if (only_weights) {
    settings.weight_type = std::exchange(settings.type, kFloat32);
  } else if (settings.type == kInt16 || (settings.type == kUInt8 && stage.output.extension() == ".circle")) {
    // ONE's int16 layers have int16 weights.
    settings.weight_type = kInt16;
  }
  check_options(settings);
}

std::string_view chosen_action(const IniSection& section) {
  std::string_view chosen;
  for (const auto& [action, help] : kActions) {
    if (!is_on(section, action)) continue;
    require(chosen.empty(), "{} and {} exclude each other", chosen, action);
    chosen = action;
  }
  const auto require_switch = [&](std::string_view action, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys)
      require(section.find(key) == nullptr || section.find(action) != nullptr, "{} needs {}=True", key, action);
  };
  require_switch("force_quantparam", {"tensor_name", "scale", "zero_point"});
  require_switch("copy_quantparam", {"src_tensor_name", "dst_tensor_name"});
  require_switch("ampq", {"ampq_algorithm", "ampq_qerror_ratio", "bisection_type"});
  return chosen;
}

DataType parse_model_type(Value value) {
  return parse_choice<DataType>(value, {{"float32", kFloat32}, {"uint8", kUInt8}, {"int8", kInt8}});
}

RangeMethod parse_mode(Value value) {
  using enum RangeMethod;
  return parse_choice<RangeMethod>(value, {{"percentile", kPercentile},
                                           {"moving_average", kMovingAverage},
                                           {"min_max", kMinMax},
                                           {"least_error", kLeastError}});
}

void set_edge_types(Value value, std::optional<DataType>& all, std::vector<DataType>& each) {
  each.clear();
  for (const std::string& name : parse_list(value)) {
    // ONE names the types of the edges that are not floats, and so stay as they are.
    const bool stays = name == "int32" || name == "int64" || name == "bool";
    each.push_back(stays ? kFloat32 : parse_activation_type(name));
  }
  // The quantiser learns from this whether any is an integer.
  all = std::ranges::min(each, {}, bit_width);
  if (each.size() == 1) each.clear();
}

OptionList scheme_options(Stage& stage, QuantizeOptions& settings) {
  return {
      {"input_model_dtype", "float32; for --requantize, int8 or uint8", parse_model_type},
      {"input_dtype", "", parse_model_type},
      {"quantized_dtype", "uint8 (default), int8 or int16",
       [&](Value value) { settings.type = parse_stored_type(value); }},
      {"granularity", "layer (default) or channel",
       [&](Value value) { settings.granularity = parse_granularity(value); }},
      {"input_type", "float32, uint8, int8 or int16, or one for each input; --quantized_dtype by default",
       [&](Value value) { set_edge_types(value, settings.input_type, stage.input_types); }},
      {"output_type", "Likewise",
       [&](Value value) { set_edge_types(value, settings.output_type, stage.output_types); }},
      {"quant_config", "A JSON file with the types of layers",
       [&](Value value) { read_quant_config(stage.quant_config = parse_path(value)); }},
      switch_option("TF-style_maxpool", "No effect: a max pool always has the scale of its input"),
  };
}

OptionList calibration_options(Stage& stage, QuantizeOptions& settings) {
  return {
      {"input_data", "Samples for calibration; seeded random data by default",
       [&](Value value) { stage.data.arguments = {parse_path(value)}; }, 'd'},
      {"input_data_format", "h5, list, dir, npy or npz; by default the file tells",
       [&](Value value) { stage.data.format = parse_data_format(value); }, 'f'},
      {"mode", "percentile (default), moving_average, min_max or least_error",
       [&](Value value) { settings.ranges = parse_mode(value); }},
      {"min_percentile", "Of the samples' smallest values; 1 by default",
       [&](Value value) { settings.min_percentile = parse_percentile(value); }},
      {"max_percentile", "Of their largest values; 99 by default",
       [&](Value value) { settings.max_percentile = parse_percentile(value); }},
      {"moving_avg_batch", "Samples in each step; 16 by default",
       [&](Value value) { settings.moving_average_batch = parse_finite<int>(value); }},
      {"moving_avg_const", "The weight of a step; 0.1 by default",
       [&](Value value) { settings.moving_average_constant = parse_finite<float>(value); }},
  };
}

OptionList evaluation_options(ReportRequest& report) {
  OptionList options = {
      switch_option("evaluate_result", "Compare the two models on test data, and print the figures below",
                    [&] { report.evaluate = true; }),
      {"test_data", "Samples for that", [&](Value value) { report.test_data = parse_path(value); }},
  };
  for (const MetricName& name : kMetricNames)
    options.push_back(switch_option(name.config_key, name.title, [&] { report.metrics.insert(name.metric); }));
  return options;
}

/// finish_quantize_stage() reads these from the section.
OptionList action_options() {
  OptionList options = {
      {"tensor_name", "For --force_quantparam; it and the next two may be repeated"},
      {"scale", "That tensor's scale", parse_numbers<float>},
      {"zero_point", "Its zero point", parse_numbers<std::int64_t>},
      {"src_tensor_name", "For --copy_quantparam; it and the next may be repeated"},
      {"dst_tensor_name", "The tensor that gets its scale"},
  };
  for (Option& option : options) option.form = Option::Form::kList;
  for (const auto& [name, help] : kActions) options.push_back(switch_option(name, help));
  return options;
}

OptionList refused_options() {
  return {
      refused_when_on("ampq", "its own search takes a figure in decibels, such as min_sqnr=30"),
      {"ampq_algorithm"},
      {"ampq_qerror_ratio"},
      {"bisection_type"},
      refused_when_on("save_intermediate", "there are no files between its steps"),
      refused_when_on("save_min_max", "ranges are shown by 'hone quantize --report', and not stored in the model"),
      refused_when_on("generate_profile_data", "'hone bench --profile' needs no data in the model", 'p'),
  };
}

}  // namespace

OptionList quantize_options(Stage& stage) {
  QuantizeOptions& settings = stage.quantization.emplace(one_quantize_defaults());
  stage.draws_without_data = true;
  OptionList options = file_options(stage);
  for (const OptionList& more :
       {scheme_options(stage, settings), precision_options(settings), calibration_options(stage, settings),
        evaluation_options(stage.report), action_options(), refused_options()})
    append(options, more);
  return options;
}

void finish_quantize_stage(Stage& stage, const IniSection& section, QuantizeOptions settings) {
  const std::string_view action = chosen_action(section);
  const IniEntry* stated =
      section.find(section.find("input_model_dtype") != nullptr ? "input_model_dtype" : "input_dtype");
  const DataType model_type = stated != nullptr ? parse_model_type(stated->value) : kFloat32;
  if (action.empty() || action == "quantize_weights") {
    require(model_type == kFloat32, "only requantize=True takes a model of {}", setting_name(model_type));
    plan_quantizing(stage, section, settings);
    stage.quantization = std::move(settings);
    return;
  }
  require(!is_on(section, "evaluate_result"), "evaluate_result needs a float model, and {} takes a quantised one",
          action);
  stage.quantization.reset();
  if (action == "force_quantparam") plan_forcing(stage, section);
  if (action == "copy_quantparam") plan_copying(stage, section);
  if (action == "requantize") plan_requantizing(stage, model_type, activation_type(settings));
  if (action == "fake_quantize") stage.edit = fake_quantize;
}

}  // namespace hone::tools
