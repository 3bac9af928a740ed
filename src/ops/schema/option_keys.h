// The options that more than one file reads. One that only its own operator needs is declared beside it.
#pragma once

#include <array>

#include "graph/options.h"
#include "hone/types.h"

namespace hone::opt {

inline constexpr std::array<std::string_view, 2> kPaddingNames = {"SAME", "VALID"};
inline constexpr std::array<std::string_view, 6> kActivationNames = {"NONE",  "RELU", "RELU_N1_TO_1",
                                                                     "RELU6", "TANH", "SIGN_BIT"};

inline constexpr OptionKey<Activation> activation{"fused_activation_function", Activation::kNone, kActivationNames};
inline constexpr OptionKey<Padding> padding{"padding", Padding::kSame, kPaddingNames};
inline constexpr OptionKey<std::int32_t> stride_w{"stride_w"};
inline constexpr OptionKey<std::int32_t> stride_h{"stride_h"};
inline constexpr OptionKey<std::int32_t> dilation_w{"dilation_w_factor", 1};
inline constexpr OptionKey<std::int32_t> dilation_h{"dilation_h_factor", 1};
inline constexpr OptionKey<std::int32_t> filter_w{"filter_width"};
inline constexpr OptionKey<std::int32_t> filter_h{"filter_height"};
inline constexpr OptionKey<std::int32_t> depth_multiplier{"depth_multiplier"};
inline constexpr OptionKey<DataType> quantized_bias_type{"quantized_bias_type"};
inline constexpr OptionKey<std::int32_t> axis{"axis"};
inline constexpr OptionKey<bool> keep_dims{"keep_dims"};
inline constexpr OptionKey<bool> keep_num_dims{"keep_num_dims"};
inline constexpr OptionKey<std::vector<std::int32_t>> new_shape{"new_shape"};
inline constexpr OptionKey<float> alpha{"alpha"};
inline constexpr OptionKey<float> beta{"beta"};

}  // namespace hone::opt
