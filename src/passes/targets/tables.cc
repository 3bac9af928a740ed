// The targets. Each row was found by running drawn nodes in the runtime itself; tests/python/targets keeps it true.

#include <algorithm>

#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"
#include "passes/targets/target.h"

namespace hone {
namespace {

using namespace types;
using enum Op;
using Rows = std::vector<Support>;

constexpr TypeSet kUsual = f32 | i8 | u8 | i16 | i32 | i64;
constexpr TypeSet kAny = kUsual | boolean | f16 | bf16 | f64 | i4 | u16 | u32 | u64 | c64 | c128 | resource | ggml;
constexpr TypeSet kNoHalves = kUsual | boolean | f64 | u16 | u32 | c64;
constexpr int kAnyRank = kMaxRank;

// clang-format off

/// LiteRT 2.4.1, where it has less than Hone.
Rows litert_rows() {
  return {
    {{DEPTHWISE_CONV_2D}, kAny, kHasBias},
    {{SVDF}, kAny, kWideState},
    {{CONCATENATION}, kUsual | boolean | f16 | u32 | i4, kSameScales, kAnyRank, i8 | i16},
    {{PACK}, kUsual | u32},
    {{PAD, PADV2}, kUsual | boolean | f16, 0, 5},
    {{SPLIT, SPLIT_V}, kUsual},
    {{UNPACK}, f32 | i8 | u8 | i16 | i32 | boolean | f16},
    {{GATHER}, kUsual | boolean | f16 | bf16 | i4 | ggml},
    {{GATHER_ND, REVERSE_V2}, kUsual | boolean | f16 | bf16},
    {{DEPTH_TO_SPACE, SPACE_TO_DEPTH, SPARSE_TO_DENSE}, f32 | i8 | u8 | i32 | i64},
    {{RESIZE_NEAREST_NEIGHBOR}, f32 | i8 | u8 | i16 | i32 | boolean | f16},
    {{REVERSE_SEQUENCE}, f32 | u8 | i16 | i32 | i64},
    {{ZEROS_LIKE}, f32 | i32 | i64},
    {{ONE_HOT}, f32 | i8 | u8 | i32 | i64 | boolean},
    {{MATRIX_DIAG, MATRIX_SET_DIAG, REDUCE_MAX, REDUCE_MIN}, kUsual},
    {{BITWISE_XOR, RIGHT_SHIFT}, kAny, 0, 4},
  };
}

/// What TensorFlow Lite 2.14 lacks beside those, though it has the operator's version. No later release is known to have it.
Rows old_tflite_rows() {
  return {
    {{CONV_2D, FULLY_CONNECTED}, kAny, kPlainWeights},
    {{TRANSPOSE_CONV}, kAny, kNoHybrid},
    {{CONV_3D}, kAny, kNoDilation},
    {{CONV_3D_TRANSPOSE}, kAny, kTapsCoverStride},
    {{BATCH_MATMUL}, kAny, kSameTypes | kAdjointOfEqualBatches, 5},
    {{LOGISTIC, TANH, FLOOR, ROUND, ATAN2, MAXIMUM, MINIMUM, LESS, GREATER_EQUAL}, kNoHalves},
    {{LESS_EQUAL, GREATER, GREATER_EQUAL, LESS, GELU, PRELU}, f32 | i8 | u8 | i32 | i64},
    {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL, POW, FLOOR_DIV, FLOOR_MOD, SQUARED_DIFFERENCE, PRELU}, kNoHalves, 0, 4},
    {{DIV, MAXIMUM, MINIMUM}, kNoHalves, 0, 5},
    {{QUANTIZE}, kAny, kNoWidening},
    {{MUL}, kAny, 0, 4},
    {{SPARSE_TO_DENSE}, {}},
    {{NEG, REDUCE_PROD}, f32 | i32 | i64},
    {{DIV}, f32 | u8 | i32},
    {{SUM}, f32 | i8 | u8 | i32 | i64},
    {{FULLY_CONNECTED, DEQUANTIZE}, kAny, kOneScale, kAnyRank, i16},
    {{SELECT, SELECT_V2, STRIDED_SLICE, SLICE}, kUsual | boolean | u32, 0, 5},
    {{TRANSPOSE, GATHER, GATHER_ND, PAD, PADV2}, kUsual | boolean},
    {{REVERSE_V2}, kUsual | boolean, kOneAxis},
    {{SPLIT}, f32 | i8 | u8 | i16 | i32},
    {{MIRROR_PAD, SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND}, kUsual},
    {{RESIZE_NEAREST_NEIGHBOR}, f32 | i8 | u8 | i16},
    {{TILE}, f32 | i8 | u8 | i32 | i64 | boolean},
    {{FILL}, f32 | i8 | i16 | i32 | i64 | boolean},
    {{DYNAMIC_UPDATE_SLICE}, f32 | i8 | i32 | i64 | boolean},
  };
}

/// TFLite Micro of late 2026, less the forms that its earlier versions are known to lack.
Rows micro_rows() {
  constexpr TypeSet kNumeric = f32 | i8 | i16;
  constexpr Limits kFixed = kConstantArguments | kInt32Arguments;
  constexpr Limits kLayer = kNoHybrid | kPlainWeights;
  return {
    {{CONV_2D, DEPTHWISE_CONV_2D}, kNumeric, kLayer},
    {{DEPTHWISE_CONV_2D, TRANSPOSE_CONV}, kNumeric, kLayer | kWideBias | kConstantArguments},
    {{FULLY_CONNECTED}, kNumeric, kLayer | kOneScale | kSameTypes},
    {{BATCH_MATMUL}, kNumeric, kNoHybrid | kSameTypes, 5},
    {{SVDF}, f32 | i8, kNoHybrid | kHasBias},
    {{UNIDIRECTIONAL_SEQUENCE_LSTM}, kNumeric, kNoHybrid | kPlainLstm},
    {{AVERAGE_POOL_2D, MAX_POOL_2D, RELU, LEAKY_RELU, LOGISTIC, TANH, ABS, SOFTMAX}, kNumeric},
    {{LOGISTIC, TANH}, kNumeric, kSameTypes},
    {{PRELU}, kNumeric, 0, 4},
    {{ADD, SUB, MUL}, kNumeric | i32, kQuantized, kAnyRank, i16},
    {{ADD, SUB, MUL}, kNumeric | i32, 0, 5},
    {{ADD}, kNumeric | i32, kNoActivation, kAnyRank, i32},
    {{DIV}, f32 | i8 | i32, 0, 5},
    {{SQUARED_DIFFERENCE}, f32 | i8 | i32, 0, 4},
    {{FLOOR_DIV, FLOOR_MOD}, f32, 0, 4},
    {{MAXIMUM, MINIMUM}, kNumeric | i32 | i64, 0, 5},
    {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, f32 | i8 | i32 | i64, 0, 4},
    {{EQUAL, NOT_EQUAL}, f32 | i8 | i32 | i64 | boolean, 0, 4},
    {{LOGICAL_AND, LOGICAL_OR}, boolean, 0, 4},
    {{LOGICAL_NOT, REDUCE_ALL}, boolean},
    {{SELECT_V2}, kNumeric, 0, 5},
    {{RELU6}, f32 | i8, kSameScales},
    {{HARD_SWISH, ELU, RSQRT, LOG_SOFTMAX, L2_NORMALIZATION, DEPTH_TO_SPACE, SPACE_TO_DEPTH}, f32 | i8},
    {{NEG, EXP, LOG, SQRT, SQUARE, SIN, COS, FLOOR, CEIL, ROUND, ADD_N, L2_POOL_2D}, f32},
    {{CUMSUM, SPACE_TO_BATCH_ND}, f32, kFixed},
    {{QUANTIZE}, kNumeric | u8 | i32, kOneScale},
    {{QUANTIZE}, kAny, kNoUnsigned},
    {{DEQUANTIZE}, i8 | u8 | i16, kOneScale},
    {{CAST}, kNumeric | i32 | boolean, 0, kAnyRank, {}, kNumeric | i32},
    {{MEAN, SUM}, kNumeric, kFixed, 5},
    {{REDUCE_MAX, REDUCE_MIN}, f32 | i8, kFixed, 5},
    {{ARG_MAX, ARG_MIN}, f32 | i8, kFixed | kInt32Results},
    {{RESHAPE, SQUEEZE, BROADCAST_TO}, kUsual | boolean, kConstantArguments},
    {{EXPAND_DIMS}, kNumeric, kFixed},
    {{TRANSPOSE}, kNumeric, kFixed, 5},
    {{CONCATENATION}, kNumeric | i32 | i64 | boolean, kSameScales},
    {{PACK}, kNumeric | i32 | i64},
    {{PAD, PADV2, SPLIT, SPLIT_V, UNPACK}, kNumeric | i32, kFixed, 5},
    {{SLICE}, kNumeric | i32 | boolean, kConstantArguments, 5},
    {{STRIDED_SLICE}, kNumeric | i32 | boolean, kFixed | kPlainSlice, 4},
    {{MIRROR_PAD, BATCH_TO_SPACE_ND, RESIZE_BILINEAR}, f32 | i8, kConstantArguments},
    {{RESIZE_NEAREST_NEIGHBOR}, kNumeric, kConstantArguments},
    {{GATHER, GATHER_ND}, f32 | i8, kInt32Arguments},
    {{REVERSE_V2}, kUsual | boolean, kFixed},
    {{FILL}, f32 | i8 | i32, kConstantArguments | kNoScalars},
    {{ZEROS_LIKE}, f32 | i32 | i64},
    {{DYNAMIC_UPDATE_SLICE}, kNumeric | i32},
    {{CUSTOM}, f32},
    {{IF, WHILE, CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE}, kAny},
  };
}

/// ONE's runtime 0.1.0, on its cpu backend.
Rows onert_rows() {
  constexpr TypeSet kBytes = f32 | u8 | i8;
  constexpr Limits kFixed = kConstantArguments | kInt32Arguments;
  constexpr Limits kLayer = kNoHybrid | kPlainWeights | kHasBias;
  return {
    {{CONV_2D}, kBytes, kLayer | kNoGroups},
    {{DEPTHWISE_CONV_2D}, kBytes, kLayer},
    {{FULLY_CONNECTED}, f32 | u8, kNoHybrid | kPlainWeights | kMatrixInput | kSameTypes},
    {{BATCH_MATMUL}, f32, kNoHybrid, 4},
    {{AVERAGE_POOL_2D, SOFTMAX}, kBytes, kSameTypes},
    {{MAX_POOL_2D, LOGISTIC, TANH, LOG_SOFTMAX, L2_NORMALIZATION, SPACE_TO_DEPTH}, f32 | u8},
    {{ADD, SUB, MUL}, kBytes | i32 | i64, 0, 4},
    {{DIV, POW, SQUARED_DIFFERENCE, SELECT_V2}, f32, 0, 4},
    {{MAXIMUM, MINIMUM}, f32 | u8, 0, 4},
    {{FLOOR_DIV}, f32 | i32, 0, 4},
    {{FLOOR_MOD}, f32 | i64, 0, 4},
    {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, f32 | u8 | i32 | i64, 0, 4},
    {{EQUAL, NOT_EQUAL}, f32 | u8 | i32 | i64 | boolean, 0, 4},
    {{LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}, boolean, 0, 4},
    {{RELU, RELU6, ELU, GELU, LEAKY_RELU, ABS, EXP, LOG, SQRT, RSQRT, SQUARE, SIN, COS, FLOOR, ROUND}, f32},
    {{NEG}, f32 | i32 | i64},
    {{ADD_N, ZEROS_LIKE, UNPACK, PACK}, f32 | i32},
    {{QUANTIZE}, kBytes, kOneScale | kByWayOfUnsigned, kAnyRank, {}, u8 | i8},
    {{DEQUANTIZE}, u8 | i8, kOneScale},
    {{CAST}, f32 | u8 | i32 | i64 | boolean, 0, kAnyRank, {}, f32 | u8 | i32 | i64 | boolean},
    {{MEAN}, f32 | u8, kFixed | kKeepsAxes, 4},
    {{SUM, REDUCE_MAX, REDUCE_PROD}, f32 | i32, kFixed | kKeepsAxes, 4},
    {{REDUCE_ANY, REDUCE_ALL}, boolean, kFixed | kKeepsAxes, 4},
    {{ARG_MAX, ARG_MIN}, f32 | u8 | i32, kFixed},
    {{RESHAPE, SQUEEZE, EXPAND_DIMS}, kBytes | i32 | i64 | boolean, kConstantArguments},
    {{RESHAPE}, kAny, kNoScalars},
    {{TRANSPOSE}, f32 | u8 | i32, kFixed, 4},
    {{TRANSPOSE}, kAny, kQuantized, kAnyRank, u8},
    {{CONCATENATION}, kBytes | i32 | i64},
    {{PAD, PADV2}, kBytes, kFixed, 4},
    {{SLICE}, f32 | u8, kFixed, 4},
    {{SPLIT}, f32 | u8 | i32 | i64, kFixed},
    {{GATHER}, f32 | u8 | i32, kInt32Arguments | kNoBatchAxes},
    {{DEPTH_TO_SPACE}, kBytes | i32 | i64},
    {{SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND, RESIZE_BILINEAR}, f32 | u8, kFixed | kImageInput},
    {{TILE}, f32, kFixed},
    {{BROADCAST_TO}, f32 | i32, kFixed},
    {{REVERSE_V2}, f32, kOneAxis},
    {{IF, WHILE}, kAny},
  };
}

/// The kernels of `hone codegen`.
Rows c_rows() {
  constexpr TypeSet kNumeric = f32 | i8 | u8 | i16;
  constexpr TypeSet kMoved = kUsual | boolean | u16 | u32 | f64;
  constexpr TypeSet kNarrow = i8 | u8 | i16;
  return {
    {{CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED, BATCH_MATMUL, SVDF, LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM}, kNumeric, kNoHybrid | kConstantArguments},
    {{AVERAGE_POOL_2D, MAX_POOL_2D, MEAN, SUM, REDUCE_MAX, REDUCE_MIN, ARG_MAX, ARG_MIN, SOFTMAX, L2_NORMALIZATION, RESIZE_BILINEAR}, kNumeric, kConstantArguments},
    {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN, ARG_MAX, ARG_MIN, ADD, SUB, MUL}, kAny, kQuantized, kAnyRank, kNarrow},
    {{ADD, SUB, MUL, MAXIMUM, MINIMUM}, kUsual},
    {{ADD, SUB, MUL}, kAny, kNoActivation, kAnyRank, i32 | i64},
    {{SQUARED_DIFFERENCE, PRELU}, kNumeric},
    {{DIV, POW}, f32},
    {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL}, f32 | i8 | u8 | i32 | i64 | boolean},
    {{LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}, boolean},
    {{RELU, RELU6, RELU_N1_TO_1, RELU_0_TO_1, LEAKY_RELU, LOGISTIC, TANH, HARD_SWISH, ELU, GELU, NEG, ABS, SQUARE, SQRT, RSQRT}, kNumeric},
    {{EXP, LOG, SIN, COS, CEIL, FLOOR, ROUND}, kNumeric},
    {{QUANTIZE, DEQUANTIZE}, kNumeric | i32, kOneScale},
    {{CAST}, kUsual | boolean, 0, kAnyRank, {}, kUsual | boolean},
    {{RESHAPE, SQUEEZE, EXPAND_DIMS, TRANSPOSE, SLICE, STRIDED_SLICE, SPLIT, SPLIT_V, PACK, UNPACK, CONCATENATION, PAD, PADV2}, kMoved, kConstantArguments},
    {{MIRROR_PAD, TILE, BROADCAST_TO, REVERSE_V2, DEPTH_TO_SPACE, SPACE_TO_DEPTH, BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND}, kMoved, kConstantArguments},
    {{RESIZE_NEAREST_NEIGHBOR, GATHER_ND}, kMoved, kConstantArguments},
    {{GATHER, SELECT_V2}, kMoved},
    {{CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE}, kAny},
  };
}

