#include "backends/cpu/packing/requantizer.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/packing/int8_coding.h"

namespace hone::cpu {
namespace {

/// One step of a byte, in an estimate.
constexpr double kStep = 1 << 16;

/// Both roundings together are floor(sum * factor + 1/2 + drop/2), or with - drop/2 for a negative sum.
Estimate estimate_line(double factor, double drop, double bias, std::int32_t zero) {
  const double offset = (bias * factor + zero + 0.5 + drop / 2) * kStep;
  // Where the result is a byte, the sum, the slope, the offset and the result, before and after its drop, are each
  // rounded to 24 bits; and the result is cut to a whole number.
  const double error = (3 * std::abs(offset) + 4 * 130 * kStep) * 0x1p-24 + 1;
  const bool may_wrap = std::abs(bias) > 0x1p31 - 0x1p24;
  if (may_wrap || error > kStep / 16 || factor > kStep) return {.doubt = static_cast<std::int32_t>(kStep) - 1};
  return {static_cast<float>(factor * kStep), static_cast<float>(offset + error), static_cast<float>(drop * kStep),
          static_cast<std::int32_t>(2 * error) + 1};
}

}  // namespace

Estimate estimate_of(Multiplier multiplier, std::int32_t zero, std::int32_t bias) {
  const double power = std::ldexp(1, multiplier.mantissa == 0 ? -1 : multiplier.exponent);
  return estimate_line(multiplier.mantissa * 0x1p-31 * power, power < 1 ? power : 0, bias, zero);
}

Requantizer::Requantizer(const LinearQuantization& quantization, DataType type, const KernelTable& kernels,
                         std::span<const std::int32_t> bias)
    : kernel_(kernels.requantize),
      bytes_(int8_output(type, quantization.output)),
      rounding_(bytes_.low >= bytes_.zero ? Rounding::kNonNegative : Rounding::kSigned),
      factors_(quantization.factors) {
  const std::size_t room = std::max(quantization.multipliers.size(), factors_.size()) + kByteBlock;
  for (auto* list : {&mantissas_, &exponents_, &doubts_}) list->resize(room);
  for (auto* list : {&slopes_, &drops_}) list->resize(room);
  // The lanes past the last channel are never in doubt.
  offsets_.assign(room, kStep - 1);

  for (std::size_t channel = 0; channel < quantization.multipliers.size(); ++channel) {
    const Multiplier multiplier = quantization.multipliers[channel];
    const int exponent = multiplier.mantissa == 0 ? -1 : multiplier.exponent;
    mantissas_[channel] = multiplier.mantissa;
    exponents_[channel] = exponent;
    if (exponent >= 0) rounding_ = Rounding::kEnlarging;
    set(channel, estimate_of(multiplier, bytes_.zero, bias.empty() ? 0 : bias[channel]));
  }
  if (!factors_.empty()) {
    rounding_ = Rounding::kOnce;
    for (std::size_t channel = 0; channel < factors_.size(); ++channel)
      set(channel, estimate_line(factors_[channel], 0, 0, bytes_.zero));
    factors_.resize(room);
  }
}

void Requantizer::set(std::size_t channel, const Estimate& estimate) {
  slopes_[channel] = estimate.slope;
  offsets_[channel] = estimate.offset;
  drops_[channel] = estimate.drop;
  doubts_[channel] = estimate.doubt;
}

}  // namespace hone::cpu
