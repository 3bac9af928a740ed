#include "passes/lowering.h"

#include <array>

#include "graph/numbered_metadata.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/families/wide_arithmetic.h"
#include "ops/schema/circle_keys.h"
#include "ops/schema/infer_shapes.h"
#include "passes/engine/sizes.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.

Term horner(const Term& x, std::span<const double> coefficients) {
  Term sum = x * coefficients[0] + coefficients[1];
  for (const double coefficient : coefficients.subspan(2)) sum = sum * x + coefficient;
  return sum;
}

Term instance_norm(const NodeView& node, const Terms& in) {
  const bool is_image = in[0].rank() == 4;
  const Shape by_channel = is_image ? Shape{-1} : Shape{-1, 1};
  return activate(normalize(in[0], is_image ? Ints{1, 2} : Ints{2}, true, node.option(opt::epsilon),
                            reshape(in[1], by_channel), reshape(in[2], by_channel)),
                  node.option(opt::activation));
}

Term rope(const NodeView& node, const Terms& in) {
  const Term& x = in[0];
  const bool turns_neighbours = node.option(opt::rope_mode) == 1;
  const Terms parts = split(turns_neighbours ? reshape(x, Shape{-1, 2}) : x, -1, 2);
  return x * in[2] + reshape(concat({-parts[1], parts[0]}, -1), shape_vector(x)) * in[1];
}

Term gru(const NodeView& node, Terms in) {
  in.resize(kFirstState + 1);
  Emitter& emitter = in[0].emitter();
  const Sequence sequence = gru_sequence(node, in[kGruData].shape(), in[kFirstState].shape());
  const int time = sequence.time_major ? 0 : 1;
  const bool keeps_all = node.option(opt::return_sequences);
  const Term sums = dense(in[kGruData], in[kDataWeights], in[kDataBias]);
  const auto step = [&](const Term& row, const Term& state) {
    const Terms fresh = split(row, 1, 3);
    const Terms old = split(dense(state, in[kRecurrentWeights], in[kRecurrentBias]), 1, 3);
    const Term candidate = unary(Op::TANH, unary(Op::LOGISTIC, old[1] + fresh[1]) * old[2] + fresh[2]);
    return candidate + unary(Op::LOGISTIC, old[0] + fresh[0]) * (state - candidate);
  };
  if (sequence.steps != kUnknownSize) {
    Terms states;
    for (const Term& row : unstack(sums, time))
      states.push_back(step(row, states.empty() ? in[kFirstState] : states.back()));
    return stack(keeps_all ? states : Terms{states.back()}, time);
  }
  // The list starts with the first state, since not every runtime passes an empty tensor on.
  const Term steps = size_of(sums, time);
  const Terms last = emitter.loop(
      {emitter.scalar(0, DataType::kInt32), in[kFirstState], expand_dims(in[kFirstState], time)},
      [&](const Terms& now) { return less(now[0], steps); },
      [&](const Terms& now) {
        const Term state = step(gather(sums, now[0], time), now[1]);
        return Terms{now[0] + 1, state, keeps_all ? concat({now[2], expand_dims(state, time)}, time) : now[2]};
      });
  return keeps_all ? slice(last[2], time, 1, kToEnd) : expand_dims(last[1], time);
}

Term decoded(const NodeView& node, const Term& scales, const Term& signs) {
  require(scales.is_constant() && signs.is_constant(), "its scales and signs must be constants");
  require_known_packing(signs.tensor());
  const BinaryCodes codes(node);
  return scales.emitter().constant(
      {codes.rows(), codes.columns},
      codes.decode(scales.tensor().data.as<float>().data(), signs.tensor().data.as<std::int32_t>().data()));
}

/// Each estimate in floats adds 21 right bits to the quotient, so three leave nothing over.
Term int64_quotient(const Term& left, const Term& right, bool rounds_down) {
  const Term rest = floor_mod(left, right);
  const Term divisor = as_real(right);
  const auto estimate = [&](const Term& x) { return cast(unary(Op::ROUND, as_real(x) / divisor), DataType::kInt64); };
  Term quotient = estimate(left);
  for (int round = 0; round < 2; ++round) quotient = quotient + estimate(left - quotient * right - rest);
  if (rounds_down) return quotient;
  return quotient + cast(both(less(quotient, 0), binary(Op::NOT_EQUAL, rest, 0)), DataType::kInt64);
}

/// By squaring. Any larger exponent overflows, unless the base is -1, 0 or 1.
Term int64_power(Term base, const Term& given) {
  constexpr int kExponentBits = 6;
  const Term checked = only_if(reduce(Op::REDUCE_ALL, less(-1, given), count_from(0, given.rank()), false), given);
  Term exponent = cast(minimum(checked, floor_mod(checked, 2) + ((1 << kExponentBits) - 2)), DataType::kInt32);
  Term power;
  for (int bit = 0; bit < kExponentBits; ++bit, base = base * base, exponent = exponent / 2) {
    if (power && exponent.is_constant() && exponent.ints() == Ints(exponent.tensor().elements())) break;
    const Term factor = select(equal(floor_mod(exponent, 2), 1), base, 1);
    power = power ? power * factor : factor;
  }
  return power;
}

bool is_int64_division(const NodeView& node) {
  return widened_operator(node.node()) && node.input(0).type == DataType::kInt64;
}

