// LSTM's BASIC kernel: one matrix for all four gates, over the input joined to the last result. It gives its new
// states as outputs, and also keeps them where the old ones are variable tensors.

#include <cmath>

#include "ops/recurrent/lstm.h"
#include "ops/reference/activation.h"
#include "ops/reference/dot.h"
#include "ops/reference/transcendental.h"

namespace hone {
namespace {

enum Input : int { kData, kLastResult, kWeights, kBias, kLastCell };
enum Output : int { kResult, kCell, kJoined, kSums };

/// In the order of the matrix's rows.
template <class T>
struct Gates {
  T admit;
  T candidate;
  T keep;
  T emit;
};

struct FloatArithmetic {
  using Value = float;
  using Inner = float;

  static float sum(const Operands& io, const float* joined, int depth, int row) {
    return io.in<float>(kBias)[row] + dot(joined, io.in<float>(kWeights) + row * depth, depth);
  }
  static std::pair<float, float> result_and_cell(const Gates<float>& sums, float last_cell) {
    const float cell = logistic(sums.admit) * std::tanh(sums.candidate) + logistic(sums.keep) * last_cell;
    return {logistic(sums.emit) * std::tanh(cell), cell};
  }
};

/// Data and results are Q0.7 about 128, sums Q3.12 and cells Q4.11.
struct IntegerArithmetic {
  using Value = std::uint8_t;
  using Inner = std::int16_t;

  explicit IntegerArithmetic(const NodeView& node)
      : weight_zero(node.input(kWeights).zero_point()),
        multiplier(Multiplier::from(0x1p12 * node.input(kBias).scale())) {
    require(std::abs(node.output(kCell).scale() * 0x1p11F - 1) < 1e-3F, "its cell state must have the scale 2^-11");
  }

  static Inner narrow(std::int32_t value) { return static_cast<Inner>(std::clamp(value, -32768, 32767)); }
  static std::int32_t times(std::int32_t a, std::int32_t b) { return (a * b + (1 << 14)) >> 15; }

  Inner sum(const Operands& io, const Value* joined, int depth, int row) const {
    const Value* weights = io.in<Value>(kWeights) + row * depth;
    std::int64_t total = io.in<std::int32_t>(kBias)[row];
    for (int index = 0; index < depth; ++index) total += (joined[index] - 128) * (weights[index] - weight_zero);
    // LiteRT has only its fast kernel for this, whose shift rounds halves up.
    const std::int64_t scaled = Multiplier{multiplier.mantissa, std::max(multiplier.exponent, 0)}.apply(wrap(total));
    const int shift = std::max(-multiplier.exponent, 0);
    return narrow(wrap((scaled + ((std::int64_t{1} << shift) >> 1)) >> shift));
  }
  static std::pair<Value, Inner> result_and_cell(const Gates<Inner>& sums, Inner last_cell) {
    const std::int32_t fresh = shift_right_rounded(times(logistic_q15(sums.admit), tanh_q15(sums.candidate, 3)), 4);
    const Inner cell = narrow(fresh + times(logistic_q15(sums.keep), last_cell));
    const std::int32_t result = shift_right_rounded(times(logistic_q15(sums.emit), tanh_q15(narrow(2 * cell), 3)), 8);
    return {static_cast<Value>(128 + std::clamp(result, -128, 127)), cell};
  }

  int weight_zero;
  Multiplier multiplier;
};

template <class Arithmetic>
Kernel run_cell(const NodeView& node, Arithmetic arithmetic) {
  using Value = typename Arithmetic::Value;
  using Inner = typename Arithmetic::Inner;
  return [arithmetic, batches = node.input(kData).shape[0], depth = node.input(kData).shape[1],
          cells = node.output().shape[1], keeps_result = node.input(kLastResult).is_variable,
          keeps_cell = node.input(kLastCell).is_variable](const Operands& io) {
    for (int batch = 0; batch < batches; ++batch) {
      Value* joined = io.out<Value>(kJoined) + batch * (depth + cells);
      Inner* sums = io.out<Inner>(kSums) + batch * kLstmGates * cells;
      std::copy_n(io.in<Value>(kData) + batch * depth, depth, joined);
      std::copy_n(io.in<Value>(kLastResult) + batch * cells, cells, joined + depth);
      for (int row = 0; row < kLstmGates * cells; ++row) sums[row] = arithmetic.sum(io, joined, depth + cells, row);
      for (int at = batch * cells; at < (batch + 1) * cells; ++at, ++sums) {
        std::tie(io.out<Value>(kResult)[at], io.out<Inner>(kCell)[at]) = Arithmetic::result_and_cell(
            {sums[0], sums[cells], sums[2 * cells], sums[3 * cells]}, io.in<Inner>(kLastCell)[at]);
      }
    }
    if (keeps_result) std::copy_n(io.out<Value>(kResult), batches * cells, io.state<Value>(kLastResult));
    if (keeps_cell) std::copy_n(io.out<Inner>(kCell), batches * cells, io.state<Inner>(kLastCell));
  };
}

}  // namespace

Shapes basic_lstm_shapes(const ShapeContext& context) {
  require(context.option(opt::inner_activation) == Activation::kTanh && context.option(opt::cell_clip) == 0,
          "its BASIC kernel must have the activation TANH and no clip");
  const Shape& data = context.shape(kData, 2);
  check_operand(context, kLastResult, {data[0], kUnknownSize});
  const std::int32_t cells = context.shape(kLastResult)[1];
  const bool is_sized = data[1] != kUnknownSize && cells != kUnknownSize;
  const std::int32_t joined = is_sized ? to_size(std::int64_t{data[1]} + cells) : kUnknownSize;
  const std::int32_t sums = is_sized ? to_size(std::int64_t{kLstmGates} * cells) : kUnknownSize;
  check_operand(context, kWeights, {sums, joined});
  check_operand(context, kBias, {sums});
  check_operand(context, kLastCell, {data[0], cells});
  return {{data[0], cells}, {data[0], cells}, {data[0], joined}, {data[0], sums}};
}

Kernel basic_lstm(const NodeView& node) {
  if (node.input(kData).type == DataType::kUInt8) return run_cell(node, IntegerArithmetic(node));
  for (int input = kData; input <= kLastCell; ++input) {
    require(node.input(input).type == DataType::kFloat32, "its BASIC kernel takes only FLOAT32 or UINT8 throughout");
  }
  return run_cell(node, FloatArithmetic());
}

}  // namespace hone
