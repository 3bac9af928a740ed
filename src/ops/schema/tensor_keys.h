// Options of single operators that passes or importers set.
#pragma once

#include <array>

#include "graph/options.h"
#include "hone/types.h"

namespace hone {

enum class Mirror : std::int8_t { kReflect, kSymmetric };

/// The error function, which TFLite lacks, is a custom operator of this name, as it is in ONE.
inline constexpr std::string_view kErf = "Erf";

namespace opt {
inline constexpr OptionKey<std::vector<float>> boundaries{"boundaries"};
inline constexpr OptionKey<std::int32_t> batch_axes{"batch_dims"};
inline constexpr OptionKey<std::int32_t> stride_d{"stride_d"};
inline constexpr OptionKey<std::int32_t> dilation_d{"dilation_d_factor", 1};
inline constexpr OptionKey<DataType> index_type{"output_type"};
inline constexpr OptionKey<std::vector<std::int32_t>> squeezed_axes{"squeeze_dims"};
inline constexpr OptionKey<DataType> shape_type{"out_type"};
inline constexpr OptionKey<std::int32_t> block_size{"block_size"};
inline constexpr std::array<std::string_view, 2> kMirrorNames = {"REFLECT", "SYMMETRIC"};
inline constexpr OptionKey<Mirror> mirror{"mode", Mirror::kReflect, kMirrorNames};
inline constexpr OptionKey<std::int32_t> begin_mask{"begin_mask"};
inline constexpr OptionKey<std::int32_t> end_mask{"end_mask"};
inline constexpr OptionKey<std::int32_t> ellipsis_mask{"ellipsis_mask"};
inline constexpr OptionKey<std::int32_t> new_axis_mask{"new_axis_mask"};
inline constexpr OptionKey<std::int32_t> shrink_mask{"shrink_axis_mask"};
inline constexpr OptionKey<std::int32_t> sequence_axis{"seq_dim"};
inline constexpr OptionKey<std::int32_t> batch_axis{"batch_dim"};
inline constexpr OptionKey<std::int32_t> value_count{"values_count"};
inline constexpr OptionKey<DataType> cast_from{"in_data_type"};
inline constexpr OptionKey<DataType> cast_to{"out_data_type"};
inline constexpr OptionKey<std::int32_t> radius{"radius"};
inline constexpr OptionKey<float> bias{"bias"};
inline constexpr OptionKey<float> epsilon{"epsilon"};
inline constexpr OptionKey<bool> exclusive{"exclusive"};
inline constexpr OptionKey<bool> reverse{"reverse"};
inline constexpr OptionKey<std::int64_t> seed{"seed"};
inline constexpr OptionKey<std::int64_t> second_seed{"seed2"};
inline constexpr OptionKey<std::int32_t> split_count{"num_splits"};
inline constexpr OptionKey<std::int32_t> unpacked_count{"num"};
inline constexpr OptionKey<float> min{"min"};
inline constexpr OptionKey<float> max{"max"};
inline constexpr OptionKey<std::int32_t> bits{"num_bits"};
inline constexpr OptionKey<bool> narrow_range{"narrow_range"};
/// An INT16 ADD or SUB whose scales are all powers of two only shifts its inputs.
inline constexpr OptionKey<bool> power_of_two_int16{"pot_scale_int16", true};
}  // namespace opt
}  // namespace hone
