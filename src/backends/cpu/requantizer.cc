#include "backends/cpu/requantizer.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/byte_coding.h"

namespace hone::cpu {
namespace {

/// One step of a byte, in an estimate.
constexpr double kStep = 1 << 16;

}  // namespace

Requantizer::Requantizer(const LinearQuantization& quantization, DataType type, const KernelTable& kernels,
                         std::span<const std::int32_t> bias)
    : kernel_(kernels.requantize),
      bytes_(byte_output(type, quantization.output)),
      rounding_(bytes_.low >= bytes_.zero ? Rounding::kNonNegative : Rounding::kSigned),
      factors_(quantization.factors) {
  const std::size_t room = std::max(quantization.multipliers.size(), factors_.size()) + kByteBlock;
  for (auto* list : {&mantissas_, &exponents_, &drops_, &doubts_}) list->resize(room);
  for (auto* list : {&slopes_, &offsets_}) list->resize(room);

  for (std::size_t channel = 0; channel < quantization.multipliers.size(); ++channel) {
    const Multiplier multiplier = quantization.multipliers[channel];
    const int exponent = multiplier.mantissa == 0 ? -1 : multiplier.exponent;
    mantissas_[channel] = multiplier.mantissa;
    exponents_[channel] = exponent;
    if (exponent >= 0) rounding_ = Rounding::kEnlarging;
    const double power = std::ldexp(1, exponent);
    estimate(channel, multiplier.mantissa * 0x1p-31 * power, exponent < 0 ? power : 0,
             bias.empty() ? 0 : bias[channel]);
  }
  if (!factors_.empty()) {
    rounding_ = Rounding::kOnce;
    for (std::size_t channel = 0; channel < factors_.size(); ++channel) estimate(channel, factors_[channel], 0, 0);
    factors_.resize(room);
  }
}

/// Both roundings together are floor(sum * factor + 1/2 + drop/2), or with - drop/2 for a negative sum.
void Requantizer::estimate(std::size_t channel, double factor, double drop, double bias) {
  const double offset = (bias * factor + bytes_.zero + 0.5 + drop / 2) * kStep;
  // Where the result is a byte, the sum, the slope, the offset and the result are each rounded to 24 bits; and the
  // result and the drop are cut to whole numbers.
  const double error = 3 * (std::abs(offset) + 130 * kStep) * 0x1p-24 + 2;
  const bool may_wrap = std::abs(bias) > 0x1p31 - 0x1p24;
  if (may_wrap || error > kStep / 16 || factor > kStep) {
    doubts_[channel] = static_cast<std::int32_t>(kStep);
    return;
  }
  slopes_[channel] = static_cast<float>(factor * kStep);
  offsets_[channel] = static_cast<float>(offset + error);
  drops_[channel] = static_cast<std::int32_t>(drop * kStep);
  doubts_[channel] = static_cast<std::int32_t>(2 * error) + 1;
}

}  // namespace hone::cpu