Term lowered(const NodeView& node, const Terms& in) {
  if (const std::optional<Op> wide = widened_operator(node.node()))
    return wide == Op::POW ? int64_power(in[0], in[1]) : int64_quotient(in[0], in[1], wide == Op::FLOOR_DIV);
  switch (node.op()) {
    case Op::INSTANCE_NORM:
      return instance_norm(node, in);
    case Op::RMS_NORM:
      return normalize(in[0], {-1}, false, node.option(opt::epsilon), reshape(in[1], Shape{-1}), {});
    case Op::ROPE:
      return rope(node, in);
    case Op::GRU:
      return gru(node, in);
    case Op::BCQ_FULLY_CONNECTED: {
      const Terms operands = {transpose(in[0], {1, 0}), decoded(node, in[1], in[2]), in[3]};
      return transpose(in[0].emitter().apply(Op::FULLY_CONNECTED, operands, same_activation(node)), {1, 0});
    }
    case Op::BCQ_GATHER:
      return gather(decoded(node, in[0], in[1]), in[2], node.option(opt::axis));
    default:
      return erf_formula(in[0]);
  }
}

/// Returns whether there was any such node.
bool lower(Graph& graph, bool (*is_chosen)(const NodeView&), Module* module = nullptr) {
  const auto must_go = [&](NodeId id) { return is_chosen({graph, id}) && find_variant({graph, id}) != nullptr; };
  if (std::ranges::none_of(execution_order(graph), must_go)) return false;
  Rewriter rewriter(graph, {});
  return 0 < rewriter.sweep_all([&](const NodeView& node) {
    if (!must_go(node.id())) return false;
    const auto builder = [&](Emitter& emitter) { return Terms{lowered(node, input_terms(emitter, node))}; };
    node.blame([&] { rewriter.rebuild(node, builder, module); });
    return true;
  });
}

}  // namespace

// An odd rational function, fitted for the least relative error up to where erf rounds to 1.
Term erf_formula(const Term& input) {
  constexpr std::array kAbove = {0.000230004371, 0.00354024046, 0.0513695106, 0.188660905, 1.12837911};
  constexpr std::array kBelow = {
      -1.1346836e-07, 2.32414131e-05, 0.00104521471, 0.014342281, 0.112372488, 0.500528872, 1.0};
  const Term x = clamp(input, -3.9, 3.9);
  const Term square = x * x;
  return clamp(x * horner(square, kAbove) / horner(square, kBelow), -1, 1);
}

Term normalize(const Term& x, const Ints& axes, bool centres, float epsilon, const Term& scale, const Term& shift) {
  const Term centred = centres ? x - reduce(Op::MEAN, x, axes, true) : x;
  Term y = centred * unary(Op::RSQRT, reduce(Op::MEAN, unary(Op::SQUARE, centred), axes, true) + epsilon);
  if (scale && uniform_value(scale.tensor()) != 1) y = y * scale;
  return shift && uniform_value(shift.tensor()) != 0 ? y + shift : y;
}

bool fits_rope_of_one(const Tensor& data, const Tensor& sines, const Tensor& cosines) {
  if (data.shape.size() != 4) return false;
  const Shape row = {1, 1, 1, data.shape[3]};
  return open_shape(sines) == row && open_shape(cosines) == row;
}

Module with_operators_of(Format format, Module module) {
  const auto not_in_tflite = [](const NodeView& node) {
    return static_cast<int>(node.op()) < 0 || node.node().custom_name == kErf || is_int64_division(node);
  };
  const auto not_in_circle = [](const NodeView& node) {
    if (is_int64_division(node)) return true;
    return node.op() == Op::ROPE &&
           (node.option(opt::rope_mode) != 0 || !fits_rope_of_one(node.input(0), node.input(1), node.input(2)));
  };
  const auto is_foreign = format == Format::kTflite ? +not_in_tflite : +not_in_circle;
  bool changed = false;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    // A loop adds graphs to the module, which moves the others.
    Graph graph = std::move(module.graphs[index]);
    changed |= in_graph(index, [&] { return lower(graph, is_foreign, &module); });
    module.graphs[index] = std::move(graph);
  }
  if (changed) {
    infer_shapes(module);
    drop_numbered_metadata(module);
  }
  return module;
}

void lower_for_run(Graph& graph) {
  const auto is_slow = [](const NodeView& node) {
    const bool is_coded =
        node.op() == Op::BCQ_FULLY_CONNECTED && node.input(1).is_constant() && node.input(2).is_constant();
    return (is_coded || is_one_of(node.op(), {Op::INSTANCE_NORM, Op::RMS_NORM})) && has_rank(node.input(0));
  };
  if (std::ranges::none_of(execution_order(graph), [&](NodeId id) { return is_slow({graph, id}); })) return;
  // The Emitter must rely on no size.
  Shapes signatures;
  for (Tensor& tensor : graph.tensors)
    signatures.push_back(
        std::exchange(tensor.signature, Shape(tensor.is_constant() ? 0 : tensor.shape.size(), kUnknownSize)));
  lower(graph, is_slow);
  for (TensorId id = 0; id < std::ssize(signatures); ++id) graph.tensors[id].signature = signatures[id];
  infer_shapes(graph);
}

}  // namespace hone
