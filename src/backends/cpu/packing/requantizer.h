// From 32-bit sums back to bytes, by per-tensor or per-channel scales.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"
#include "ops/reference/linear.h"

namespace hone::cpu {

/// For the byte of `sum + bias`, where `zero` is the signed zero point.
Estimate estimate_of(Multiplier multiplier, std::int32_t zero, std::int32_t bias = 0);

/// The requantisation of an 8-bit convolution or fully connected layer.
class Requantizer {
 public:
  /// With a `bias`, the estimates are for sums below 2^24 that still lack it.
  Requantizer(const LinearQuantization& quantization, DataType type, const KernelTable& kernels,
              std::span<const std::int32_t> bias = {});

  ChannelScales scales_from(int channel) const {
    return {rounding_,
            &mantissas_[channel],
            &exponents_[channel],
            factors_.empty() ? nullptr : &factors_[channel],
            {&slopes_[channel], &offsets_[channel], &drops_[channel], &doubts_[channel]},
            bytes_};
  }

  /// `sums` and `output` start at `first_channel`.
  void run(Source sums, Extent extent, int first_channel, Target output) const {
    kernel_({sums, extent, scales_from(first_channel), output});
  }

 private:
  void set(std::size_t channel, const Estimate& estimate);

  void (*kernel_)(const RequantizeCall&);
  Int8Output bytes_;
  Rounding rounding_;
  std::vector<std::int32_t> mantissas_;
  std::vector<std::int32_t> exponents_;
  std::vector<double> factors_;
  std::vector<float> slopes_;
  std::vector<float> offsets_;
  std::vector<float> drops_;
  std::vector<std::int32_t> doubts_;
};

}  // namespace hone::cpu
