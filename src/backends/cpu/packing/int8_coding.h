// From the operators' description of bytes and bounds to the kernels'.
#pragma once

#include <cstdint>

#include "backends/cpu/ukernels/kernel_table.h"
#include "ops/reference/linear.h"

namespace hone::cpu {

inline std::int8_t flip_of(DataType type) { return type == DataType::kUInt8 ? -128 : 0; }

inline Int8Input int8_input(DataType type, std::int32_t zero_point) {
  return {flip_of(type), zero_point + flip_of(type)};
}

inline Int8Output int8_output(DataType type, std::int32_t zero_point, Bounds<std::int32_t> bounds) {
  const std::int8_t flip = flip_of(type);
  return {flip, zero_point + flip, static_cast<std::int8_t>(bounds.low + flip),
          static_cast<std::int8_t>(bounds.high + flip)};
}

inline Int8Output int8_output(DataType type, const OutputRange& range) {
  return int8_output(type, range.zero_point, range.bounds);
}

inline FloatClamp float_clamp(Activation activation) {
  const Bounds<float> bounds = float_bounds(activation);
  return {bounds.low, bounds.high};
}

}  // namespace hone::cpu
