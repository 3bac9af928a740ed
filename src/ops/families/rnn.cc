// RNN and its two sequence forms, and Circle's GRU.

#include <cmath>

#include "ops/recurrent/sequence.h"
#include "ops/reference/activation.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/circle_keys.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

constexpr int kRnnSecondSequence = 9;

/// Which inputs belong to one direction. Its recurrent weights, bias and state follow its weights.
struct Direction {
  /// A second sequence without weights of its own is the input of the backward direction.
  Direction(const NodeView& node, bool backwards)
      : weights(backwards ? 5 : 1),
        second_weights(kRnnSecondSequence + (backwards ? 2 : 1)),
        data(backwards && node.has_input(kRnnSecondSequence) && !node.has_input(second_weights) ? kRnnSecondSequence
                                                                                                : 0) {}

  int weights;
  int second_weights;
  int data;
  int recurrent = weights + 1;
  int bias = weights + 2;
  int state = weights + 3;
};

std::int32_t check_direction(const ShapeContext& context, bool backwards) {
  const Direction at(context, backwards);
  const Sequence sequence(context.shape(0, context.op() == Op::RNN ? 2 : 3), context.option(opt::time_major));
  check_second_sequence(context, kRnnSecondSequence);
  check_operand(context, at.weights, {kUnknownSize, context.shape(at.data).back()});
  const std::int32_t units = context.shape(at.weights)[0];
  check_operand(context, at.recurrent, {units, units});
  check_operand(context, at.bias, {units});
  check_state(context, at.state, sequence.batches, units);
  if (context.has_input(at.second_weights)) {
    require(context.has_input(kRnnSecondSequence), "it has weights for a second sequence, but no such input");
    check_operand(context, at.second_weights, {units, context.shape(kRnnSecondSequence).back()});
  }
  return units;
}

Shapes rnn_one_way_shape(const ShapeContext& context) {
  return sequence_shape(context, check_direction(context, false));
}

Shapes rnn_two_way_shape(const ShapeContext& context) {
  const std::int32_t forward = check_direction(context, false);
  return bidirectional_shapes(context, forward, check_direction(context, true));
}

Kernel run_direction(const NodeView& node, bool backwards) {
  const Direction at(node, backwards);
  const bool asymmetric = node.option(opt::asymmetric_inputs);
  const int units = node.input(at.weights).shape[0];
  std::optional<MatrixProduct> second;
  if (node.has_input(at.second_weights)) second.emplace(node.input(at.second_weights), asymmetric);
  return [=, sequence = Sequence(node.input(0).shape, node.option(opt::time_major)),
          columns = backwards ? ResultColumns::backward(node, units) : ResultColumns::forward(node),
          first = MatrixProduct(node.input(at.weights), asymmetric),
          recurrent = MatrixProduct(node.input(at.recurrent), asymmetric), depth = node.input(at.weights).shape[1],
          second_depth = second ? node.input(at.second_weights).shape[1] : 0,
          activation = node.option(opt::inner_activation)](const Operands& io) mutable {
    sequence.for_each(backwards, [&](int batch, int row) {
      float* state = io.state<float>(at.state) + batch * units;
      auto* fresh = columns.row<float>(io, row);
      start_from_bias(io.in<float>(at.bias), units, fresh);
      first.add(io.inputs[at.weights], io.in<float>(at.data) + row * depth, fresh);
      if (second)
        second->add(io.inputs[at.second_weights], io.in<float>(kRnnSecondSequence) + row * second_depth, fresh);
      recurrent.add(io.inputs[at.recurrent], state, fresh);
      activate(activation, std::span(fresh, units));
      std::copy_n(fresh, units, state);
    });
  };
}

Kernel rnn_one_way(const NodeView& node) { return run_direction(node, false); }

Kernel rnn_two_way(const NodeView& node) {
  return [forward = run_direction(node, false), backward = run_direction(node, true)](const Operands& io) {
    forward(io);
    backward(io);
  };
}

Operator declare_rnn(Op code, OptionTable options) {
  const bool is_two_way = code == Op::BIDIRECTIONAL_SEQUENCE_RNN;
  const PrepareKernel kernel = is_two_way ? rnn_two_way : rnn_one_way;
  constexpr TypeSet kBytes = i8 | u8;
  return {.code = code,
          .options = std::move(options),
          .inputs = is_two_way ? Arity{9, 12} : Arity{5},
          .shape = is_two_way ? rnn_two_way_shape : rnn_one_way_shape,
          .variants = {{{f32}, {f32}, 1, kernel},
                       {{f32, kBytes, kBytes, f32, f32, kBytes, kBytes, f32, f32, f32, kBytes}, {f32}, 2, kernel}},
          .traits = kSideEffects | kRecurrent,
          .min_version = [](const NodeView& node) { return node.option(opt::asymmetric_inputs) ? 3 : 1; },
          .multiply_adds = recurrent_multiply_adds};
}

