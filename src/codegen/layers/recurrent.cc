// Layers that keep state from run to run.

#include "codegen/layer.h"
#include "ops/recurrent/lstm.h"

namespace hone::codegen {
namespace {

constexpr LstmOperands kAt;

CValue add_operand(Lowering& lowering, int input) {
  if (!lowering.node.has_input(input)) return CValue::null();
  const Tensor& tensor = constant_input(lowering.node, input, "weights and biases");
  if (lowering.node.input(0).type == DataType::kFloat32) require_no_hybrid(lowering.node.input(0), tensor);
  return lowering.constants.add(tensor.type, tensor.data);
}

Layer stateful_layer(const NodeView& node, Form form, std::initializer_list<int> states) {
  Layer layer{.form = std::move(form),
              .fields = {tensor_field(node.input_id(0)), tensor_field(node.output_id())},
              .reads = {Access::whole(node.input_id(0))},
              .writes = {Access::whole(node.output_id())}};
  for (const int input : states) {
    layer.fields.push_back(tensor_field(node.input_id(input)));
    layer.reads.push_back(Access::whole(node.input_id(input)));
    layer.writes.push_back(Access::whole(node.input_id(input)));
  }
  return layer;
}

void lower_svdf(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Tensor& data = node.input(0);
  const Tensor& time = node.input(2);
  const Tensor& state = node.input(4);
  const int units = node.output().shape[1];
  Layer layer = stateful_layer(node, numeric_form("svdf", state, data), {4});
  layer.append({add_operand(lowering, 1), add_operand(lowering, 2), data.shape[0], data.shape[1], units,
                time.shape[0] / units, time.shape[1], add_bias(lowering, 3, data.type, units)});
  if (data.type == DataType::kFloat32) {
    layer.append({float_bounds(node.option(opt::inner_activation))});
  } else {
    layer.append({OutputRange(node.output(), Activation::kNone), data.zero_point(),
                  Multiplier::from(data.scale() * node.input(1).scale() / state.scale()),
                  Multiplier::from(state.scale() * time.scale() / node.output().scale()),
                  OutputRange(state, Activation::kNone)});
  }
  lowering.layers.push_back(std::move(layer));
}

void lower_lstm(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Tensor& data = node.input(0);
  require(node.output_count() == 1 && node.node().intermediates.size() != kNarrowLstmIntermediates &&
              rank_of(node.input(kAt.recurrent(kOutputGate)).shape) == 2,
          "its kernel takes no basic cell, 8-bit gates or diagonal weights");
  std::optional<IntegerLstm> terms;
  if (data.type != DataType::kFloat32) terms.emplace(node);
  std::vector<CValue> gates;
  for (int gate = 0; gate < kLstmGates; ++gate) {
    std::vector<CValue> fields;
    for (const int input : {kAt.weights(gate), kAt.recurrent(gate), kAt.peephole(gate), kAt.norm(gate), kAt.bias(gate)})
      fields.push_back(add_operand(lowering, input));
    if (terms) {
      const IntegerLstm::Gate& own = terms->gates[gate];
      fields.insert(fields.end(), {own.data, own.recurrent, own.peephole, own.norm, own.least_variance});
    }
    gates.emplace_back(fields);
  }

  const Sequence sequence(data.shape, node.option(opt::time_major));
  Layer layer = stateful_layer(node, numeric_form("lstm", data, node.output()), {kAt.output_state, kAt.cell_state()});
  layer.append({sequence.batches, sequence.steps, sequence.time_major, data.shape.back(), kAt.cells(node),
                kAt.results(node), gates, add_operand(lowering, kAt.projection()),
                add_operand(lowering, kAt.projection_bias())});
  if (terms) {
    layer.append({terms->cell_clip, terms->projection_clip, terms->data_zero, terms->state_zero, terms->hidden_zero,
                  terms->cell_bits, terms->hidden_factor, terms->projection.value_or(Multiplier())});
  } else {
    const Activation activation = node.option(opt::inner_activation);
    const bool is_tanh = activation == Activation::kTanh;
    layer.append({node.option(opt::cell_clip), node.option(opt::projection_clip), is_tanh,
                  float_bounds(is_tanh ? Activation::kNone : activation)});
  }
  layer.scratch_bytes = element_size(node.input(kAt.cell_state()).type) * kLstmGates * kAt.cells(node);
  lowering.layers.push_back(std::move(layer));
}

}  // namespace

std::vector<Rule> recurrent_rules() {
  return {{{Op::SVDF}, lower_svdf}, {{Op::LSTM, Op::UNIDIRECTIONAL_SEQUENCE_LSTM}, lower_lstm}};
}

}  // namespace hone::codegen
