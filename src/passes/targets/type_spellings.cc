// A node in other types.

#include <algorithm>
#include <limits>

#include "graph/range.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/elementwise.h"
#include "passes/targets/spellings.h"
#include "passes/targets/target.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.
using enum DataType;

/// Each element of its result is one of its data's.
bool only_moves_data(const NodeView& node) {
  using enum Op;
  const Operator& declared = *find_operator(node.node());
  return (declared.quantization.kind == QuantizationRule::Kind::kPreserved &&
          !declared.has(kAverages | kKeepsExtreme) && !is_one_of(node.op(), {MAXIMUM, MINIMUM})) ||
         is_one_of(node.op(), {SELECT, SELECT_V2, FILL, ZEROS_LIKE, ONE_HOT, SPARSE_TO_DENSE, MATRIX_DIAG,
                               MATRIX_SET_DIAG, DYNAMIC_UPDATE_SLICE, REVERSE_SEQUENCE, BROADCAST_TO});
}

bool only_orders_data(const NodeView& node) {
  using enum Op;
  return is_one_of(node.op(), {MAXIMUM, MINIMUM, REDUCE_MAX, REDUCE_MIN, ARG_MAX, ARG_MIN, EQUAL, NOT_EQUAL, LESS,
                               LESS_EQUAL, GREATER, GREATER_EQUAL});
}

bool is_data(const Site& site, int index) {
  const bool is_condition = index == 0 && is_one_of(site.op(), {Op::SELECT, Op::SELECT_V2});
  return site[index] && site[index].type() == subject_of(site.node)->type && !is_argument(site.node, index) &&
         !is_condition;
}

/// The node on its data in another type, for integers whose scale plays no part.
Terms in_type(const Site& site, DataType type, Term (*convert)(const Term&, DataType)) {
  const Tensor& subject = *subject_of(site.node);
  if (subject.type == type || subject.is_quantized()) return {};
  Terms inputs = site.inputs;
  for (int index = 0; index < std::ssize(inputs); ++index)
    inputs[index] = is_data(site, index) ? convert(site[index], type) : site[index];
  std::vector<Result> forms = site.forms();
  const bool gives_data = only_moves_data(site.node) || !only_orders_data(site.node) ||
                          is_one_of(site.op(), {Op::MAXIMUM, Op::MINIMUM, Op::REDUCE_MAX, Op::REDUCE_MIN});
  for (Result& form : forms) form.type = gives_data ? type : form.type;
  Terms results = site.again(inputs, {}, forms);
  for (Term& result : results) result = gives_data ? convert(result, subject.type) : result;
  return results;
}

bool is_short(DataType type) { return type == kBool || is_8_bit(type) || type == kInt16 || type == kUInt16; }

Terms with_arguments(const Site& site, bool only_constants) {
  Terms inputs = site.inputs;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    if (!is_argument(site.node, index) || site[index].type() == kInt32) continue;
    if (only_constants && !site[index].is_constant()) return {};
    inputs[index] = site[index].is_constant() ? narrow(site[index]) : cast(site[index], kInt32);
  }
  return inputs == site.inputs ? Terms() : site.again(inputs);
}

Term requantized(const Term& x, DataType type, const Quantization& quantization) {
  return x.emitter().emit({.op = Op::QUANTIZE}, {x}, {{type, {}, quantization}})[0];
}

/// The same real values, to the bit.
Term with_other_sign(const Term& x) {
  const DataType type = x.type() == kInt8 ? kUInt8 : kInt8;
  return requantized(x, type, change_type(x.tensor().quantization, x.type(), type));
}

bool is_bias(const Site& site, int index) {
  const auto& layout = find_operator(site.node.node())->linear;
  return layout && index == layout->bias;
}

Term real_bias(const Site& site, const Term& bias) {
  const LinearLayout layout = linear_layout(site.node);
  const std::vector<float>& scales = site.node.input(layout.weights).quantization.scales;
  return cast(bias, kFloat32) *
         (site.out.constant({to_size(std::ssize(scales))}, scales) * site.node.input(layout.data).scale());
}

