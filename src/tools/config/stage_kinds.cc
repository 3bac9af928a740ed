#include "tools/config/stage_kinds.h"

#include <array>

#include "quantize/quantize.h"

namespace hone::tools {
namespace {

using Value = const std::string&;

OptionList common_options(Stage& stage) {
  return {
      {"input_path", [&](Value value) { stage.input = value; }},
      {"output_path", [&](Value value) { stage.output = value; }},
      // Hone always says all that it has to say.
      {"verbose", [](Value value) { parse_boolean(value); }},
  };
}

OptionList optimize_options(Stage& stage) {
  OptionList options = common_options(stage);
  for (const OneOption& option : one_options()) {
    options.push_back({option.name, [&stage, passes = option.passes](Value value) {
                         if (parse_boolean(value))
                           stage.passes.insert(stage.passes.end(), passes.begin(), passes.end());
                       }});
  }
  // clang-format off
  add_unsupported_switches(options, {
      "O1", "canonicalize", "common_subexpression_elimination", "convert_nchw_to_nhwc", "decompose_hardswish",
      "decompose_softmax", "expand_broadcast_const", "fold_add_v2", "fold_cast", "fold_densify", "fold_gather",
      "fold_sparse_to_dense", "forward_reshape_to_unaryop", "forward_transpose_op", "fuse_add_to_fullyconnected_bias",
      "fuse_bcq", "fuse_gelu", "fuse_horizontal_fc_layers", "fuse_instnorm", "fuse_mean_with_mean",
      "fuse_mul_to_fullyconnected_weights", "fuse_mul_with_div", "fuse_preactivation_batchnorm", "fuse_prelu",
      "fuse_rmsnorm", "fuse_rope", "fuse_rsqrt", "fuse_slice_with_tconv", "fuse_transpose_with_mean",
      "generate_profile_data", "make_batchnorm_gamma_positive", "nchw_to_nhwc_input_shape", "nchw_to_nhwc_output_shape",
      "remove_duplicate_const", "remove_fakequant", "remove_gather_guard", "remove_qdq_for_mpo", "remove_quantdequant",
      "remove_redundant_quantize", "remove_unnecessary_add", "remove_unnecessary_cast", "remove_unnecessary_slice",
      "remove_unnecessary_split", "remove_unnecessary_transpose", "replace_cw_mul_add_with_depthwise_conv",
      "replace_non_const_fc_with_batch_matmul", "replace_sub_with_add", "replace_with_fc_gelu_fc",
      "resolve_customop_add", "resolve_customop_batchmatmul", "resolve_customop_matmul",
      "resolve_customop_max_pool_with_argmax", "resolve_customop_splitv", "resolve_former_customop",
      "shuffle_weight_to_16x1float32", "substitute_pack_to_reshape", "substitute_padv2_to_pad",
      "substitute_splitv_to_split", "substitute_squeeze_to_reshape", "substitute_strided_slice_to_reshape",
      "substitute_transpose_to_reshape", "transform_min_max_to_relu6", "transform_min_relu_to_relu6",
      "transform_sqrt_div_to_rsqrt_mul", "unroll_unidirseqlstm",
  });
  // clang-format on
  add_unsupported_options(options, {"change_outputs"});
  return options;
}

DataType parse_edge_type(Value value) {
  return parse_choice<DataType>(
      value, {{"float32", DataType::kFloat32}, {"uint8", DataType::kUInt8}, {"int8", DataType::kInt8}});
}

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

constexpr std::array<StageKind, 11> kStageKinds = {{
    {"one-import-tf"},
    {"one-import-tflite", common_options},
    {"one-import-bcq"},
    {"one-import-onnx"},
    {"one-optimize", optimize_options},
    {"one-quantize", quantize_options},
    {"one-partition"},
    {"one-pack"},
    {"one-codegen"},
    {"one-profile"},
    {"one-infer"},
}};

}  // namespace

std::span<const StageKind> stage_kinds() { return kStageKinds; }

}  // namespace hone::tools
