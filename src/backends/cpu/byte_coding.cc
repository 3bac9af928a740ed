#include "backends/cpu/byte_coding.h"

#include <algorithm>

namespace hone::cpu {

Requantizer::Requantizer(const LinearQuantization& quantization, DataType type, const KernelTable& kernels)
    : kernel_(kernels.requantize),
      bytes_(byte_output(type, quantization.output)),
      rounding_(bytes_.low >= bytes_.zero ? Rounding::kNonNegative : Rounding::kSigned),
      factors_(quantization.factors) {
  for (const Multiplier& multiplier : quantization.multipliers) {
    mantissas_.push_back(multiplier.mantissa);
    exponents_.push_back(multiplier.mantissa == 0 ? -1 : multiplier.exponent);
    if (exponents_.back() >= 0) rounding_ = Rounding::kEnlarging;
  }
  if (!factors_.empty()) rounding_ = Rounding::kOnce;
  // Room to read a whole vector from any channel.
  const std::size_t size = std::max(mantissas_.size(), factors_.size()) + kernels.lanes;
  mantissas_.resize(size);
  exponents_.resize(size);
  factors_.resize(size);
}

void Requantizer::run(Source sums, Extent extent, int first_channel, const std::int32_t* bias, Target output) const {
  kernel_({sums, extent, bias, rounding_, &mantissas_[first_channel], &exponents_[first_channel],
           &factors_[first_channel], output, bytes_});
}

}  // namespace hone::cpu
