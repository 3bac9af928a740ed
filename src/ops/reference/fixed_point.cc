#include "ops/reference/fixed_point.h"

#include <cmath>

#include "base/check.h"

namespace hone {

Multiplier Multiplier::from(double factor) {
  require(factor >= 0, "its scales give the factor {}, which must not be negative", factor);
  // Converters give a tensor that was always zero a tiny scale. Any larger factor saturates just as this one does.
  factor = std::min(factor, 0x1p29);
  int exponent = 0;
  std::int64_t mantissa = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (mantissa == std::int64_t{1} << 31) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {static_cast<std::int32_t>(mantissa), exponent};
}

}  // namespace hone
