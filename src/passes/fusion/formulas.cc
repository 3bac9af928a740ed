#include "passes/fusion/formulas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "passes/fusion/polynomial.h"

namespace hone {
namespace {

/// Twice what the longest known spelling needs. They keep the search linear in the size of the graph.
constexpr std::size_t kMostNodes = 48;
constexpr std::size_t kMostTerms = 8;
/// A larger constant is data, such as an embedding, unless it is as long as a line.
constexpr std::int64_t kMostChannels = 1 << 16;
/// Models write the constants of activations with as few as five digits.
constexpr double kFiveDigits = 1e-4;

using Sum = std::optional<Polynomial>;

std::vector<float> narrowed(const Polynomial::Coefficient& values) { return {values.begin(), values.end()}; }

/// The axes from the first to the last one for which `is_chosen` holds, and none if there is no such axis.
template <class Predicate>
std::pair<int, int> span_of(const Shape& shape, const Predicate& is_chosen) {
  int first = 0;
  int last = rank_of(shape);
  while (first < last && !is_chosen(first)) ++first;
  while (first < last && !is_chosen(last - 1)) --last;
  return {first, last};
}

AxisRun run_of(const Shape& shape, std::pair<int, int> axes) {
  return {Extent::of(shape, axes.first, axes.second), Extent::of(shape, axes.second, rank_of(shape))};
}

class Trace {
 public:
  Trace(const Graph& graph, TensorId source, FoldFor purpose)
      : purpose_(purpose), count_(Extent::of(shape_of(graph.tensors[source]))), known_{{source, {x_}}} {}

  /// Whether the node's output is a polynomial of the source. Adds to `found` if the node ends a formula.
  bool follow(const NodeView& node, std::vector<Formula>& found) {
    if (node.input_count() > 2 || node.output_count() != 1 || node.output().type != DataType::kFloat32 ||
        !has_rank(node.output()) || find_variant(node) == nullptr)
      return false;
    channels_.reset();
    const Sum plain = evaluate(node);
    if (!plain || plain->terms() > kMostTerms) return false;
    const Activation activation = node.option(opt::activation);
    Sum result = activated(*plain, activation);
    const bool is_whole = Extent::of(shape_of(node.output())) == count_ && !has_trait(node, kReshape);
    if (std::optional<Formula> formula = is_whole ? recognize(result.value_or(*plain)) : std::nullopt) {
      formula->activation = result ? Activation::kNone : activation;
      formula->channels = channels_;
      formula->last = node.id();
      found.push_back(std::move(*formula));
    }
    if (result) known_.emplace(node.output_id(), Known{std::move(*result), channels_});
    return known_.contains(node.output_id());
  }

 private:
  struct Known {
    Polynomial sum;
    /// Along which its coefficients vary.
    std::optional<AxisRun> channels;
  };

  struct Root {
    bool centres;
    float epsilon;
    bool operator==(const Root&) const = default;
  };

  Shape shape_of(const Tensor& tensor) const { return purpose_ == FoldFor::kRun ? tensor.shape : sure_shape(tensor); }

  std::optional<Formula> recognize(const Polynomial& result) const {
    using enum Formula::Kind;
    static const std::array kGates = {std::pair(kGelu, 0.5 * (1 + Polynomial(Atom::kGeluErf))),
                                      std::pair(kTanhGelu, 0.5 * (1 + Polynomial(Atom::kGeluTanh))),
                                      std::pair(kHardSwish, Polynomial(Atom::kHardGate))};
    const Polynomial::Coefficient slopes = result.coefficient(x_);
    const double factor = result.number(x_ * Polynomial(Atom::kHardGate)).value_or(0) + 2 * slopes[0];
    for (const auto& [kind, gate] : kGates) {
      if (factor != 0 && result.is_near(factor * x_ * gate))
        return Formula{kind, {std::abs(factor - 1) < kFiveDigits / 3 ? 1 : static_cast<float>(factor)}};
    }
    if (result.terms() == 2 && result.is_near(relu_ + Polynomial(slopes) * (x_ - relu_)))
      return Formula{kPrelu, narrowed(slopes)};
    if (!root_) return std::nullopt;
    const Polynomial::Coefficient scales = result.coefficient(x_ * inverse_root_);
    const Polynomial::Coefficient shifts = result.coefficient(1);
    const Polynomial normalized = (root_->centres ? x_ - mean_ : x_) * inverse_root_;
    if (!result.is_near(normalized * Polynomial(scales) + Polynomial(shifts))) return std::nullopt;
    return Formula{kNorm, narrowed(scales), narrowed(shifts), {}, *line_, root_->centres, root_->epsilon};
  }

