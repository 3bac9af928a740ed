// SOFTMAX and LOG_SOFTMAX over the last axis.

#include "ops/reference/softmax.h"

#include <bit>
#include <cmath>

#include "ops/reference/quantized_function.h"
#include "ops/reference/transcendental.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr Bounds<double> kUnit{2.0 / 65535 * -32768, 2.0 / 65535 * 32767};

template <class T, class Out = T, class Row>
Kernel for_each_row(const NodeView& node, Row row) {
  return [count = node.output().elements(), depth = node.output().shape.back(), row](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += depth) {
      row(std::span(io.in<T>(0) + start, depth), io.out<Out>() + start);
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

Kernel float_log_softmax(const NodeView& node) {
  return for_each_row<float>(node, [](std::span<const float> input, float* output) {
    const float largest = *std::max_element(input.begin(), input.end());
    float sum = 0;
    for (const float value : input) sum += std::exp(value - largest);
    const float log_sum = std::log(sum);
    for (const float value : input) *output++ = value - largest - log_sum;
  });
}

void require_output(const NodeView& node, int steps, int zero_point) {
  require(std::abs(node.output().scale() * static_cast<float>(steps) - 1) < 1e-3F &&
              node.output().zero_point() == zero_point,
          "its output must have scale 1/{} and zero point {}", steps, zero_point);
}

template <class T, class Out = T>
Kernel quantized_softmax(const NodeView& node) {
  constexpr int kBits = 8 * sizeof(Out);
  constexpr int kLowest = std::is_signed_v<Out> ? -(1 << (kBits - 1)) : 0;
  const Distances table = Distances::of_softmax(node);
  return for_each_row<T, Out>(node, [table](std::span<const T> input, Out* output) {
    const T largest = *std::max_element(input.begin(), input.end());
    const Multiplier to_share = share_multiplier(table.sum(input, largest), kBits);
    for (const T value : input) {
      const std::int32_t share = to_share.apply(table.exponentials[largest - value]);
      *output++ = static_cast<Out>(std::min(share, (1 << kBits) - 1) + kLowest);
    }
  });
}

template <class T>
Kernel quantized_log_softmax(const NodeView& node) {
  constexpr int kHighest = std::numeric_limits<T>::max();
  require_output(node, 16, kHighest);
  return for_each_row<T>(node, [table = Distances(node.input(0).scale())](std::span<const T> input, T* output) {
    const T largest = *std::max_element(input.begin(), input.end());
    const std::int64_t log_sum = log_q26(saturate(table.sum(input, largest)));
    for (const T value : input) {
      const std::int32_t steps = shift_right_rounded(saturate(table.logarithms[largest - value] - log_sum), 22);
      *output++ = static_cast<T>(std::max(steps, -255) + kHighest);
    }
  });
}

Kernel int16_softmax(const NodeView& node) {
  return for_each_row<std::int16_t>(
      node, [terms = Int16Softmax(node)](std::span<const std::int16_t> input, std::int16_t* output) {
        const auto& [multiplier, exponential, reciprocal] = terms;
        const std::int16_t largest = *std::max_element(input.begin(), input.end());
        std::int64_t sum = 0;
        for (std::size_t index = 0; index < input.size(); ++index) {
          output[index] = exponential(std::max(multiplier.apply(input[index] - largest), -65535) + 32767);
          sum += output[index];
        }
        const int top_bit = 63 - std::countl_zero(static_cast<std::uint64_t>(sum));
        const std::int64_t inverse =
            reciprocal(std::min<std::int64_t>((((sum << 17 >> top_bit) + 1) >> 1) - (3 << 15), 32767));
        for (std::int16_t& value : std::span(output, input.size())) {
          const std::int64_t share = (value * inverse + (std::int64_t{1} << (top_bit - 1))) >> top_bit;
          value = static_cast<std::int16_t>(std::clamp<std::int64_t>(share, 0, 32767));
        }
      });
}

}  // namespace

Distances::Distances(double scale) {
  require(scale * 0x1p26 > 1, "beta times the input scale is {}, which is too small", scale);
  int exponent = 0;
  const std::int32_t mantissa =
      saturate(std::llround(std::frexp(std::min(scale * 0x1p26, 0x1p31 - 1), &exponent) * 0x1p31));
  const auto radius = static_cast<int>(std::ldexp(31.0, 26 - exponent));
  logarithms.fill(std::numeric_limits<std::int32_t>::min());
  for (int distance = 0; distance <= std::min(radius, 255); ++distance) {
    logarithms[distance] = multiply_q31(wrap(std::int64_t{-distance} << exponent), mantissa);
    exponentials[distance] = exp_q31(logarithms[distance]);
  }
}

Distances Distances::of_softmax(const NodeView& node) {
  const DataType type = node.output().type;
  require_output(node, 1 << bit_width(type), static_cast<int>(integer_range(type).lowest));
  return Distances(double{node.option(opt::beta)} * node.input(0).scale());
}

Int16Softmax::Int16Softmax(const NodeView& node)
    : multiplier(Multiplier::from(double{node.input(0).scale()} * node.option(opt::beta) / (10.0 / 65535))),
      exponential({-10, 0}, kUnit, [](double x) { return std::exp(x); }),
      reciprocal({0, 1}, kUnit, [](double x) { return 1 / (1 + x); }) {
  require_output(node, 32768, 0);
}

Multiplier share_multiplier(std::int64_t sum, int bits) {
  // The sum is (1 + fraction) * 2^magnitude.
  const int top_bit = 63 - std::countl_zero(static_cast<std::uint64_t>(sum));
  const int magnitude = top_bit - 19;
  return {reciprocal_q31(wrap(((sum - (std::int64_t{1} << top_bit)) << (62 - top_bit)) >> 31)), bits - 31 - magnitude};
}

[[gnu::cold]] std::vector<Operator> softmax_operators() {
  return {{.code = Op::SOFTMAX,
           .options = {9, {{0, opt::beta}}},
           .shape = row_shape,
           .variants = {{{f32}, {f32}, 1, float_softmax},
                        {{u8}, {u8}, 1, quantized_softmax<std::uint8_t>},
                        {{i8}, {i8}, 2, quantized_softmax<std::int8_t>},
                        {{u8}, {i16}, 1, quantized_softmax<std::uint8_t, std::int16_t>},
                        {{i8}, {i16}, 2, quantized_softmax<std::int8_t, std::int16_t>},
                        {{i16}, {i16}, 3, int16_softmax}},
           .quantization = {QuantizationRule::Kind::kFixed, 1.0F / 256, -128},
           .traits = kSeeksExtreme},
          {.code = Op::LOG_SOFTMAX,
           .options = {36},
           .shape = row_shape,
           .variants = {{{f32}, {f32}, 1, float_log_softmax},
                        {{u8}, {u8}, 1, quantized_log_softmax<std::uint8_t>},
                        {{i8}, {i8}, 2, quantized_log_softmax<std::int8_t>}},
           .quantization = {QuantizationRule::Kind::kFixed, 1.0F / 16, 127},
           .traits = kSeeksExtreme}};
}

}  // namespace hone
