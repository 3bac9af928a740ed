// The options of ONE's `one-optimize`, as names for the general passes.

#include "passes/optimize.h"

namespace hone {

std::span<const OneOption> one_options() {
  using enum Pass;
  const auto batch_norm = [](Op layer) { return std::vector<PassChoice>{{kFoldScale, layer}, {kFoldShift, layer}}; };
  static const std::vector<OneOption> options = {
      {"fold_dequantize", {{kFoldConstants, Op::DEQUANTIZE}}},
      {"fold_dwconv", {{kFoldConstants, Op::DEPTHWISE_CONV_2D}}},
      {"fold_fully_connected", {{kFoldConstants, Op::FULLY_CONNECTED}}},
      {"fold_mul", {{kFoldConstants, Op::MUL}}},
      {"fold_reshape", {{kFoldConstants, Op::RESHAPE}}},
      {"fold_shape", {{kFoldConstants, Op::SHAPE}}},
      {"fold_squeeze", {{kFoldConstants, Op::SQUEEZE}}},
      {"fuse_activation_function", {{kFuseActivation}}},
      {"fuse_add_with_conv", {{kFoldShift, Op::CONV_2D}}},
      {"fuse_add_with_fully_connected", {{kFoldShift, Op::FULLY_CONNECTED}}},
      {"fuse_add_with_tconv", {{kFoldShift, Op::TRANSPOSE_CONV}}},
      {"fuse_batchnorm_with_conv", batch_norm(Op::CONV_2D)},
      {"fuse_batchnorm_with_dwconv", batch_norm(Op::DEPTHWISE_CONV_2D)},
      {"fuse_batchnorm_with_tconv", batch_norm(Op::TRANSPOSE_CONV)},
      {"fuse_mul_with_conv", {{kFoldScale, Op::CONV_2D}}},
      {"fuse_mul_with_fullyconnected", {{kFoldScale, Op::FULLY_CONNECTED}}},
      {"remove_redundant_reshape", {{kMergeReshapes}}},
      {"remove_redundant_transpose", {{kMergeTransposes}}},
      {"remove_unnecessary_reshape", {{kRemoveIdentity, Op::RESHAPE}}},
      {"remove_unnecessary_strided_slice", {{kRemoveIdentity, Op::STRIDED_SLICE}}},
  };
  return options;
}

}  // namespace hone
