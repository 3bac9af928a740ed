// From the operators' description of 8-bit arithmetic to the kernels'.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/kernel_table.h"
#include "ops/linear.h"

namespace hone::cpu {

inline std::int8_t flip_of(DataType type) { return type == DataType::kUInt8 ? -128 : 0; }

inline ByteInput byte_input(DataType type, std::int32_t zero_point) {
  return {flip_of(type), zero_point + flip_of(type)};
}

inline ByteOutput byte_output(DataType type, std::int32_t zero_point, Bounds<std::int32_t> bounds) {
  const std::int8_t flip = flip_of(type);
  return {flip, zero_point + flip, static_cast<std::int8_t>(bounds.low + flip),
          static_cast<std::int8_t>(bounds.high + flip)};
}

inline ByteOutput byte_output(DataType type, const OutputRange& range) {
  return byte_output(type, range.zero_point, range.bounds);
}

/// The output stage of an 8-bit convolution or fully connected layer.
class Requantizer {
 public:
  Requantizer(const LinearQuantization& quantization, DataType type, const KernelTable& kernels);

  /// `sums`, `bias` and `output` start at `first_channel`. See RequantizeCall for `bias`.
  void run(Source sums, Extent extent, int first_channel, const std::int32_t* bias, Target output) const;

 private:
  void (*kernel_)(const RequantizeCall&);
  ByteOutput bytes_;
  Rounding rounding_;
  std::vector<std::int32_t> mantissas_;
  std::vector<std::int32_t> exponents_;
  std::vector<double> factors_;
};

}  // namespace hone::cpu
