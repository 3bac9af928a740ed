#include "ops/reference/quantized_function.h"

#include <array>
#include <cmath>

#include "ops/reference/elementwise.h"

namespace hone {
namespace {

Kernel interpolate_int16(const NodeView& node, const std::function<float(float)>& function) {
  const auto real_range = [](const Tensor& tensor) {
    require(tensor.zero_point() == 0, "an INT16 zero point must be 0, not {}", tensor.zero_point());
    return Bounds<float>{tensor.scale() * -32768, tensor.scale() * 32767};
  };
  const Bounds<float> input = real_range(node.input(0));
  const Bounds<float> output = real_range(node.output());
  return map_integers(node, Int16Table(input, output, function));
}

/// 2^16 / (1 + exp(-index / 24)). LiteRT's values are one higher than the nearest integer at the indices listed.
std::array<std::int32_t, 256> logistic_knots() {
  std::array<std::int32_t, 256> knots{};
  for (int index = 0; index < 256; ++index) {
    knots[index] = static_cast<std::int32_t>(std::lround(65536 / (1 + std::exp(-index / 24.0))));
  }
  for (const int index : {4,  8,  12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31,  33,  34,  35,  37,  39,
                          40, 41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255})
    ++knots[index];
  return knots;
}

}  // namespace

template <class Real>
Int16Table::Int16Table(Bounds<Real> input, Bounds<Real> output,
                       const std::type_identity_t<std::function<Real(Real)>>& function) {
  const Real step = (input.high - input.low) / kSegments;
  const Real to_steps = 65536 / (output.high - output.low);
  const auto steps_at = [&](Real x) { return std::clamp<Real>(function(x) * to_steps, -0x1p100F, 0x1p100F); };
  const auto store = [](Real steps) {
    return quantize_value(static_cast<float>(steps), 1, 0, integer_range(DataType::kInt16));
  };

  knots_.assign(kSegments + 1, store(steps_at(input.high)));
  for (int index = 0; index < kSegments; ++index) {
    const Real x = input.low + static_cast<Real>(index) * step;
    const Real start = std::round(steps_at(x));
    const Real chord = std::round((steps_at(input.low + static_cast<Real>(index + 1) * step) + start) / 2);
    // The knot takes half of the error at the middle of its segment.
    knots_[index] = store(start - std::round((chord - std::round(steps_at(x + step / 2))) / 2));
  }
}

template Int16Table::Int16Table(Bounds<double>, Bounds<double>, const std::function<double(double)>&);

Kernel map_reals(const NodeView& node, const std::function<float(float)>& function) {
  if (node.output().type == DataType::kInt16) return interpolate_int16(node, function);
  // LiteRT multiplies by the reciprocal of the scale.
  return map_integers(node, [function, scale = node.input(0).scale(), zero = node.input(0).zero_point(),
                             reciprocal = 1 / node.output().scale(), output_zero = node.output().zero_point(),
                             range = integer_range(node.output().type)](std::int64_t x) {
    return quantize_value(function(scale * static_cast<float>(x - zero)) * reciprocal, 1, output_zero, range);
  });
}

Int16Squash::Int16Squash(const NodeView& node) : is_tanh(node.op() == Op::TANH), knots(logistic_knots()) {
  require(node.input(0).zero_point() == 0 && node.output().zero_point() == 0, "its INT16 zero points must be 0");
  require(std::abs(std::log2(node.output().scale()) + 15) < 1e-3F, "its INT16 output must have the scale 1/32768");
  // LiteRT takes a scale that is very near that of Q3.12, or for TANH of Q4.11, to be exactly so.
  float scale = node.input(0).scale();
  if (std::abs(std::log2(scale) + 12) < 1e-3F) scale = 0x1p-12F;
  if (is_tanh && std::abs(std::log2(scale) + 11) < 1e-3F) scale = 0x1p-11F;
  // The multiplier has 15 bits.
  double factor = std::min(scale * 4096.0 * 3, 0x1p30);
  for (; factor <= 32767 / 2.0 && shift <= 30; ++shift) factor *= 2;
  multiplier = static_cast<std::int64_t>(factor);
}

/// tanh(x) = 2 * logistic(2 * x) - 1
std::int64_t Int16Squash::operator()(std::int64_t stored) const {
  const std::int64_t x = (stored * multiplier + ((std::int64_t{1} << shift) >> 1)) >> shift;
  const int fraction_bits = is_tanh ? 8 : 9;
  const std::int64_t index = std::abs(x) >> fraction_bits;
  std::int64_t value = is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  if (index < 255) {
    value = (knots[index] << fraction_bits) + std::abs(x) % (1 << fraction_bits) * (knots[index + 1] - knots[index]);
  }
  if (is_tanh) return (x >= 0 ? value - (1 << 23) + 128 : (1 << 23) - value + 127) >> 8;
  return (x >= 0 ? value + 512 : (1 << 25) - value + 511) >> 10;
}

Kernel squash_int16(const NodeView& node) { return map_integers(node, Int16Squash(node)); }

}  // namespace hone