  /// All coefficients of one polynomial vary along the same axes.
  bool share_channels(const std::optional<AxisRun>& channels) {
    if (!channels_) channels_ = channels;
    return !channels || channels == channels_;
  }

  Sum known(TensorId id) {
    const auto found = known_.find(id);
    return found != known_.end() && share_channels(found->second.channels) ? Sum(found->second.sum) : std::nullopt;
  }

  /// An operand of a function of two. A polynomial may be broadcast only along lines.
  Sum operand(const NodeView& node, int index, const Shape& whole) {
    const Tensor& tensor = node.input(index);
    const Shape shape = raised(shape_of(tensor), rank_of(whole));
    if (shape.size() != whole.size()) return std::nullopt;
    if (tensor.is_constant()) return constant(tensor, shape, whole);
    if (shape == whole) return known(node.input_id(index));
    const auto repeated = span_of(whole, [&](int axis) { return shape[axis] != whole[axis]; });
    const bool is_of_lines =
        Extent::of(whole) == count_ && run_of(whole, repeated) == line_ && run_of(shape, repeated).size == Extent();
    return is_of_lines ? known(node.input_id(index)) : std::nullopt;
  }

  Sum constant(const Tensor& tensor, const Shape& shape, const Shape& whole) {
    const std::int64_t count = tensor.elements();
    if (tensor.type != DataType::kFloat32 || tensor.sparsity || tensor.is_variable || count == 0) return std::nullopt;
    if (count > 1) {
      AxisRun channels = run_of(whole, span_of(shape, [&](int axis) { return shape[axis] != 1; }));
      if (channels.size != Extent{count}) return std::nullopt;
      if (Extent::of(whole) != count_) {
        // `whole` has one value for each line, so its axes lie either before the line or after it.
        if (line_->after != Extent() && line_->after != channels.size * channels.after) return std::nullopt;
        if (line_->after == Extent()) channels.after = channels.after * line_->size;
      }
      if ((count > kMostChannels && channels != line_) || !share_channels(channels)) return std::nullopt;
    }
    const std::span values = tensor.data.as<float>().first(count);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
    return Polynomial(Polynomial::Coefficient(values.begin(), values.end()));
  }

