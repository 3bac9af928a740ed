#include "quantize/quantize.h"
#include "tools/config/stage_options.h"

namespace hone::tools {
namespace {

using Value = const std::string&;

DataType parse_edge_type(Value value) {
  return parse_choice<DataType>(
      value, {{"float32", DataType::kFloat32}, {"uint8", DataType::kUInt8}, {"int8", DataType::kInt8}});
}

}  // namespace

OptionList quantize_options(Stage& stage) {
  QuantizeOptions& settings = stage.quantization.emplace(one_quantize_defaults());
  const auto require_float = [](Value value) { parse_choice<bool>(value, {{"float32", true}}); };
  const OptionList own = {
      {"input_data", [&](Value value) { stage.data = {value}; }},
      {"input_data_format",
       [](Value value) {
         parse_choice<bool>(value, {{"npy", true}});
       }},
      {"input_dtype", require_float},
      {"input_model_dtype", require_float},
      {"quantized_dtype",
       [&](Value value) {
         settings.type = parse_choice<DataType>(value, {{"uint8", DataType::kUInt8}, {"int8", DataType::kInt8}});
       }},
      {"granularity",
       [&](Value value) {
         settings.granularity =
             parse_choice<Granularity>(value, {{"layer", Granularity::kLayer}, {"channel", Granularity::kChannel}});
       }},
      {"input_type", [&](Value value) { settings.input_type = parse_edge_type(value); }},
      {"output_type", [&](Value value) { settings.output_type = parse_edge_type(value); }},
      {"mode",
       [&](Value value) {
         settings.ranges = parse_choice<RangeMethod>(
             value, {{"percentile", RangeMethod::kPercentile}, {"min_max", RangeMethod::kMinMax}});
       }},
      {"min_percentile", [&](Value value) { settings.min_percentile = parse_percentile(value); }},
      {"max_percentile", [&](Value value) { settings.max_percentile = parse_percentile(value); }},
  };
  OptionList options = common_options(stage);
  options.insert(options.end(), own.begin(), own.end());
  add_unsupported_switches(options, {"ampq", "copy_quantparam", "evaluate_result", "fake_quantize", "force_quantparam",
                                     "generate_profile_data", "print_mae", "print_mape", "print_mpeir", "print_mse",
                                     "print_top1_match", "print_top5_match", "quantize_weights", "requantize",
                                     "save_intermediate", "save_min_max", "TF-style_maxpool"});
  add_unsupported_options(options, {"ampq_algorithm", "ampq_qerror_ratio", "bisection_type", "dst_tensor_name",
                                    "moving_avg_batch", "moving_avg_const", "quant_config", "scale", "src_tensor_name",
                                    "tensor_name", "test_data", "zero_point"});
  return options;
}

}  // namespace hone::tools
