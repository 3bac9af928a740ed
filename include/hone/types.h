#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

/// Element types, numbered as in TFLite and Circle files. Weights can also be GGML's blocks, at 32 plus their number in
/// GGUF files.
enum class DataType : std::int8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUInt8 = 3,
  kInt64 = 4,
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat64 = 10,
  kComplex128 = 11,
  kUInt64 = 12,
  kResource = 13,
  kVariant = 14,
  kUInt32 = 15,
  kUInt16 = 16,
  kInt4 = 17,
  kBFloat16 = 18,
  // NOLINTBEGIN(readability-identifier-naming): as GGML spells them.
  kQ4_0 = 34,
  kQ4_1 = 35,
  kQ5_0 = 38,
  kQ5_1 = 39,
  kQ8_0 = 40,
  kQ8_1 = 41,
  kQ2_K = 42,
  kQ3_K = 43,
  kQ4_K = 44,
  kQ5_K = 45,
  kQ6_K = 46,
  // NOLINTEND(readability-identifier-naming)
};

/// Sizes from the outermost axis to the innermost. Images are NHWC.
using Shape = std::vector<std::int32_t>;

/// In a shape signature, a size that the caller may choose.
inline constexpr std::int32_t kUnknownSize = -1;

enum class Padding : std::int8_t { kSame = 0, kValid = 1 };

enum class Activation : std::int8_t { kNone = 0, kRelu = 1, kReluN1To1 = 2, kRelu6 = 3, kTanh = 4, kSignBit = 5 };

/// real = scale * (stored - zero_point), with one pair for the tensor or one for each index of `axis`.
struct Quantization {
  std::vector<float> scales;  ///< Empty where the tensor is not quantised.
  std::vector<std::int64_t> zero_points;
  std::int32_t axis = 0;

  bool operator==(const Quantization&) const = default;
};

/// An output that the caller feeds back to an input, by their names in the graph or in a signature.
struct StatePair {
  std::string output;
  std::string input;
};

struct TensorInfo {
  std::string name;
  std::int32_t index = 0;  ///< The tensor's number in its model.
  DataType type = DataType::kFloat32;
  Shape shape;
  Shape signature;  ///< `shape`, with kUnknownSize on the axes that the model leaves open.
  Quantization quantization;
  /// The shape is known only after a run, and the buffer may move with each run.
  bool size_depends_on_data = false;
};

}  // namespace hone