  Sum evaluate(const NodeView& node) {
    constexpr std::array kBinary = {Op::ADD, Op::SUB,     Op::MUL,     Op::DIV,
                                    Op::POW, Op::MAXIMUM, Op::MINIMUM, Op::SQUARED_DIFFERENCE};
    const Shape whole = shape_of(node.output());
    const Extent count = Extent::of(whole);
    if (std::ranges::count(kBinary, node.op()) > 0) {
      if (count != count_ && (!line_ || count * line_->size != count_)) return std::nullopt;
      const Sum left = operand(node, 0, whole);
      const Sum right = left ? operand(node, 1, whole) : std::nullopt;
      return right ? binary(node.op(), *left, *right) : std::nullopt;
    }
    const Sum input = node.has_input(0) ? known(node.input_id(0)) : std::nullopt;
    if (!input) return std::nullopt;
    if (has_trait(node, kReshape)) {
      // Nothing says how a RESHAPE shares its elements out among several open axes.
      const bool is_sure =
          count == Extent::of(shape_of(node.input(0))) && (count.open <= 1 || node.op() != Op::RESHAPE);
      return is_sure ? input : std::nullopt;
    }
    if (node.node().custom_name == kErf) {
      const Polynomial argument = x_ * (1 / std::numbers::sqrt2);
      // Keras writes GELU with erfc(-x), and the function is odd.
      const Sum mirrored = atom_of(*input * -1, argument, Atom::kGeluErf);
      return mirrored ? Sum(*mirrored * -1) : atom_of(*input, argument, Atom::kGeluErf);
    }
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
      case Op::RELU6:
        return activated(*input, activation_of(node.op()));
      case Op::RELU_0_TO_1:
        return atom_of(*input * 6, x_ + 3, Atom::kHardGate);
      case Op::ABS: {
        const Sum positive = at_least_0(*input);
        return positive ? Sum(2 * *positive - *input) : std::nullopt;
      }
      case Op::TANH:
        return atom_of(*input, std::sqrt(2 / std::numbers::pi) * (x_ + 0.044715 * x_ * x_ * x_), Atom::kGeluTanh);
      default:
        return std::nullopt;
    }
  }

  Sum binary(Op op, const Polynomial& left, const Polynomial& right) {
    if (op == Op::ADD) return left + right;
    if (op == Op::SUB) return left - right;
    if (op == Op::MUL) return left * right;
    if (op == Op::SQUARED_DIFFERENCE) return power(left - right, 2);
    if (op == Op::DIV) {
      const Sum reciprocal = right.reciprocal();
      return reciprocal ? Sum(left * *reciprocal) : std::nullopt;
    }
    if (op == Op::POW) {
      const std::optional<double> exponent = right.number(1);
      return exponent && right.terms() == 1 ? power(left, *exponent) : std::nullopt;
    }
    for (const auto& [first, second] : {std::pair(&left, &right), std::pair(&right, &left)}) {
      if (const Sum excess = at_least_0(*first - *second))
        return op == Op::MAXIMUM ? *second + *excess : *first - *excess;
    }
    return std::nullopt;
  }