Shapes gru_shape(const ShapeContext& context) {
  const Shape& data = context.shape(kGruData, 3);
  const std::int32_t units = context.shape(kRecurrentWeights, 2)[1];
  require(units != 0, "its state is empty");
  const std::int32_t sums = units == kUnknownSize ? units : to_size(std::int64_t{3} * units);
  check_operand(context, kFirstState, {kUnknownSize, units});
  const Sequence sequence = gru_sequence(context, data, context.shape(kFirstState));
  check_operand(context, kFirstState, {sequence.batches, units});
  check_operand(context, kRecurrentWeights, {sums, units});
  check_operand(context, kDataWeights, {sums, data[2]});
  for (const int bias : {kRecurrentBias, kDataBias}) {
    if (context.has_input(bias)) check_operand(context, bias, {sums});
  }
  Shapes shapes = sequence_shape(context, units);
  if (!context.option(opt::return_sequences)) shapes[0][sequence.time_major ? 0 : 1] = 1;
  return shapes;
}

Kernel gru(const NodeView& node) {
  const Activation stated = node.option(opt::inner_activation);
  require(stated == Activation::kNone || stated == Activation::kTanh, "its activation must be TANH");
  const int units = node.input(kRecurrentWeights).shape[1];
  return [units, sequence = gru_sequence(node, node.input(kGruData).shape, node.input(kFirstState).shape),
          depth = node.input(kGruData).shape[2], every_step = node.option(opt::return_sequences),
          recurrent = MatrixProduct(node.input(kRecurrentWeights), false),
          direct = MatrixProduct(node.input(kDataWeights), false), old = std::vector<float>(3 * units),
          fresh = std::vector<float>(3 * units),
          states = std::vector<float>(node.input(kFirstState).elements())](const Operands& io) mutable {
    std::copy_n(io.in<float>(kFirstState), states.size(), states.begin());
    sequence.for_each(false, [&](int batch, int row) {
      float* state = &states[batch * units];
      start_from_bias(io.in<float>(kRecurrentBias), 3 * units, old.data());
      start_from_bias(io.in<float>(kDataBias), 3 * units, fresh.data());
      recurrent.add(io.inputs[kRecurrentWeights], state, old.data());
      direct.add(io.inputs[kDataWeights], io.in<float>(kGruData) + row * depth, fresh.data());
      for (int unit = 0; unit < units; ++unit) {
        const float update = logistic(old[unit] + fresh[unit]);
        const float reset = logistic(old[units + unit] + fresh[units + unit]);
        const float candidate = std::tanh(reset * old[2 * units + unit] + fresh[2 * units + unit]);
        state[unit] = update * state[unit] + (1 - update) * candidate;
      }
      if (every_step) std::copy_n(state, units, io.out<float>() + row * units);
    });
    if (!every_step) std::copy(states.begin(), states.end(), io.out<float>());
  };
}

std::int64_t gru_multiply_adds(const NodeView& node) {
  return element_count(node.input(kGruData).shape, 0, 2) *
         (node.input(kRecurrentWeights).elements() + node.input(kDataWeights).elements());
}

}  // namespace

[[gnu::cold]] std::vector<Operator> rnn_operators() {
  return {
      declare_rnn(Op::RNN, {7, {{0, opt::inner_activation}, {1, opt::asymmetric_inputs}}}),
      declare_rnn(Op::UNIDIRECTIONAL_SEQUENCE_RNN,
                  {31, {{0, opt::time_major}, {1, opt::inner_activation}, {2, opt::asymmetric_inputs}}}),
      declare_rnn(
          Op::BIDIRECTIONAL_SEQUENCE_RNN,
          {70,
           {{0, opt::time_major}, {1, opt::inner_activation}, {2, opt::merge_outputs}, {3, opt::asymmetric_inputs}}}),
      {.code = Op::GRU,
       .options = {251, {{0, opt::inner_activation}, {1, opt::return_sequences}, {2, opt::time_major}}},
       .inputs = {2, 6},
       .shape = gru_shape,
       .variants = {{{f32}, {f32}, 1, gru}},
       .multiply_adds = gru_multiply_adds},
  };
}

}  // namespace hone
