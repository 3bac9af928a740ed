// The operands of an LSTM cell, and its kernels.
#pragma once

#include <array>
#include <optional>

#include "ops/recurrent/sequence.h"
#include "ops/reference/fixed_point.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<float> cell_clip{"cell_clip"};
inline constexpr OptionKey<float> projection_clip{"proj_clip"};
}  // namespace opt

/// In the order of their operands. Without weights of its own, the input gate is 1 minus the forget gate.
enum LstmGate : int { kInputGate, kForgetGate, kCellGate, kOutputGate, kLstmGates };

/// Which inputs of a node belong to one direction. The defaults are those of a layer that has only one.
struct LstmOperands {
  /// An index past any node's inputs.
  static constexpr int kAbsent = 64;

  int data = 0;
  int first_weights = 1;
  int output_state = 18;
  int first_norm = 20;
  int second_data = kAbsent;
  int first_second_weights = kAbsent;

  int weights(int gate) const { return first_weights + gate; }
  int recurrent(int gate) const { return first_weights + 4 + gate; }
  int peephole(int gate) const { return gate == kCellGate ? kAbsent : first_weights + 8 + std::min(gate, 2); }
  int bias(int gate) const { return first_weights + 11 + gate; }
  int projection() const { return first_weights + 15; }
  int projection_bias() const { return first_weights + 16; }
  int cell_state() const { return output_state + 1; }
  int norm(int gate) const { return first_norm + gate; }
  int second_weights(int gate) const { return first_second_weights + gate; }

  int first_gate(const NodeView& node) const { return node.has_input(weights(kInputGate)) ? kInputGate : kForgetGate; }
  int cells(const NodeView& node) const { return node.input(weights(kOutputGate)).shape[0]; }
  int results(const NodeView& node) const {
    return node.has_input(projection()) ? node.input(projection()).shape[0] : cells(node);
  }
};

inline constexpr LstmOperands kOneWay;

/// One direction with float activations, and float or integer weights.
Kernel float_lstm(const NodeView& node, const LstmOperands& at, const Sequence& sequence, bool backwards);

/// The terms of a cell with INT8 activations and weights, and INT16 gates and cells.
struct IntegerLstm {
  explicit IntegerLstm(const NodeView& node);

  struct Gate {
    Multiplier data;
    Multiplier recurrent;
    Multiplier peephole;
    Multiplier norm;
    std::int32_t least_variance = 1;
  };

  int cells;
  int results;
  bool has_input_gate;
  int data_zero;
  int state_zero;
  int hidden_zero = 0;
  /// The integer bits of the cell state.
  int cell_bits = 0;
  int cell_clip = 0;
  int projection_clip = 0;
  std::array<Gate, kLstmGates> gates;
  Multiplier hidden_factor;
  std::optional<Multiplier> projection;
};

Kernel integer_lstm(const NodeView& node, const Sequence& sequence);

/// For each gate, the scales of the sum of its two matrix products, of the input's product and of the recurrent one.
inline constexpr std::size_t kNarrowLstmIntermediates = 12;

/// Like integer_lstm(), but each matrix product passes through INT8.
Kernel narrow_lstm(const NodeView& node, const Sequence& sequence);

/// The older form of LSTM, which has five inputs and four outputs of its own.
Shapes basic_lstm_shapes(const ShapeContext& context);
Kernel basic_lstm(const NodeView& node);

}  // namespace hone
