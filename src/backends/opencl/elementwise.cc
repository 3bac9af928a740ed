// Elementwise operators and strided copies, all of which run kernels/map.cl.

#include "ops/reference/elementwise.h"

#include <algorithm>
#include <cmath>

#include "backends/opencl/operators.h"
#include "base/arithmetic.h"
#include "ops/schema/tensor_keys.h"

namespace hone::opencl {
namespace {

enum class Kind {
  /// As good on float16 as the layers are.
  kMild,
  /// Its results or its operands often leave the range of float16.
  kWide,
  /// The same, and its code is long, so it is in a program of its own.
  kLong,
};

struct Formula {
  Op op;
  Kind kind;
  /// Of the vectors a, b and c, and of the node's one `option`. The node's clamp follows.
  std::string_view text;
};

constexpr std::array kFormulas = {
    Formula{Op::RESHAPE, Kind::kMild, "a"},
    Formula{Op::RELU, Kind::kMild, "a"},
    Formula{Op::RELU6, Kind::kMild, "a"},
    Formula{Op::RELU_N1_TO_1, Kind::kMild, "a"},
    Formula{Op::RELU_0_TO_1, Kind::kMild, "a"},
    Formula{Op::ADD, Kind::kMild, "a + b"},
    Formula{Op::ADD_N, Kind::kMild, "a + b"},
    Formula{Op::SUB, Kind::kMild, "a - b"},
    Formula{Op::MUL, Kind::kMild, "a * b"},
    Formula{Op::NEG, Kind::kMild, "-a"},
    Formula{Op::ABS, Kind::kMild, "fabs(a)"},
    Formula{Op::MAXIMUM, Kind::kMild, "a > b ? a : b"},
    Formula{Op::MINIMUM, Kind::kMild, "a < b ? a : b"},
    Formula{Op::PRELU, Kind::kMild, "leak(a, b)"},
    Formula{Op::LEAKY_RELU, Kind::kMild, "leak(a, (vec)option)"},
    Formula{Op::HARD_SWISH, Kind::kMild, "hard_swish(a)"},
    Formula{Op::LOGISTIC, Kind::kMild, "logistic(a)"},
    Formula{Op::DIV, Kind::kWide, "quotient(a, b)"},
    Formula{Op::SQUARE, Kind::kWide, "a * a"},
    Formula{Op::SQUARED_DIFFERENCE, Kind::kWide, "(a - b) * (a - b)"},
    Formula{Op::SQRT, Kind::kWide, "square_root(a)"},
    Formula{Op::RSQRT, Kind::kWide, "1.0f / sqrt(a)"},
    Formula{Op::EXP, Kind::kWide, "exp(a)"},
    Formula{Op::FLOOR, Kind::kWide, "floor(a)"},
    Formula{Op::CEIL, Kind::kWide, "ceil(a)"},
    Formula{Op::ROUND, Kind::kWide, "rint(a)"},
    Formula{Op::SIGN, Kind::kWide, "truth(a > 0.0f) - truth(a < 0.0f)"},
    Formula{Op::EQUAL, Kind::kWide, "truth(a == b)"},
    Formula{Op::NOT_EQUAL, Kind::kWide, "truth(a != b)"},
    Formula{Op::LESS, Kind::kWide, "truth(a < b)"},
    Formula{Op::LESS_EQUAL, Kind::kWide, "truth(a <= b)"},
    Formula{Op::GREATER, Kind::kWide, "truth(a > b)"},
    Formula{Op::GREATER_EQUAL, Kind::kWide, "truth(a >= b)"},
    Formula{Op::LOGICAL_AND, Kind::kWide, "a * b"},
    Formula{Op::LOGICAL_OR, Kind::kWide, "larger(a, b)"},
    Formula{Op::LOGICAL_NOT, Kind::kWide, "1.0f - a"},
    Formula{Op::SELECT, Kind::kWide, "a != 0.0f ? b : c"},
    Formula{Op::SELECT_V2, Kind::kWide, "a != 0.0f ? b : c"},
    Formula{Op::CAST, Kind::kWide, "option != 0.0f ? truth(a != 0.0f) : a"},
    Formula{Op::LOG, Kind::kLong, "log(a)"},
    Formula{Op::TANH, Kind::kLong, "tanh(a)"},
    Formula{Op::ELU, Kind::kLong, "a < 0.0f ? expm1(a) : a"},
    Formula{Op::SIN, Kind::kLong, "sin(a)"},
    Formula{Op::COS, Kind::kLong, "cos(a)"},
    Formula{Op::POW, Kind::kLong, "pow(a, b)"},
    Formula{Op::CUSTOM, Kind::kLong, "erf(a)"},
    Formula{Op::GELU, Kind::kLong,
            "option != 0.0f ? a * logistic(1.5957691f * (a + 0.044715f * a * a * a))"
            " : 0.5f * a * erfc(a * -M_SQRT1_2_F)"},
};

const Formula* find_formula(Op op) {
  const auto found = std::ranges::find(kFormulas, op, &Formula::op);
  return found != kFormulas.end() ? &*found : nullptr;
}

std::string switch_cases(bool is_long) {
  std::string cases = "#define FORMULAS";
  for (const Formula& formula : kFormulas) {
    if ((formula.kind == Kind::kLong) == is_long)
      cases += fmt::format(" case {}: v = {}; break;", static_cast<int>(formula.op), formula.text);
  }
  return cases;
}

/// A formula with what a node adds to it.
struct Operation {
  const Formula* formula = kFormulas.data();
  float option = 0;
  Bounds<float> bounds = float_bounds(Activation::kNone);
};

float option_of(const NodeView& node) {
  if (node.op() == Op::LEAKY_RELU) return node.option(opt::alpha);
  return (node.op() == Op::GELU ? node.option(opt::approximate) : node.output().type == DataType::kBool) ? 1 : 0;
}

struct Placed {
  Buffer buffer;
  Placement placement;
};

/// `operands` are the output and then up to three inputs.
void map(Recorder& recorder, Format format, const Operation& operation, const Shape& shape,
         std::vector<Placed> operands) {
  const auto inputs = static_cast<int>(operands.size()) - 1;
  operands.resize(4, Placed(operands.back()));
  struct Axis {
    int size;
    std::array<int, 4> steps;
  };
  // Innermost first. Neighbours that every operand steps through evenly are one.
  std::vector<Axis> axes;
  for (int index = rank_of(shape) - 1; index >= 0; --index) {
    if (shape[index] == 1) continue;
    Axis axis{shape[index], {}};
    bool merges = !axes.empty();
    for (int operand = 0; operand < 4; ++operand) {
      axis.steps[operand] = static_cast<int>(operands[operand].placement.strides[index]);
      merges = merges && axis.steps[operand] == std::int64_t{axes.back().steps[operand]} * axes.back().size;
    }
    if (merges) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, {}});

