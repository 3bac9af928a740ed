// Follows the float arithmetic that derives from one tensor, multiplies it out, and looks for known results.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "ops/elementwise.h"
#include "ops/fused.h"
#include "ops/option_keys.h"
#include "ops/reduction.h"
#include "ops/registry.h"
#include "passes/fusion/fusions.h"
#include "passes/fusion/polynomial.h"

namespace hone {
namespace {

/// Twice what the longest known spelling needs. They keep the search linear in the size of the graph.
constexpr std::size_t kMostNodes = 48;
constexpr std::size_t kMostTerms = 8;

using Formula = std::optional<Polynomial>;

class Trace {
 public:
  Trace(const Graph& graph, TensorId source) : count_(graph.tensors[source].elements()), known_{{source, x_}} {}

  /// Whether the node's output is a formula of the source.
  bool follow(const NodeView& node) {
    if (node.output_count() != 1 || node.output().type != DataType::kFloat32) return false;
    Formula result = evaluate(node);
    const Activation activation = node.option(opt::activation);
    if (result && activation != Activation::kNone)
      result = activation == Activation::kRelu ? at_least_0(*result) : Formula();
    if (!result || result->terms() > kMostTerms) return false;
    known_.emplace(node.output_id(), std::move(*result));
    return true;
  }

  /// One node that computes a followed node's output from the source.
  std::optional<Node> as_one_node(const NodeView& node) const {
    const Polynomial& result = known_.at(node.output_id());
    if (node.output().elements() != count_) return std::nullopt;
    if (result.is_near(0.5 * x_ * (1 + Polynomial(Atom::kGeluTanh)))) {
      return Node{.op = Op::GELU, .options = Options().set(opt::approximate, true)};
    }
    if (!root_) return std::nullopt;
    const Polynomial::Coefficient scales = result.coefficient(x_ * inverse_root_);
    const Polynomial::Coefficient shifts = result.coefficient(1);
    const Polynomial normalized = (root_->centres ? x_ - mean_ : x_) * inverse_root_;
    if (!result.is_near(normalized * Polynomial(scales) + Polynomial(shifts))) return std::nullopt;
    return fused_node(LayerNorm{width_, root_->centres, root_->epsilon, along_line(scales), along_line(shifts)});
  }

 private:
  struct Root {
    bool centres;
    float epsilon;
    bool operator==(const Root&) const = default;
  };

  std::vector<float> along_line(const Polynomial::Coefficient& values) const {
    if (values.size() == 1) return std::vector(width_, static_cast<float>(values[0]));
    return {values.begin(), values.end()};
  }

  Formula known(TensorId id) const {
    const auto found = known_.find(id);
    return found != known_.end() ? Formula(found->second) : std::nullopt;
  }

  /// An operand of a function of two, if it is broadcast as its kind must be: a constant over lines, a formula along
  /// them.
  Formula operand(const NodeView& node, int index) const {
    const Tensor& tensor = node.input(index);
    const Shape& whole = node.output().shape;
    Shape shape = tensor.shape;
    shape.insert(shape.begin(), whole.size() - shape.size(), 1);
    if (!tensor.is_constant()) {
      const auto rest = std::ranges::mismatch(shape, whole).in1;
      return std::count(rest, shape.end(), 1) == shape.end() - rest ? known(node.input_id(index)) : std::nullopt;
    }
    const auto rest = std::mismatch(shape.rbegin(), shape.rend(), whole.rbegin()).first;
    const bool is_line = tensor.elements() == width_ && node.output().elements() == count_ &&
                         std::count(rest, shape.rend(), 1) == shape.rend() - rest;
    if (tensor.type != DataType::kFloat32 || tensor.sparsity || (tensor.elements() != 1 && !is_line))
      return std::nullopt;
    const std::span values = tensor.data.as<float>().first(tensor.elements());
    if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      return std::nullopt;
    return Polynomial(Polynomial::Coefficient(values.begin(), values.end()));
  }

  Formula evaluate(const NodeView& node) {
    constexpr std::array kBinary = {Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::POW, Op::MAXIMUM, Op::SQUARED_DIFFERENCE};
    if (std::ranges::count(kBinary, node.op()) > 0) {
      const Formula left = operand(node, 0);
      const Formula right = left ? operand(node, 1) : std::nullopt;
      const std::int64_t count = node.output().elements();
      return right && (count == count_ || count * width_ == count_) ? binary(node.op(), *left, *right) : std::nullopt;
    }
    Formula input = known(node.input_id(0));
    if (!input || find_operator(node.node())->is_reshape) return input;
    switch (node.op()) {
      case Op::MEAN:
      case Op::SUM:
        return reduce(node, *input);
      case Op::NEG:
        return *input * -1;
      case Op::SQUARE:
        return power(*input, 2);
      case Op::SQRT:
        return power(*input, 0.5);
      case Op::RSQRT:
        return power(*input, -0.5);
      case Op::RELU:
        return at_least_0(*input);
      case Op::TANH:
        return is_gelu_argument(*input) ? Formula(Atom::kGeluTanh) : std::nullopt;
      default:
        return std::nullopt;
    }
  }