  Sum power(const Polynomial& base, double exponent) {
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

  Sum reduce(const NodeView& node, const Polynomial& input) {
    const Shape shape = shape_of(node.input(0));
    if (Extent::of(shape) != count_ || !node.input(1).is_constant()) return std::nullopt;
    const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
    const AxisRun line = run_of(shape, span_of(shape, [&](int axis) { return reduced[axis] && shape[axis] != 1; }));
    // A line of one element may be longer in the next run.
    if ((line.size == Extent() && purpose_ == FoldFor::kFile) ||
        Extent::of(shape_of(node.output())) * line.size != count_ || line_.value_or(line) != line ||
        (node.op() == Op::SUM && line.size.open > 0))
      return std::nullopt;
    line_ = line;
    return (node.op() == Op::SUM ? input * static_cast<double>(line.size.known) : input).mean();
  }

  static Sum activated(const Polynomial& value, Activation activation) {
    if (activation == Activation::kNone) return value;
    if (activation == Activation::kRelu) return at_least_0(value);
    const Sum gate = activation == Activation::kRelu6 ? atom_of(value, x_ + 3, Atom::kHardGate) : std::nullopt;
    return gate ? Sum(6 * *gate) : std::nullopt;
  }

  /// Of a variance, this only guards against rounding.
  static Sum at_least_0(const Polynomial& value) {
    if (value.is_near(variance())) return value;
    const double slope = value.number(x_).value_or(0);
    if (slope == 0 || value.terms() != 1) return std::nullopt;
    return slope * (slope > 0 ? relu_ : x_ - relu_);
  }

  static Sum atom_of(const Polynomial& value, const Polynomial& argument, Atom atom) {
    return value.is_near(argument, kFiveDigits) ? Sum(atom) : std::nullopt;
  }

  static Polynomial variance() { return mean_square_ - mean_ * mean_; }

  inline static const Polynomial x_{Atom::kValue};
  inline static const Polynomial mean_{Atom::kMean};
  inline static const Polynomial mean_square_{Atom::kMeanSquare};
  inline static const Polynomial inverse_root_{Atom::kInverseRoot};
  inline static const Polynomial relu_{Atom::kRelu};
  FoldFor purpose_;
  Extent count_;
  /// Set by the first mean.
  std::optional<AxisRun> line_;
  std::optional<Root> root_;
  /// Of the node at hand.
  std::optional<AxisRun> channels_;
  std::map<TensorId, Known> known_;
};

/// Of the `followed` nodes, which are in execution order, those that only `last` needs.
int count_own_nodes(const Graph& graph, const Uses& uses, const std::vector<NodeId>& followed, NodeId last) {
  std::set<NodeId> own = {last};
  std::for_each(followed.rbegin(), followed.rend(), [&](NodeId id) {
    const TensorId output = graph.nodes[id].outputs[0];
    if (!uses.is_graph_output(output) &&
        std::ranges::all_of(uses.consumers(output), [&](NodeId reader) { return own.contains(reader); }))
      own.insert(id);
  });
  return static_cast<int>(own.size());
}

std::vector<NodeId> members_of(const Uses& uses, const Graph& graph, const std::vector<NodeId>& followed, NodeId last) {
  std::vector<NodeId> members = {last};
  const auto is_member = [&](NodeId reader) { return std::ranges::count(members, reader) > 0; };
  for (const NodeId id : backwards(followed)) {
    if (std::ranges::any_of(uses.consumers(graph.nodes[id].outputs[0]), is_member)) members.push_back(id);
  }
  return members;
}

/// Every formula has one of these, and most graphs have none.
bool is_telltale(const Node& node, FoldFor purpose) {
  constexpr std::array kOfNormsAndGelu = {Op::RSQRT, Op::SQRT, Op::POW, Op::TANH};
  return purpose == FoldFor::kFile || node.custom_name == kErf || std::ranges::count(kOfNormsAndGelu, node.op) > 0;
}

}  // namespace

std::vector<Formula> find_formulas(const Graph& graph, std::span<const NodeId> order, const Uses& uses,
                                   FoldFor purpose) {
  std::vector<Formula> found;
  if (std::ranges::none_of(order, [&](NodeId id) { return is_telltale(graph.nodes[id], purpose); })) return found;
  std::vector<int> positions(graph.nodes.size());
  for (int position = 0; position < std::ssize(order); ++position) positions[order[position]] = position;

  const auto search = [&](TensorId source) {
    const Tensor& tensor = graph.tensors[source];
    // Each formula reads its source more than once.
    if (tensor.type != DataType::kFloat32 || tensor.elements() == 0 || !has_rank(tensor) ||
        uses.consumers(source).size() < 2)
      return;
    Trace trace(graph, source, purpose);
    std::set<int> waiting;
    std::vector<NodeId> followed;
    const auto offer_readers = [&](TensorId id) {
      const std::span readers = uses.consumers(id);
      for (const NodeId reader : readers.first(std::min(readers.size(), kMostNodes))) waiting.insert(positions[reader]);
    };
    offer_readers(source);
    for (std::size_t seen = 0; !waiting.empty() && seen < kMostNodes; ++seen) {
      const NodeView node(graph, order[waiting.extract(waiting.begin()).value()]);
      const std::size_t before = found.size();
      const bool is_known = trace.follow(node, found);
      if (found.size() > before) {
        found.back().source = source;
        found.back().members = members_of(uses, graph, followed, node.id());
        found.back().nodes = count_own_nodes(graph, uses, followed, node.id());
      }
      if (!is_known) continue;
      followed.push_back(node.id());
      offer_readers(node.output_id());
    }
  };
  for (const TensorId id : graph.inputs) search(id);
  for (const NodeId id : order) {
    for (const TensorId output : graph.nodes[id].outputs) search(output);
  }
  return found;
}

}  // namespace hone
