// The switches of ONE's `one-optimize`, as names for the general passes.

#include <algorithm>

#include "passes/engine/optimize.h"

namespace hone {
namespace {

using enum Pass;
using Passes = std::vector<PassChoice>;

Passes batch_norm(Op layer) { return {{kFoldScale, layer}, {kFoldShift, layer}}; }

/// Those of the group O1.
std::vector<OneOption> basic_options() {
  return {
      {"common_subexpression_elimination", {{kMergeCommonNodes}}},
      {"fold_add_v2", {{kFoldCustom, Op::ADD}}},
      {"fold_cast", {{kFoldConstants, Op::CAST}}},
      {"fold_densify", {{kFoldConstants, Op::DENSIFY}}},
      {"fold_dequantize", {{kFoldConstants, Op::DEQUANTIZE}}},
      {"fold_dwconv", {{kFoldConstants, Op::DEPTHWISE_CONV_2D}}},
      {"fold_fully_connected", {{kFoldConstants, Op::FULLY_CONNECTED}}},
      {"fold_gather", {{kFoldConstants, Op::GATHER}}},
      {"fold_mul", {{kFoldConstants, Op::MUL}}},
      {"fold_reshape", {{kFoldConstants, Op::RESHAPE}}},
      {"fold_shape", {{kFoldConstants, Op::SHAPE}}},
      {"fold_sparse_to_dense", {{kFoldConstants, Op::SPARSE_TO_DENSE}}},
      {"fold_squeeze", {{kFoldConstants, Op::SQUEEZE}}},
      {"forward_reshape_to_unaryop", {{kForwardReshape, Op::RESHAPE}}},
      {"forward_transpose_op", {{kForwardTranspose, Op::TRANSPOSE}, {kMoveTransposes}}},
      {"fuse_activation_function", {{kFuseActivation}}},
      {"fuse_add_to_fullyconnected_bias", {{kFoldInputShift, Op::FULLY_CONNECTED}}},
      {"fuse_add_with_conv", {{kFoldShift, Op::CONV_2D}}},
      {"fuse_add_with_fully_connected", {{kFoldShift, Op::FULLY_CONNECTED}}},
      {"fuse_add_with_tconv", {{kFoldShift, Op::TRANSPOSE_CONV}}},
      {"fuse_batchnorm_with_conv", batch_norm(Op::CONV_2D)},
      {"fuse_batchnorm_with_dwconv", batch_norm(Op::DEPTHWISE_CONV_2D)},
      {"fuse_batchnorm_with_tconv", batch_norm(Op::TRANSPOSE_CONV)},
      {"fuse_gelu", {{kFuseFormulas, Op::GELU}}},
      {"fuse_horizontal_fc_layers", {{kMergeLayers, Op::FULLY_CONNECTED}}},
      {"fuse_instnorm", {{kFuseFormulas, Op::INSTANCE_NORM}}},
      {"fuse_mean_with_mean", {{kMergeReductions, Op::MEAN}}},
      {"fuse_mul_to_fullyconnected_weights", {{kFoldInputScale, Op::FULLY_CONNECTED}}},
      {"fuse_mul_with_conv", {{kFoldScale, Op::CONV_2D}}},
      {"fuse_mul_with_div", {{kMergeQuotient}, {kMergeAffine}}},
      {"fuse_mul_with_fullyconnected", {{kFoldScale, Op::FULLY_CONNECTED}}},
      {"fuse_prelu", {{kFuseFormulas, Op::PRELU}}},
      {"fuse_rsqrt", {{kFuseRoots, Op::RSQRT}}},
      {"fuse_slice_with_tconv", {{kFoldCrop}}},
      {"fuse_transpose_with_mean", {{kMoveTransposes, Op::MEAN}}},
      {"remove_redundant_reshape", {{kMergeReshapes}}},
      {"remove_redundant_transpose", {{kMergeTransposes}}},
      {"remove_unnecessary_add", {{kRemoveIdentity, Op::ADD}}},
      {"remove_unnecessary_cast", {{kRemoveIdentity, Op::CAST}}},
      {"remove_unnecessary_reshape", {{kRemoveIdentity, Op::RESHAPE}}},
      {"remove_unnecessary_slice", {{kRemoveIdentity, Op::SLICE}}},
      {"remove_unnecessary_split", {{kRemoveIdentity, Op::SPLIT}}},
      {"remove_unnecessary_strided_slice", {{kRemoveIdentity, Op::STRIDED_SLICE}}},
      {"remove_unnecessary_transpose", {{kRemoveIdentity, Op::TRANSPOSE}, {kMergeTransposes}}},
      {"replace_non_const_fc_with_batch_matmul", {{kDecompose, Op::FULLY_CONNECTED}}},
      {"replace_with_fc_gelu_fc", {{kShareGeluLayer}, {kFoldInputScale, Op::FULLY_CONNECTED}}},
      {"resolve_customop_add",
       {{kResolveCustom, Op::ADD}, {kResolveCustom, Op::BROADCAST_TO}, {kFoldBroadcast, Op::ADD}}},
      {"resolve_customop_batchmatmul", {{kResolveCustom, Op::BATCH_MATMUL}}},
      {"resolve_customop_matmul", {{kResolveCustom, Op::FULLY_CONNECTED}}},
      {"resolve_customop_max_pool_with_argmax", {{kResolveCustom, Op::MAX_POOL_2D}}},
      {"resolve_customop_splitv", {{kResolveCustom, Op::SPLIT_V}}},
      {"resolve_former_customop", {{kResolveCustom, Op::BROADCAST_TO}}},
      {"substitute_expand_dims_to_reshape", {{kUseReshape, Op::EXPAND_DIMS}}},
      {"substitute_pack_to_reshape", {{kUseReshape, Op::PACK}}},
      {"substitute_padv2_to_pad", {{kUsePlainOperator, Op::PADV2}, {kPadPoolWithZeros}}},
      {"substitute_splitv_to_split", {{kUsePlainOperator, Op::SPLIT_V}}},
      {"substitute_squeeze_to_reshape", {{kUseReshape, Op::SQUEEZE}}},
      {"substitute_strided_slice_to_reshape", {{kUseReshape, Op::STRIDED_SLICE}}},
      {"substitute_transpose_to_reshape", {{kUseReshape, Op::TRANSPOSE}}},
      {"transform_min_max_to_relu6", {{kFuseClamps, Op::RELU6}}},
      {"transform_min_relu_to_relu6", {{kFuseClamps, Op::RELU6}}},
  };
}

std::vector<OneOption> all_options() {
  std::vector<OneOption> options = {
      {"canonicalize", {{kUsePlainOperator, Op::PAD}}},
      {"convert_nchw_to_nhwc", {{kMoveTransposes}, {kMergeTransposes}, {kRemoveIdentity, Op::TRANSPOSE}}},
      {"decompose_hardswish", {{kDecompose, Op::HARD_SWISH}}},
      {"decompose_softmax", {{kDecompose, Op::SOFTMAX}}},
      {"dynamic_batch_to_single_batch", {{kFixBatch}}},
      {"expand_broadcast_const", {{kExpandConstant}}},
      {"fuse_bcq", {{kFuseBcq}}},
      {"fuse_preactivation_batchnorm", {{kFoldPreactivation}, {kFoldShift, Op::CONV_2D}}},
      {"fuse_rmsnorm", {{kFuseFormulas, Op::RMS_NORM}}},
      {"fuse_rope", {{kFuseRope}}},
      {"generate_profile_data", {{kTraceSources}}},
      {"make_batchnorm_gamma_positive", {{kMakeGammaPositive}}},
      {"nchw_to_nhwc_input_shape", {{kNhwcInputs}}},
      {"nchw_to_nhwc_output_shape", {{kNhwcOutputs}}},
      {"remove_duplicate_const", {{kMergeConstants}}},
      {"remove_fakequant", {{kRemoveRounding, Op::FAKE_QUANT}}},
      {"remove_gather_guard", {{kRemoveGatherGuard}}},
      {"remove_qdq_for_mpo", {{kRemoveSecondRounding}}},
      {"remove_quantdequant", {{kRemoveRounding, Op::DEQUANTIZE}}},
      {"remove_redundant_quantize", {{kRemoveRounding, Op::QUANTIZE}, {kRemoveIdentity, Op::QUANTIZE}}},
      {"remove_unnecessary_div", {{kRemoveIdentity, Op::DIV}}},
      {"remove_unnecessary_mul", {{kRemoveIdentity, Op::MUL}}},
      {"replace_cw_mul_add_with_depthwise_conv", {{kUseDepthwise}}},
      {"replace_sub_with_add", {{kDecompose, Op::SUB}}},
      {"shuffle_weight_to_16x1float32", {{kShuffleWeights}}},
      {"transform_sqrt_div_to_rsqrt_mul", {{kFuseRoots, Op::DIV}}},
      {"unroll_unidirseqlstm", {{kUnrollLstm}}},
  };
  for (const OneOption& option : basic_options()) options.push_back({option.name, option.passes, true});
  return options;
}

}  // namespace

std::span<const OneOption> one_options() {
  static const std::vector<OneOption> options = all_options();
  return options;
}

}  // namespace hone
