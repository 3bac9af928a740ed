#include "tools/config/stage_options.h"

namespace hone::tools {

OptionList optimize_options(Stage& stage) {
  OptionList options = common_options(stage);
  for (const OneOption& option : one_options()) {
    options.push_back({option.name, [&stage, passes = option.passes](const std::string& value) {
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

}  // namespace hone::tools