Term real_values(const Term& x) {
  const Tensor& stored = x.tensor();
  if (is_blockwise(stored)) return x.emitter().constant(widened(stored));
  if (is_float(stored.type)) return cast(x, kFloat32);
  return x.emitter().apply(Op::DEQUANTIZE, {x}, {}, kFloat32);
}

bool has_layer_weights(const NodeView& node) {
  return find_operator(node.node())->multiply_adds != nullptr && node.has_input(1) && node.input(1).is_constant();
}

Terms on_real_values(const Site& site) {
  if (is_one_of(site.op(), {Op::QUANTIZE, Op::DEQUANTIZE, Op::CAST, Op::BITCAST, Op::NEG, Op::EMBEDDING_LOOKUP}) ||
      has_trait(site.node, kRecurrent))
    return {};
  const auto is_narrow = [](const Tensor& tensor) {
    return is_float(tensor.type) ? is_16_bit_float(tensor.type) : tensor.is_quantized() || is_blockwise(tensor);
  };
  Terms inputs = site.inputs;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    if (!site[index]) continue;
    if (is_bias(site, index) && !is_float(site[index].type())) {
      inputs[index] = real_bias(site, site[index]);
    } else if (is_narrow(site[index].tensor())) {
      inputs[index] = real_values(site[index]);
    }
  }
  if (inputs == site.inputs) return {};
  // QUANTIZE wraps round on what is infinite, or beyond 32 bits.
  const bool is_steep = site.node.output().is_quantized() && is_one_of(site.op(), {Op::LOG, Op::EXP, Op::RSQRT});
  if (is_steep && site.op() == Op::LOG) inputs[0] = maximum(inputs[0], std::numeric_limits<float>::min());
  std::vector<Result> forms = site.forms();
  for (int index = 0; index < std::ssize(forms); ++index) {
    if (is_narrow(site.node.output(index))) forms[index] = {kFloat32, forms[index].sizes};
  }
  Options options = site.node.node().options;
  if (find_operator(site.node.node())->has_option(opt::quantized_bias_type.name))
    options.set(opt::quantized_bias_type, kFloat32);
  Terms results = site.again(inputs, options, forms);
  if (is_steep && site.op() != Op::LOG) results[0] = minimum(results[0], site.node.output().scale() * 65536.0);
  for (int index = 0; index < std::ssize(results); ++index) {
    const Tensor& output = site.node.output(index);
    if (is_narrow(output))
      results[index] = output.is_quantized() ? requantized(results[index], output.type, output.quantization)
                                             : cast(results[index], output.type);
  }
  return results;
}

}  // namespace

Terms as_constants(const Site& site) {
  const auto is_known = [&](const Term& x) {
    return !x || x.is_constant() || (has_trait(site.node, kReadsOnlyShapes) && x.tensor().has_fixed_shape());
  };
  const auto is_fixed = [&](TensorId id) { return site.node.graph().tensors[id].has_fixed_shape(); };
  if (!std::ranges::all_of(site.inputs, is_known) || !std::ranges::all_of(site.node.node().outputs, is_fixed))
    return {};
  Terms results;
  for (const Bytes& values : evaluate(site.node)) {
    Tensor constant = site.node.output(static_cast<int>(results.size()));
    constant.data = values;
    results.push_back(site.out.constant(std::move(constant)));
  }
  return results;
}

Terms with_int32_constants(const Site& site) { return with_arguments(site, true); }
Terms with_int32_arguments(const Site& site) { return with_arguments(site, false); }

Terms with_int32_results(const Site& site) {
  if (!is_one_of(site.op(), {Op::ARG_MAX, Op::ARG_MIN}) || site.node.output().type == kInt32) return {};
  return {cast(site.again(site.inputs, Options().set(opt::index_type, kInt32), {{kInt32, site.forms()[0].sizes}})[0],
               kInt64)};
}

Terms as_same_bits(const Site& site) {
  const int bits = bit_width(subject_of(site.node)->type);
  if (!only_moves_data(site.node) || bits < 16 || bits > 64) return {};
  return in_type(site, bits == 16 ? kInt16 : bits == 32 ? kInt32 : kInt64, bitcast);
}