  std::vector<int> outer;
  for (const Axis& axis : std::span(axes).subspan(1)) {
    outer.push_back(axis.size);
    outer.insert(outer.end(), axis.steps.begin(), axis.steps.end());
  }
  std::array<int, 4> starts{};
  std::ranges::transform(operands, starts.begin(),
                         [](const Placed& placed) { return to_size(placed.placement.offset); });
  const int lanes = recorder.style().lanes;
  const int length = axes[0].size;
  recorder.launch({.kernel = "map",
                   .format = format,
                   .lanes = lanes,
                   .prelude = switch_cases(operation.formula->kind == Kind::kLong),
                   .items = {divide_up(length, lanes), element_count(shape) / length, 1},
                   .arguments = {operands[0].buffer, operands[1].buffer, operands[2].buffer, operands[3].buffer, inputs,
                                 static_cast<int>(operation.formula->op), operation.option, operation.bounds.low,
                                 operation.bounds.high, length, starts, axes[0].steps, recorder.table(outer),
                                 static_cast<int>(axes.size()) - 1}});
}

void elementwise(const NodeView& node, Recorder& recorder) {
  const Formula& formula = *find_formula(node.op());
  const bool is_square = node.op() == Op::MUL && node.input_id(0) == node.input_id(1);
  const Format format = formula.kind == Kind::kMild && !is_square ? inherited_format(node, recorder) : Format::kFloat;
  const Shape& shape = node.output().shape;
  std::vector<Placed> operands(1);
  for (int input = 0; input < node.input_count(); ++input) {
    Shape sizes = node.input(input).shape;
    // SELECT's condition lies along the first axes.
    if (node.op() == Op::SELECT) sizes.resize(shape.size(), 1);
    operands.push_back({recorder.read(node, input, format), {broadcast_strides(sizes, rank_of(shape))}});
  }

  const Operation operation{&formula, option_of(node), bounds_of(node)};
  const Placement dense{dense_strides(shape)};
  while (node.op() == Op::ADD_N && operands.size() > 3) {
    const Placed sum{recorder.temporary(node.output().elements(), format), dense};
    map(recorder, format, operation, shape, {sum, operands.end()[-2], operands.back()});
    operands.pop_back();
    operands.back() = sum;
  }
  operands[0] = {recorder.write(node.output_id(), format), dense};
  const bool is_copy = node.op() == Op::ADD_N && node.input_count() == 1;
  map(recorder, format, is_copy ? Operation() : operation, shape, operands);
}

}  // namespace

Lowering elementwise_lowering(const NodeView& node) {
  if (node.op() == Op::RESHAPE || (node.op() == Op::CUSTOM && node.node().custom_name != kErf)) return nullptr;
  return find_formula(node.op()) != nullptr ? elementwise : nullptr;
}

void copy_block(Recorder& recorder, Format format, const Shape& block, Buffer source, const Placement& from,
                Buffer target, const Placement& to) {
  map(recorder, format, {}, block, {{target, to}, {source, from}});
}

bool may_use_halves(const NodeView& node, const Style& style) {
  constexpr float kLargestHalf = 65504;
  return style.stores_halves && std::ranges::all_of(node.node().inputs, [&](TensorId id) {
           if (id == kNoTensor || node.graph().tensors[id].type != DataType::kFloat32) return true;
           return std::ranges::none_of(node.graph().tensors[id].data.as<float>(),
                                       [](float value) { return std::abs(value) > kLargestHalf; });
         });
}

Format inherited_format(const NodeView& node, const Recorder& recorder) {
  const auto is_half = [&](TensorId id) {
    return id == kNoTensor || node.graph().tensors[id].is_constant() || recorder.format_of(id) == Format::kHalf;
  };
  const bool inherits = std::ranges::all_of(node.node().inputs, is_half) && may_use_halves(node, recorder.style());
  return inherits ? Format::kHalf : Format::kFloat;
}

}  // namespace hone::opencl