  Formula binary(Op op, const Polynomial& left, const Polynomial& right) {
    if (op == Op::ADD) return left + right;
    if (op == Op::SUB) return left - right;
    if (op == Op::MUL) return left * right;
    if (op == Op::SQUARED_DIFFERENCE) return power(left - right, 2);
    if (op == Op::DIV) {
      const Formula reciprocal = right.reciprocal();
      return reciprocal ? Formula(left * *reciprocal) : std::nullopt;
    }
    if (op == Op::MAXIMUM) return left.terms() == 0 || right.terms() == 0 ? at_least_0(left + right) : std::nullopt;
    const std::optional<double> exponent = right.number(1);
    return exponent && right.terms() == 1 ? power(left, *exponent) : std::nullopt;
  }

  Formula power(const Polynomial& base, double exponent) {
    if (exponent == 2) return base * base;
    if (exponent == 3) return base * base * base;
    const std::optional<double> weight = base.number(mean_square_);
    const std::optional<double> epsilon = base.number(1);
    if (std::abs(exponent) != 0.5 || !weight || !epsilon || *weight <= 0 || *epsilon < 0) return std::nullopt;
    for (const bool centres : {true, false}) {
      const Root root{centres, static_cast<float>(*epsilon / *weight)};
      if (!base.is_near(*weight * (centres ? variance() : mean_square_) + *epsilon) || root_.value_or(root) != root)
        continue;
      root_ = root;
      return std::pow(*weight, exponent) * Polynomial(Atom::kInverseRoot, exponent < 0 ? 1 : -1);
    }
    return std::nullopt;
  }

  Formula reduce(const NodeView& node, const Polynomial& input) {
    const Shape& shape = node.input(0).shape;
    if (node.input(0).elements() != count_ || !node.input(1).is_constant()) return std::nullopt;
    const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
    int width = 1;
    for (int axis = rank_of(shape) - 1; axis >= 0 && (reduced[axis] || shape[axis] == 1); --axis) width *= shape[axis];
    if (width == 1 || node.output().elements() * width != count_ || (width_ != 0 && width_ != width))
      return std::nullopt;
    width_ = width;
    return (node.op() == Op::SUM ? input * width : input).mean();
  }

  /// Guards against a variance that rounding has made negative.
  Formula at_least_0(const Polynomial& value) const {
    return value.is_near(variance()) ? Formula(value) : std::nullopt;
  }

  /// Models write its constants with as few as five digits.
  bool is_gelu_argument(const Polynomial& value) const {
    return value.is_near(std::sqrt(2 / std::numbers::pi) * (x_ + 0.044715 * x_ * x_ * x_), 1e-4);
  }

  Polynomial variance() const { return mean_square_ - mean_ * mean_; }

  const Polynomial x_{Atom::kValue};
  const Polynomial mean_{Atom::kMean};
  const Polynomial mean_square_{Atom::kMeanSquare};
  const Polynomial inverse_root_{Atom::kInverseRoot};
  std::int64_t count_;
  /// The length of a line; 0 until a mean is taken.
  int width_ = 0;
  std::optional<Root> root_;
  std::map<TensorId, Polynomial> known_;
};

void fuse_formulas_of(const Sweep& sweep, TensorId source, const std::vector<int>& positions) {
  Trace trace(sweep.graph, source);
  std::set<int> waiting;
  const auto offer_readers = [&](TensorId id) {
    for (const NodeId reader : sweep.uses.consumers(id)) waiting.insert(positions[reader]);
  };
  offer_readers(source);
  for (std::size_t seen = 0; !waiting.empty() && seen < kMostNodes; ++seen) {
    const NodeView node(sweep.graph, sweep.order[waiting.extract(waiting.begin()).value()]);
    if (!trace.follow(node)) continue;
    offer_readers(node.output_id());
    if (find_operator(node.node())->is_reshape) continue;
    std::optional<Node> fused = trace.as_one_node(node);
    // GELU is elementwise, so it cannot reshape as well.
    if (fused && (fused->op != Op::GELU || node.output().shape == sweep.graph.tensors[source].shape))
      sweep.replace(node.id(), std::move(*fused), {source});
  }
}

}  // namespace

void fuse_formulas(const Sweep& sweep) {
  constexpr std::array kTelltales = {Op::RSQRT, Op::SQRT, Op::POW, Op::TANH};
  if (std::ranges::none_of(sweep.order,
                           [&](NodeId id) { return std::ranges::count(kTelltales, sweep.graph.nodes[id].op) > 0; }))
    return;
  std::vector<int> positions(sweep.graph.nodes.size());
  for (int position = 0; position < std::ssize(sweep.order); ++position) positions[sweep.order[position]] = position;
  const auto consider = [&](TensorId id) {
    const Tensor& tensor = sweep.graph.tensors[id];
    // Each formula reads its source more than once.
    if (tensor.type == DataType::kFloat32 && tensor.elements() > 0 && sweep.uses.consumers(id).size() > 1)
      fuse_formulas_of(sweep, id, positions);
  };
  for (const TensorId id : sweep.graph.inputs) consider(id);
  for (const NodeId id : sweep.order) {
    for (const TensorId output : std::vector(sweep.graph.nodes[id].outputs)) consider(output);
  }
}

}  // namespace hone