Terms as_int32(const Site& site) {
  const bool wraps = is_one_of(site.op(), {Op::ADD, Op::SUB, Op::MUL, Op::NEG, Op::FLOOR_DIV, Op::FLOOR_MOD}) &&
                     !has_activation(site.node);
  return is_short(subject_of(site.node)->type) && (wraps || only_moves_data(site.node) || only_orders_data(site.node))
             ? in_type(site, kInt32, cast)
             : Terms();
}

Terms as_int64(const Site& site) {
  return subject_of(site.node)->type == kInt32 &&
                 (site.op() == Op::FLOOR_MOD || only_moves_data(site.node) || only_orders_data(site.node))
             ? in_type(site, kInt64, cast)
             : Terms();
}

Terms as_whole_floats(const Site& site) {
  return is_short(subject_of(site.node)->type) && (only_moves_data(site.node) || only_orders_data(site.node))
             ? in_type(site, kFloat32, cast)
             : Terms();
}

Terms as_other_bytes(const Site& site) {
  const Tensor& subject = *subject_of(site.node);
  if (!is_8_bit(subject.type) || !subject.is_quantized() || find_operator(site.node.node())->multiply_adds != nullptr ||
      is_one_of(site.op(), {Op::QUANTIZE, Op::DEQUANTIZE, Op::CAST, Op::NEG}))
    return {};
  Terms inputs = site.inputs;
  for (Term& input : inputs) input = input && input.type() == subject.type ? with_other_sign(input) : input;
  const DataType other = subject.type == kInt8 ? kUInt8 : kInt8;
  std::vector<Result> forms = site.forms();
  for (Result& form : forms) {
    if (form.type == subject.type) form = {other, form.sizes, change_type(form.quantization, form.type, other)};
  }
  Terms results = site.again(inputs, {}, forms);
  for (Term& result : results) result = result.type() == other ? with_other_sign(result) : result;
  return results;
}

Terms through_a_third_type(const Site& site) {
  const Tensor& output = site.node.output();
  if (site.op() == Op::CAST && output.type == kBool) return {binary(Op::NOT_EQUAL, site[0], 0)};
  if (site.op() == Op::CAST && site[0].type() == output.type) return {relabel(site[0], output.quantization)};
  if (site.op() != Op::QUANTIZE || output.quantization.scales.size() != 1) return {};
  return site[0].type() == kFloat32 ? Terms() : site.again({real_values(site[0])});
}

Terms through_other_bytes(const Site& site) {
  const Tensor& output = site.node.output();
  const DataType other = output.type == kInt8 ? kUInt8 : kInt8;
  if (site.op() != Op::QUANTIZE || output.quantization.scales.size() != 1 || !is_8_bit(output.type) ||
      site[0].type() == other)
    return {};
  return {with_other_sign(requantized(site[0], other, change_type(output.quantization, output.type, other)))};
}

Terms with_same_scales(const Site& site) {
  const Tensor& output = site.node.output();
  if (site.op() != Op::CONCATENATION || !output.is_quantized()) return {};
  Terms inputs = site.inputs;
  for (Term& input : inputs)
    input = same_encoding(input.tensor(), output) ? input : requantized(input, output.type, output.quantization);
  return inputs == site.inputs ? Terms() : site.again(inputs);
}

Terms as_integer_clamp(const Site& site) {
  const Tensor& output = site.node.output();
  if (!is_one_of(site.op(), {Op::RELU, Op::RELU6, Op::RELU_0_TO_1, Op::RELU_N1_TO_1}) || !output.is_quantized())
    return {};
  Term x = same_encoding(site[0].tensor(), output) ? site[0] : requantized(site[0], output.type, output.quantization);
  const OutputRange range = relu_range(site.node);
  const IntegerRange all = integer_range(output.type);
  for (const auto& [op, bound] : {std::pair(Op::MAXIMUM, range.bounds.low), {Op::MINIMUM, range.bounds.high}}) {
    if (bound != (op == Op::MAXIMUM ? all.lowest : all.highest))
      x = site.out.apply(op, {x, relabel(site.out.scalar(bound, output.type), output.quantization)});
  }
  return {x};
}

Terms in_floats(const Site& site) { return has_layer_weights(site.node) ? Terms() : on_real_values(site); }
Terms with_float_weights(const Site& site) { return has_layer_weights(site.node) ? on_real_values(site) : Terms(); }

}  // namespace hone
