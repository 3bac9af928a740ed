// LSTM, GRU and RNN: one product for the inputs of all steps, and then the steps.
//
// TFLite's fused operators will not do: they keep their state from one run to the next, and neither take nor give it.

#include <algorithm>
#include <array>
#include <cmath>

#include "import/onnx/operator.h"
#include "passes/builder/scan.h"

namespace hone::onnx {
namespace {

/// The weights and activations of one direction.
struct Cell {
  Term recurrent;
  Term recurrent_bias;
  Term peepholes;
  std::vector<std::function<Term(const Term&)>> activations;
};

/// The next state from the weighted input and the last state. The first state is the output.
using Advance = Terms (*)(const Call&, const Cell&, const Term& input, const Terms& state);

struct CellKind {
  Advance advance;
  int states;
  Names activations;
};

Terms advance_rnn(const Call& /*call*/, const Cell& cell, const Term& input, const Terms& state) {
  return {cell.activations[0](input + dense(state[0], cell.recurrent))};
}

Terms advance_gru(const Call& call, const Cell& cell, const Term& input, const Terms& state) {
  const Term& last = state[0];
  const std::int64_t units = cell.recurrent.size(1);
  const Term sizes = call.out.ints({2 * units, units});
  const Terms inputs = split(input, 1, sizes);
  const bool resets_late = call.flag("linear_before_reset");
  const Terms weights = split(cell.recurrent, 0, sizes);
  const Terms products =
      resets_late ? split(dense(last, cell.recurrent, cell.recurrent_bias), 1, sizes) : Terms{dense(last, weights[0])};
  const Terms gates = split(cell.activations[0](inputs[0] + products[0]), 1, 2);
  const Term fresh =
      cell.activations[1](inputs[1] + (resets_late ? gates[1] * products[1] : dense(gates[1] * last, weights[1])));
  return {fresh + gates[0] * (last - fresh)};
}

/// The gates are in the order input, output, forget, cell.
Terms advance_lstm(const Call& call, const Cell& cell, const Term& input, const Terms& state) {
  const Terms sums = split(input + dense(state[0], cell.recurrent), 1, 4);
  const auto gate = [&](int index, const Term& memory) {
    return cell.activations[0](cell.peepholes ? sums[index] + split(cell.peepholes, 0, 3)[index] * memory
                                              : sums[index]);
  };
  const Term admitted = gate(0, state[1]);
  const Term memory = (call.flag("input_forget") ? 1 - admitted : gate(2, state[1])) * state[1] +
                      admitted * cell.activations[1](sums[3]);
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

/// For all directions. The lists of parameters have entries only for the functions that take one.
std::vector<std::function<Term(const Term&)>> read_activations(const Call& call, const CellKind& kind,
                                                               std::size_t count) {
  static constexpr std::array<std::string_view, 9> kFunctions = {
      "Sigmoid", "Tanh", "Relu", "Softsign", "Softplus", "LeakyRelu", "ThresholdedRelu", "Elu", "HardSigmoid"};
  constexpr int kFirstWithAlpha = 5;
  const Names names = call.has("activations") ? call.texts("activations") : kind.activations;
  require(!names.empty() && names.size() % kind.activations.size() == 0, "has {} activations", names.size());
  std::map<std::string_view, std::vector<float>> lists = {{"alpha", call.reals("activation_alpha")},
                                                          {"beta", call.reals("activation_beta")}};
  const double limit = call.real("clip", HUGE_VALF);
  std::vector<std::function<Term(const Term&)>> activations;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view name = names[index % names.size()];
    const auto* function = std::ranges::find(kFunctions, to_lower(name), to_lower);
    require(function != kFunctions.end(), "activation {} is not supported", quote(name));
    std::vector<Attribute> parameters;
    for (auto& [key, values] : lists) {
      const bool takes_it = key == "alpha" ? function >= &kFunctions[kFirstWithAlpha] : function == &kFunctions.back();
      if (!takes_it || values.empty()) continue;
      parameters.push_back({.name = key, .floats = {values.front()}});
      values.erase(values.begin());
    }
    // The clip is not for the activation of an LSTM's memory.
    const double bound = index % kind.activations.size() == 2 ? kInfinity : limit;
    activations.emplace_back([&call, function, parameters, bound](const Term& x) {
      Call applied = call.with({clamp(x, -bound, bound)});
      for (const Attribute& parameter : parameters) applied.attributes[parameter.name] = &parameter;
      return translate_as(*function, applied);
    });
  }
  return activations;
}

/// The final states, and then the outputs of all steps. `lengths` is absent if no sequence is shorter than the rest.
Terms run_direction(const Call& call, const CellKind& kind, const Cell& cell, const Term& inputs, const Terms& start,
                    const Term& lengths, bool is_reversed) {
  const Term count = size_of(inputs, 0);
  Terms results = (call.must_unroll ? scan_unrolled : scan)(count, start, [&](const Term& turn, const Terms& state) {
    const Term time = is_reversed ? count - 1 - turn : turn;
    Terms next = kind.advance(call, cell, element_at(inputs, time), state);
    next.push_back(next[0]);
    for (std::size_t index = 0; index < next.size(); ++index) {
      if (lengths)
        next[index] =
            select(less(time, expand_dims(lengths, 1)), next[index], index < state.size() ? Operand(state[index]) : 0);
      next[index] = call.out.refine(next[index], state[0].sizes());
    }
    return next;
  });
  if (is_reversed) results.back() = reverse(results.back(), 0);
  return results;
}

Results recur(const Call& call, const CellKind& kind) {
  const bool batch_first = call.flag("layout");
  const auto time_major = [&](const Term& x) { return batch_first ? transpose(x, {1, 0, 2}) : x; };
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  require(call[0].rank() == 3 && call[2].rank() == 3 && call[2].size(2) > 0, "its input and weights must have rank 3");
  const Term x = time_major(call[0]);
  const Term zeros = fill(concat({shape_vector(x, 1, 2), shape_vector(call[2], 2)}, 0), call.out.scalar(0));
  const auto activations = read_activations(call, kind, directions * kind.activations.size());
  const bool all_whole = !call[4] || (call[4].is_constant() && call[4].ints() == Ints(call[4].size(0), x.size(0)));

  std::vector<Terms> outputs(kind.states + 1);
  for (int side = 0; side < directions; ++side) {
    const auto own = [&](const Term& both) {
      return both ? element_at(both, call.out.scalar(side, DataType::kInt32)) : Term();
    };
    const auto functions = std::span(activations).subspan(side * kind.activations.size());
    Cell cell{own(call[2]), {}, own(call[7]), {functions.begin(), functions.end()}};
    Term bias;
    if (call[3]) {
      const Terms halves = split(own(call[3]), 0, 2);
      if (call.flag("linear_before_reset")) cell.recurrent_bias = halves[1];
      bias = cell.recurrent_bias ? halves[0] : halves[0] + halves[1];
    }
    Terms start;
    for (int index = 0; index < kind.states; ++index)
      start.push_back(call[5 + index] ? own(time_major(call[5 + index])) : zeros);
    const Terms results = run_direction(call, kind, cell, dense(x, own(call[1]), bias), start,
                                        all_whole ? Term() : call[4], direction == "reverse" || side == 1);
    for (int index = 0; index <= kind.states; ++index) outputs[(index + 1) % outputs.size()].push_back(results[index]);
  }
  Terms results = {batch_first ? transpose(stack(outputs[0], 1), {2, 0, 1, 3}) : stack(outputs[0], 1)};
  for (int index = 1; index <= kind.states; ++index) results.push_back(stack(outputs[index], batch_first ? 1 : 0));
  return results;
}

}  // namespace

Translations recurrent_translations() {
  using C = const Call&;
  return {{"RNN",
           [](C call) {
             return recur(call, {advance_rnn, 1, {"Tanh"}});
           }},
          {"GRU",
           [](C call) {
             return recur(call, {advance_gru, 1, {"Sigmoid", "Tanh"}});
           }},
          {"LSTM", [](C call) {
             return recur(call, {advance_lstm, 2, {"Sigmoid", "Tanh", "Tanh"}});
           }}};
}

}  // namespace hone::onnx
