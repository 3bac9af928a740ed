// Gates are summed in Q3.12 and open in Q0.15. The cell's scale is a power of two.

#include "ops/recurrent/lstm_integer.h"

#include <array>
#include <cmath>

#include "ops/recurrent/lstm.h"
#include "ops/reference/dot.h"
#include "ops/reference/transcendental.h"

namespace hone {
namespace {

/// A scale for each gate, and one for the result before its projection.
constexpr std::size_t kIntermediates = kLstmGates + 1;

/// The logistic function or tanh of a Q0.15 gate. Each takes some 50 ns to work out, so the results are remembered.
class Squash {
 public:
  static Squash logistic() {
    return {32767, [](std::int16_t x, int /*bits*/) { return logistic_q15(x); }, 0};
  }
  static Squash tanh(int integer_bits) { return {0, tanh_q15, integer_bits}; }

  std::int16_t operator()(std::int16_t x) {
    const int magnitude = std::abs(x);
    std::int16_t& below = results_[magnitude];
    if (below == 0) below = function_(static_cast<std::int16_t>(-magnitude), integer_bits_);
    return static_cast<std::int16_t>(x > 0 ? pair_sum_ - below : below);
  }

 private:
  using Function = std::int16_t (*)(std::int16_t, int);
  Squash(int pair_sum, Function function, int integer_bits)
      : pair_sum_(pair_sum), function_(function), integer_bits_(integer_bits) {}

  /// f(x) + f(-x).
  int pair_sum_;
  Function function_;
  int integer_bits_;
  /// Of 0, -1, -2 and so on; 0 where it is not known yet.
  std::vector<std::int16_t> results_ = std::vector<std::int16_t>(32769);
};

class IntegerCell {
 public:
  explicit IntegerCell(const NodeView& node)
      : terms_(node),
        cell_tanh_(Squash::tanh(terms_.cell_bits)),
        data_(node.input(0).shape.back()),
        state_(terms_.results),
        hidden_(terms_.cells) {
    values_.fill(hidden_);
  }

  void step(const Operands& io, int batch, int row) {
    std::int8_t* output = io.state<std::int8_t>(kOneWay.output_state) + batch * terms_.results;
    std::int16_t* cell = io.state<std::int16_t>(kOneWay.cell_state()) + batch * terms_.cells;
    center(io.in<std::int8_t>(0) + row * data_.size(), terms_.data_zero, data_);
    center(output, terms_.state_zero, state_);
    const std::int16_t* admit = terms_.has_input_gate ? open_gate(io, kInputGate, cell) : nullptr;
    const std::int16_t* keep = open_gate(io, kForgetGate, cell);
    const std::int16_t* candidate = open_gate(io, kCellGate, cell);
    for (int index = 0; index < terms_.cells; ++index) {
      const int share = admit != nullptr ? admit[index] : 32767 - keep[index];
      const int sum = shift_right_rounded(keep[index] * cell[index], 15) +
                      shift_right_rounded(share * candidate[index], 15 + terms_.cell_bits);
      cell[index] = static_cast<std::int16_t>(clipped(narrow<std::int16_t>(sum), terms_.cell_clip));
    }
    const std::int16_t* emit = open_gate(io, kOutputGate, cell);
    for (int index = 0; index < terms_.cells; ++index) {
      const std::int64_t steps = terms_.hidden_factor.apply(emit[index] * cell_tanh_(cell[index]));
      hidden_[index] = static_cast<std::int16_t>(narrow<std::int8_t>(steps + terms_.hidden_zero) - terms_.hidden_zero);
    }
    for (int index = 0; index < terms_.results; ++index) {
      output[index] =
          static_cast<std::int8_t>(terms_.projection ? project(io, index) : hidden_[index] + terms_.hidden_zero);
    }
    std::copy_n(output, terms_.results, io.out<std::int8_t>() + row * terms_.results);
  }

 private:
  int project(const Operands& io, int index) const {
    const std::int64_t steps = scaled_sum(hidden_, io.in<std::int8_t>(kOneWay.projection()), index,
                                          io.in<std::int32_t>(kOneWay.projection_bias()), *terms_.projection);
    return clipped(narrow<std::int8_t>(steps + terms_.state_zero), terms_.projection_clip);
  }

  /// The mean and the normalised values carry ten more bits.
  void normalize(const IntegerLstm::Gate& gate, std::vector<std::int16_t>& values, const std::int16_t* factors,
                 const std::int32_t* bias) const {
    std::int64_t sum = 0;
    for (const std::int16_t value : values) sum += value;
    const std::int64_t squares = integer_dot<std::int64_t>(values.data(), values.data(), terms_.cells);
    const std::int64_t mean = sum * 1024 / terms_.cells;
    const std::int32_t variance = wrap((squares * ((1 << 20) / terms_.cells) - mean * mean) / (1 << 20));
    const Multiplier inverse = inverse_root_multiplier(variance < 1 ? gate.least_variance : variance);
    for (std::int16_t& value : values) {
      const std::int64_t weighted = wrap(std::int64_t{inverse.apply(wrap(1024 * value - mean))} * *factors++ + *bias++);
      value = narrow<std::int16_t>(gate.norm.apply(wrap((weighted + (weighted > 0 ? 512 : -512)) / 1024)));
    }
  }