// clang-format on

/// Of "tflite-2.14".
std::optional<Release> release_named(std::string_view name) {
  constexpr std::string_view kStart = "tflite-";
  constexpr Release kOldest{1, 13};
  constexpr Release kNewest{2, 22};
  if (!name.starts_with(kStart)) return std::nullopt;
  const std::vector<std::string> parts = split_fields(name.substr(kStart.size()), '.');
  if (parts.size() < 2 || parts.size() > 3 ||
      !std::ranges::all_of(parts, [](const std::string& part) { return parse_number<std::uint8_t>(part).has_value(); }))
    return std::nullopt;
  const auto number = [&](std::size_t at) { return at < parts.size() ? parse_number<int>(parts[at]).value_or(0) : 0; };
  const Release release{number(0), number(1), number(2)};
  return release >= kOldest && Release{release.major, release.minor} <= kNewest ? std::optional(release) : std::nullopt;
}

}  // namespace

Target find_target(std::string_view name) {
  Target target{std::string(name), release_named(name)};
  if (name == kDefaultTarget || target.release) {
    target.rows = litert_rows();
    if (target.release) std::ranges::move(old_tflite_rows(), std::back_inserter(target.rows));
    return target;
  }
  require(name == "tflite-micro" || name == "onert" || name == "c",
          "there is no target {}; there are litert, tflite-1.13 to tflite-2.22, tflite-micro, onert and c",
          quote(name));
  target.rows = name == "c" ? c_rows() : name == "onert" ? onert_rows() : micro_rows();
  target.has_only_rows = target.needs_fixed_shapes = true;
  target.keeps_narrow_weights = false;
  target.reads_circle = target.has_int64 = name != "tflite-micro";
  return target;
}

}  // namespace hone
