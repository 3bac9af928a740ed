// The integer LSTM whose matrix products are cut to 8 bits. It normalises and opens its gates in float, and each
// operation there has LiteRT's order and precision, since the results are rounded to integers.

#include <array>
#include <cmath>

#include "ops/recurrent/lstm.h"
#include "ops/recurrent/lstm_integer.h"
#include "ops/reference/activation.h"
#include "ops/reference/dot.h"
#include "ops/reference/linear.h"

namespace hone {
namespace {

/// Cuts toward zero and saturates. NaN gives 0.
std::int16_t to_int16(float value) {
  return static_cast<std::int16_t>(std::isnan(value) ? 0.0F : std::clamp(value, -32768.0F, 32767.0F));
}

std::int16_t float_tanh_q15(float value) { return to_int16(std::tanh(value) * 0x1p15F); }
std::int16_t float_logistic_q15(float value) { return to_int16(logistic(value) * 0x1p15F); }

/// One of a gate's two matrix products, which passes through INT8 on its way to the scale of their sum.
class NarrowProduct {
 public:
  NarrowProduct() = default;
  NarrowProduct(const Tensor& vector, const Tensor& matrix, const Tensor& product, const Tensor& sum)
      : to_product_(Multiplier::from(matrix.scale() * vector.scale() / product.scale())),
        to_sum_(Multiplier::from(product.scale() / sum.scale())),
        zero_(product.zero_point()) {
    require(zero_ >= -128 && zero_ <= 127, "the zero point {} of an intermediate tensor does not fit INT8", zero_);
  }

  std::int64_t operator()(const std::vector<std::int16_t>& vector, const std::int8_t* matrix, int row) const {
    return to_sum_.apply(
        narrow<std::int8_t>(std::int64_t{scaled_sum(vector, matrix, row, nullptr, to_product_)} + zero_) - zero_);
  }

 private:
  Multiplier to_product_;
  Multiplier to_sum_;
  std::int32_t zero_ = 0;
};

/// Leaves the values in Q3.12. The bias has ten more bits than the factors.
void normalize_integers(std::vector<std::int16_t>& values, const std::int16_t* factors, const std::int32_t* bias,
                        float scale) {
  float sum = 0;
  float squares = 0;
  for (const float value : values) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<float>(values.size());
  const float mean = sum / count;
  const float variance = squares / count - mean * mean;
  const float inverse = 1 / std::sqrt(variance > 0 ? variance : 1e-8F);
  for (std::int16_t& value : values) {
    const float weighted = (static_cast<float>(value) - mean) * inverse * static_cast<float>(*factors++) * scale;
    value = to_int16(std::round((weighted + static_cast<float>(*bias++) * (scale * 0x1p-10F)) * 0x1p12F));
  }
}

class NarrowCell {
 public:
  explicit NarrowCell(const NodeView& node)
      : cells_(kOneWay.cells(node)),
        results_(kOneWay.results(node)),
        data_zero_(node.input(0).zero_point()),
        state_zero_(node.input(kOneWay.output_state).zero_point()),
        data_(node.input(0).shape.back()),
        state_(results_),
        hidden_(cells_) {
    const auto demand = [](bool holds, std::string_view what) {
      require(holds, "its form with {} intermediate tensors {}", kNarrowLstmIntermediates, what);
    };
    demand(kOneWay.first_gate(node) == kForgetGate, "has no input gate");
    demand(node.has_input(kOneWay.projection()), "needs a projection");
    demand(node.input(kOneWay.cell_state()).scale() == 0x1p-15F, "needs a cell state of scale 2^-15");
    const Tensor& state = node.input(kOneWay.output_state);
    for (int index = kForgetGate; index < kLstmGates; ++index) {
      demand(!node.has_input(kOneWay.peephole(index)), "has no peepholes");
      demand(node.has_input(kOneWay.norm(index)), "needs layer normalisation");
      const auto inner = [&](int which) -> const Tensor& {
        return node.graph().tensors[node.node().intermediates[3 * index + which]];
      };
      gates_[index] = {.data = {node.input(0), node.input(kOneWay.weights(index)), inner(1), inner(0)},
                       .recurrent = {state, node.input(kOneWay.recurrent(index)), inner(2), inner(0)},
                       .norm_scale = node.input(kOneWay.norm(index)).scale(),
                       .values = std::vector<std::int16_t>(cells_)};
    }
    const float cell_clip = node.option(opt::cell_clip);
    cell_clip_ = cell_clip < 1 ? clip_steps(cell_clip, 0x1p-15F, 32767) : 0;
    projection_clip_ = clip_steps(node.option(opt::projection_clip), node.output().scale(), 127);
    projection_ = Multiplier::from(node.input(kOneWay.projection()).scale() * 0x1p-15F / state.scale());
  }

