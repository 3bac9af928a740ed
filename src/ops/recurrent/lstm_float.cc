#include <array>
#include <cmath>
#include <numeric>

#include "ops/recurrent/lstm.h"
#include "ops/reference/activation.h"
#include "ops/reference/matrix_product.h"

namespace hone {
namespace {

/// An operand that multiplies a vector: a matrix, the diagonal of one, or nothing where it is left out.
class Weights {
 public:
  Weights() = default;
  Weights(const NodeView& node, int input) : input_(input) {
    if (!node.has_input(input)) return;
    const Tensor& tensor = node.input(input);
    if (rank_of(tensor.shape) == 2) {
      matrix_.emplace(tensor, node.option(opt::asymmetric_inputs));
      return;
    }
    diagonal_size_ = tensor.shape[0];
    if (tensor.type != DataType::kFloat32) scales_.emplace(tensor, 0);
  }

  void add(const Operands& io, const float* vector, float* results) {
    if (matrix_) matrix_->add(io.inputs[input_], vector, results);
    for (int index = 0; index < diagonal_size_; ++index) {
      const float weight = scales_ ? scales_->at(index) * static_cast<float>(io.in<std::int8_t>(input_)[index])
                                   : io.in<float>(input_)[index];
      results[index] += weight * vector[index];
    }
  }

 private:
  int input_ = 0;
  std::optional<MatrixProduct> matrix_;
  int diagonal_size_ = 0;
  std::optional<WeightScales> scales_;
};

void normalize(std::span<float> values, const float* factors, const float* bias) {
  const auto count = static_cast<float>(values.size());
  const float mean = std::accumulate(values.begin(), values.end(), 0.0F) / count;
  float squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const float inverse = 1 / std::sqrt(squares / count + 1e-8F);
  for (float& value : values) value = (value - mean) * inverse * *factors++ + *bias++;
}

void clip(std::span<float> values, float limit) {
  if (!(limit > 0)) return;
  for (float& value : values) value = std::clamp(value, -limit, limit);
}

class FloatCell {
 public:
  FloatCell(const NodeView& node, const LstmOperands& at)
      : at_(at),
        cells_(at.cells(node)),
        results_(at.results(node)),
        depth_(node.input(at.data).shape.back()),
        second_depth_(node.has_input(at.second_data) ? node.input(at.second_data).shape.back() : 0),
        has_input_gate_(at.first_gate(node) == kInputGate),
        projects_(node.has_input(at.projection())),
        activation_(node.option(opt::inner_activation)),
        cell_clip_(node.option(opt::cell_clip)),
        projection_clip_(node.option(opt::projection_clip)),
        projection_(node, at.projection()),
        hidden_(cells_) {
    for (int gate = at.first_gate(node); gate < kLstmGates; ++gate) {
      gates_[gate] = {{node, at.weights(gate)},
                      {node, at.second_weights(gate)},
                      {node, at.recurrent(gate)},
                      {node, at.peephole(gate)},
                      std::vector<float>(cells_)};
    }
  }

  /// Returns the new output state.
  std::span<const float> step(const Operands& io, int batch, int row) {
    const std::span output(io.state<float>(at_.output_state) + batch * results_, results_);
    const std::span cell(io.state<float>(at_.cell_state()) + batch * cells_, cells_);
    const auto open = [&](int gate) { return open_gate(io, gate, row, output.data(), cell.data()); };
    const float* admit = has_input_gate_ ? open(kInputGate) : nullptr;
    const float* keep = open(kForgetGate);
    const float* candidate = open(kCellGate);
    for (int index = 0; index < cells_; ++index) {
      cell[index] = keep[index] * cell[index] + (admit != nullptr ? admit[index] : 1 - keep[index]) * candidate[index];
    }
    clip(cell, cell_clip_);
    const float* emit = open(kOutputGate);
    std::copy(cell.begin(), cell.end(), hidden_.begin());
    activate(activation_, hidden_);
    for (int index = 0; index < cells_; ++index) hidden_[index] *= emit[index];
    if (projects_) {
      start_from_bias(io.in<float>(at_.projection_bias()), results_, output.data());
      projection_.add(io, hidden_.data(), output.data());
      clip(output, projection_clip_);
    } else {
      std::copy(hidden_.begin(), hidden_.end(), output.begin());
    }
    return output;
  }

 private:
  struct Gate {
    Weights data;
    Weights second_data;
    Weights recurrent;
    Weights peephole;
    std::vector<float> values;
  };

  const float* open_gate(const Operands& io, int index, int row, const float* output, const float* cell) {
    Gate& gate = gates_[index];
    float* values = gate.values.data();
    const auto* norm = io.in<float>(at_.norm(index));
    const auto* bias = io.in<float>(at_.bias(index));
    start_from_bias(norm != nullptr ? nullptr : bias, cells_, values);
    gate.data.add(io, io.in<float>(at_.data) + row * depth_, values);
    gate.second_data.add(io, io.in<float>(at_.second_data) + row * second_depth_, values);
    gate.recurrent.add(io, output, values);
    gate.peephole.add(io, cell, values);
    if (norm != nullptr) normalize(gate.values, norm, bias);
    if (index == kCellGate) {
      activate(activation_, gate.values);
    } else {
      std::transform(values, values + cells_, values, logistic);
    }
    return values;
  }

  LstmOperands at_;
  int cells_;
  int results_;
  int depth_;
  int second_depth_;
  bool has_input_gate_;
  bool projects_;
  Activation activation_;
  float cell_clip_;
  float projection_clip_;
  std::array<Gate, kLstmGates> gates_;
  Weights projection_;
  std::vector<float> hidden_;
};

}  // namespace

Kernel float_lstm(const NodeView& node, const LstmOperands& at, const Sequence& sequence, bool backwards) {
  const auto columns = backwards ? ResultColumns::backward(node, at.results(node)) : ResultColumns::forward(node);
  return [cell = FloatCell(node, at), sequence, backwards, columns](const Operands& io) mutable {
    sequence.for_each(backwards, [&](int batch, int row) {
      const std::span<const float> results = cell.step(io, batch, row);
      std::copy(results.begin(), results.end(), columns.row<float>(io, row));
    });
  };
}

}  // namespace hone