  const std::int16_t* open_gate(const Operands& io, int which, const std::int16_t* cell) {
    const IntegerLstm::Gate& gate = terms_.gates[which];
    std::vector<std::int16_t>& values = values_[which];
    const auto* norm = io.in<std::int16_t>(kOneWay.norm(which));
    const auto* bias = io.in<std::int32_t>(kOneWay.bias(which));
    const auto* peephole = io.in<std::int16_t>(kOneWay.peephole(which));
    for (int index = 0; index < terms_.cells; ++index) {
      std::int16_t& value = values[index];
      const auto add = [&](std::int64_t term) { value = narrow<std::int16_t>(value + term); };
      value = 0;
      add(scaled_sum(data_, io.in<std::int8_t>(kOneWay.weights(which)), index, norm != nullptr ? nullptr : bias,
                     gate.data));
      add(scaled_sum(state_, io.in<std::int8_t>(kOneWay.recurrent(which)), index, nullptr, gate.recurrent));
      if (peephole != nullptr) add(gate.peephole.apply(peephole[index] * cell[index]));
    }
    if (norm != nullptr) normalize(gate, values, norm, bias);
    Squash& squash = which == kCellGate ? gate_tanh_ : logistic_;
    for (std::int16_t& value : values) value = squash(value);
    return values.data();
  }

  IntegerLstm terms_;
  std::array<std::vector<std::int16_t>, kLstmGates> values_;
  Squash logistic_ = Squash::logistic();
  Squash gate_tanh_ = Squash::tanh(3);
  Squash cell_tanh_;
  /// These three are less their zero points.
  std::vector<std::int16_t> data_;
  std::vector<std::int16_t> state_;
  std::vector<std::int16_t> hidden_;
};

}  // namespace

IntegerLstm::IntegerLstm(const NodeView& node)
    : cells(kOneWay.cells(node)),
      results(kOneWay.results(node)),
      has_input_gate(kOneWay.first_gate(node) == kInputGate),
      data_zero(node.input(0).zero_point()),
      state_zero(node.input(kOneWay.output_state).zero_point()) {
  const std::vector<TensorId>& inner = node.node().intermediates;
  require(inner.size() == kIntermediates,
          "it has {} intermediate tensors; its integer form needs {}, or {} in a one-step LSTM", inner.size(),
          kIntermediates, kNarrowLstmIntermediates);
  require(rank_of(node.input(kOneWay.recurrent(kOutputGate)).shape) == 2, "its integer form has no diagonal weights");
  const float cell_scale = node.input(kOneWay.cell_state()).scale();
  const float power = std::round(std::log2(cell_scale));
  require(std::abs(std::log2(cell_scale) - power) < 1e-3F && power >= -15 && power <= -9,
          "its cell state has scale {}, and needs a power of two from 2^-15 to 2^-9", cell_scale);
  cell_bits = 15 + static_cast<int>(power);
  cell_clip = clip_steps(node.option(opt::cell_clip), cell_scale, 32767);
  projection_clip = clip_steps(node.option(opt::projection_clip), node.output().scale(), 127);

  const float state_scale = node.input(kOneWay.output_state).scale();
  for (int index = kOneWay.first_gate(node); index < kLstmGates; ++index) {
    Gate& gate = gates[index];
    const bool is_normalized = node.has_input(kOneWay.norm(index));
    const float sum_scale = is_normalized ? node.graph().tensors[inner[index]].scale() : 0x1p-12F;
    const auto factor = [&](int weights, double scale) {
      return node.has_input(weights) ? Multiplier::from(node.input(weights).scale() * scale / sum_scale) : Multiplier();
    };
    gate.data = factor(kOneWay.weights(index), node.input(0).scale());
    gate.recurrent = factor(kOneWay.recurrent(index), state_scale);
    gate.peephole = factor(kOneWay.peephole(index), std::exp2(power));
    if (!is_normalized) continue;
    const float norm_scale = node.input(kOneWay.norm(index)).scale();
    gate.norm = Multiplier::from(norm_scale * 0x1p12);
    gate.least_variance = std::max(1, saturate(std::llrint(std::trunc(10000 * norm_scale))));
  }
  const Tensor& hidden = node.graph().tensors[inner.back()];
  require(hidden.zero_point() >= -128 && hidden.zero_point() <= 127, "its hidden zero point does not fit INT8");
  // Before a projection LiteRT negates it, which shows only where a value saturates.
  hidden_zero = node.has_input(kOneWay.projection()) ? -hidden.zero_point() : hidden.zero_point();
  hidden_factor = Multiplier::from(0x1p-30 / hidden.scale());
  if (node.has_input(kOneWay.projection())) {
    projection = Multiplier::from(double{node.input(kOneWay.projection()).scale()} * hidden.scale() / state_scale);
  }
}

Kernel integer_lstm(const NodeView& node, const Sequence& sequence) {
  return [cell = IntegerCell(node), sequence](const Operands& io) mutable {
    sequence.for_each(false, [&](int batch, int row) { cell.step(io, batch, row); });
  };
}

}  // namespace hone