  void step(const Operands& io, int batch, int row) {
    std::int8_t* output = io.state<std::int8_t>(kOneWay.output_state) + batch * results_;
    std::int16_t* cell = io.state<std::int16_t>(kOneWay.cell_state()) + batch * cells_;
    center(io.in<std::int8_t>(0) + row * data_.size(), data_zero_, data_);
    center(output, state_zero_, state_);
    const std::int16_t* keep = open_gate(io, kForgetGate);
    const std::int16_t* candidate = open_gate(io, kCellGate);
    const std::int16_t* emit = open_gate(io, kOutputGate);
    for (int index = 0; index < cells_; ++index) {
      const int sum = shift_right_rounded(keep[index] * cell[index], 15) +
                      shift_right_rounded((32767 - keep[index]) * candidate[index], 15);
      cell[index] = static_cast<std::int16_t>(clipped(narrow<std::int16_t>(sum), cell_clip_));
      const int squashed = float_tanh_q15(static_cast<float>(cell[index]) * 0x1p-15F);
      hidden_[index] = static_cast<std::int16_t>(shift_right_rounded(emit[index] * squashed, 15));
    }
    const auto* bias = io.in<std::int32_t>(kOneWay.projection_bias());
    for (int index = 0; index < results_; ++index) {
      const std::int64_t sum =
          integer_dot(hidden_.data(), io.in<std::int8_t>(kOneWay.projection()) + index * cells_, cells_);
      const std::int64_t steps = scale_wide_sum(sum + (bias != nullptr ? bias[index] : 0), projection_);
      output[index] = static_cast<std::int8_t>(clipped(narrow<std::int8_t>(steps + state_zero_), projection_clip_));
    }
    std::copy_n(output, results_, io.out<std::int8_t>() + row * results_);
  }

 private:
  struct Gate {
    NarrowProduct data;
    NarrowProduct recurrent;
    float norm_scale = 0;
    std::vector<std::int16_t> values;
  };

  const std::int16_t* open_gate(const Operands& io, int which) {
    Gate& gate = gates_[which];
    for (int index = 0; index < cells_; ++index) {
      std::int64_t sum = gate.data(data_, io.in<std::int8_t>(kOneWay.weights(which)), index);
      // LiteRT takes an exponent for the mantissa of the output gate's recurrent factor, so that term rounds to 0.
      if (which != kOutputGate) sum += gate.recurrent(state_, io.in<std::int8_t>(kOneWay.recurrent(which)), index);
      gate.values[index] = narrow<std::int16_t>(sum);
    }
    normalize_integers(gate.values, io.in<std::int16_t>(kOneWay.norm(which)), io.in<std::int32_t>(kOneWay.bias(which)),
                       gate.norm_scale);
    for (std::int16_t& value : gate.values) {
      const float real = static_cast<float>(value) * 0x1p-12F;
      value = which == kCellGate ? float_tanh_q15(real) : float_logistic_q15(real);
    }
    return gate.values.data();
  }

  int cells_;
  int results_;
  int data_zero_;
  int state_zero_;
  int cell_clip_ = 0;
  int projection_clip_ = 0;
  std::array<Gate, kLstmGates> gates_;
  Multiplier projection_;
  /// These two are less their zero points.
  std::vector<std::int16_t> data_;
  std::vector<std::int16_t> state_;
  std::vector<std::int16_t> hidden_;
};

}  // namespace

Kernel narrow_lstm(const NodeView& node, const Sequence& sequence) {
  return [cell = NarrowCell(node), sequence](const Operands& io) mutable {
    sequence.for_each(false, [&](int batch, int row) { cell.step(io, batch, row); });
  };
}

}  // namespace hone
