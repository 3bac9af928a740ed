// SOFTMAX over the last axis.

#include <array>
#include <bit>
#include <cmath>

#include "ops/fixed_point.h"
#include "ops/operator.h"
#include "ops/option_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes softmax_shape(const ShapeContext& context) {
  require(!context.shape(0).empty(), "its input is a scalar");
  return same_shape(context);
}

template <class T, class Row>
Kernel for_each_row(const NodeView& node, Row row) {
  return [count = node.output().elements(), depth = node.output().shape.back(), row](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += depth) {
      row(std::span(io.in<T>(0) + start, depth), io.out<T>() + start);
    }
  };
}

Kernel float_softmax(const NodeView& node) {
  return for_each_row<float>(node, [beta = node.option(opt::beta)](std::span<const float> input, float* output) {
    const float largest = *std::max_element(input.begin(), input.end());
    float sum = 0;
    for (std::size_t index = 0; index < input.size(); ++index) {
      output[index] = std::exp((input[index] - largest) * beta);
      sum += output[index];
    }
    for (std::size_t index = 0; index < input.size(); ++index) output[index] /= sum;
  });
}

// Below, Qm.n is a fixed-point number with m integer and n fraction bits.
constexpr std::int32_t kOne = std::numeric_limits<std::int32_t>::max();

std::int32_t to_fixed(double value, int fraction_bits) {
  return static_cast<std::int32_t>(std::llround(std::ldexp(value, fraction_bits)));
}

/// e^x in Q0.31 for x <= 0 in Q5.26: a Taylor series about -1/8 for the part within a quarter, and a constant
/// factor for each bit of the rest.
std::int32_t fixed_exp(std::int32_t x) {
  if (x == 0) return kOne;
  constexpr std::int32_t kQuarter = 1 << 24;
  const std::int32_t part = (x & (kQuarter - 1)) - kQuarter;
  const std::int32_t t = part * 32 + (1 << 28);
  const std::int32_t t2 = multiply_q31(t, t);
  const std::int32_t t3_and_t4 = multiply_q31(t2, t) + shift_right_rounded(multiply_q31(t2, t2), 2);
  const std::int32_t series = t + shift_right_rounded(multiply_q31(t3_and_t4, to_fixed(1.0 / 3, 31)) + t2, 1);
  const std::int32_t centre = to_fixed(std::exp(-0.125), 31);
  std::int32_t result = centre + multiply_q31(centre, series);

  const std::int64_t rest = std::int64_t{part} - x;
  for (int power = -2; power <= 4; ++power) {
    if (((rest >> (26 + power)) & 1) != 0)
      result = multiply_q31(result, to_fixed(std::exp(-std::ldexp(1.0, power)), 31));
  }
  return result;
}

/// 1 / (1 + x) for x in 0..1, both Q0.31, by three Newton steps in Q2.29.
std::int32_t fixed_reciprocal(std::int32_t x) {
  const auto half_denominator = static_cast<std::int32_t>((std::int64_t{x} + kOne + 1) / 2);
  std::int32_t estimate = to_fixed(48.0 / 17, 29) + multiply_q31(half_denominator, to_fixed(-32.0 / 17, 29));
  for (int step = 0; step < 3; ++step) {
    const std::int32_t error = (1 << 29) - multiply_q31(half_denominator, estimate);
    estimate += saturate(std::int64_t{multiply_q31(estimate, error)} * 4);
  }
  return saturate(std::int64_t{estimate} * 2);
}

/// The exponential of each distance below a row's largest value.
std::array<std::int32_t, 256> exponential_table(double scale) {
  require(scale * 0x1p26 > 1, "beta times the input scale is {}, which is too small", scale);
  int exponent = 0;
  const std::int32_t mantissa =
      saturate(std::llround(std::frexp(std::min(scale * 0x1p26, 0x1p31 - 1), &exponent) * 0x1p31));
  const auto radius = static_cast<int>(std::ldexp(31.0, 26 - exponent));
  std::array<std::int32_t, 256> table{};
  for (int distance = 0; distance <= std::min(radius, 255); ++distance) {
    table[distance] = fixed_exp(multiply_q31(wrap(std::int64_t{-distance} << exponent), mantissa));
  }
  return table;
}

template <class T>
Kernel quantized_softmax(const NodeView& node) {
  constexpr int kLowest = std::numeric_limits<T>::min();
  require(std::abs(node.output().scale() * 256 - 1) < 1e-3F && node.output().zero_point() == kLowest,
          "its output must have scale 1/256 and zero point {}", kLowest);
  const auto table = exponential_table(double{node.option(opt::beta)} * node.input(0).scale());
  return for_each_row<T>(node, [table](std::span<const T> input, T* output) {
    const T largest = *std::max_element(input.begin(), input.end());
    std::int64_t sum = 0;  // Q.19
    for (const T value : input) sum += shift_right_rounded(table[largest - value], 12);
    // The sum is (1 + fraction) * 2^magnitude.
    const int top_bit = 63 - std::countl_zero(static_cast<std::uint64_t>(sum));
    const int magnitude = top_bit - 19;
    const std::int32_t reciprocal =
        fixed_reciprocal(wrap(((sum - (std::int64_t{1} << top_bit)) << (62 - top_bit)) >> 31));
    for (std::size_t index = 0; index < input.size(); ++index) {
      const std::int32_t share =
          shift_right_rounded(multiply_q31(reciprocal, table[largest - input[index]]), magnitude + 23);
      output[index] = static_cast<T>(std::min(share, 255) + kLowest);
    }
  });
}

}  // namespace

std::vector<Operator> softmax_operators() {
  return {{.code = Op::SOFTMAX,
           .options = {9, {{0, opt::beta}}},
           .shape = softmax_shape,
           .variants = {{{f32}, {f32}, 1, float_softmax},
                        {{u8}, {u8}, 1, quantized_softmax<std::uint8_t>},
                        {{i8}, {i8}, 2, quantized_softmax<std::int8_t>}},
           .quantization = {QuantizationRule::Kind::kFixed, 1.0F / 256, -128}}};
}

}  // namespace hone
