// Gives each formula that fusion/formulas.h finds its operator, or its shortest spelling if it has none.

#include <map>
#include <set>

#include "ops/reference/elementwise.h"
#include "passes/engine/rules.h"
#include "passes/fusion/formulas.h"
#include "passes/lowering.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

using Kind = Formula::Kind;

/// The first of the axes of `shape` that make up the run, and one past the last.
std::optional<std::pair<int, int>> find_axes(const Shape& shape, const AxisRun& run) {
  for (int last = rank_of(shape); last > 0; --last) {
    for (int first = last - 1; first >= 0 && Extent::of(shape, last, rank_of(shape)) == run.after; --first) {
      if (Extent::of(shape, first, last) == run.size) return std::pair(first, last);
    }
  }
  return std::nullopt;
}

/// What a formula becomes.
struct Fusion {
  Formula formula;
  /// MEAN stands for a norm that has no operator.
  Op op;
  /// In which the source is read.
  Shape shape;
  /// The formula must have at least as many nodes of its own.
  int least_nodes;
};

/// Whether it takes each channel of each image or sequence by itself.
bool is_instance_norm(const Formula& norm, const Shape& shape) {
  const int rank = rank_of(shape);
  if (!norm.centres || (rank != 3 && rank != 4)) return false;
  const Extent last = Extent::of(shape, rank - 1, rank);
  const AxisRun middle{Extent::of(shape, 1, rank - 1), last};
  const AxisRun end{last};
  if (norm.line == middle) return last.open == 0 && norm.channels.value_or(end) == end;
  return rank == 3 && norm.line == end && shape[1] > 0 && norm.channels.value_or(middle) == middle;
}

std::optional<Fusion> norm_fusion(const Formula& norm, const Shape& shape, const Scope& scope) {
  const bool scales = norm.scales != std::vector{1.0F};
  const bool shifts = norm.shifts != std::vector{0.0F};
  const int spelled = (norm.centres ? 7 : 5) + (scales ? 1 : 0) + (shifts ? 1 : 0);
  // Lowering it again must not give more nodes than there were.
  const auto circle = [&](Op op) { return Fusion{norm, op, shape, scope.names(op) ? 2 : spelled}; };
  if (is_instance_norm(norm, shape) && (!norm.scales_lines() || scope.names(Op::INSTANCE_NORM)))
    return circle(Op::INSTANCE_NORM);
  // Along other axes the run keeps the model's own spelling of the variance, and another one can round far apart.
  if (!norm.scales_lines() || !find_axes(shape, norm.line)) return std::nullopt;
  const bool is_rms = !norm.centres && !shifts && norm.line.size == Extent{shape.back()};
  // ONE's runtime takes no other ranks.
  if (is_rms && (shape.size() == 3 || shape.size() == 4 || scope.names(Op::RMS_NORM))) return circle(Op::RMS_NORM);
  return Fusion{norm, Op::MEAN, shape, spelled + 1};
}

std::optional<Fusion> fusion_of(const Graph& graph, const Formula& formula, const Scope& scope) {
  const Shape source = sure_shape(graph.tensors[formula.source]);
  const Shape result = sure_shape(NodeView(graph, formula.last).output());
  if (source != result && !is_statable(result)) return std::nullopt;
  std::optional<Fusion> fusion;
  if (formula.kind == Kind::kNorm) {
    fusion = norm_fusion(formula, result, scope);
    if (!fusion) fusion = norm_fusion(formula, source, scope);
  } else if (formula.kind != Kind::kPrelu) {
    fusion = {formula, formula.kind == Kind::kHardSwish ? Op::HARD_SWISH : Op::GELU, source,
              formula.scales[0] == 1 ? 2 : 3};
  } else if (!formula.channels && !scope.names(Op::PRELU)) {
    fusion = {formula, Op::LEAKY_RELU, source, 2};
  } else if (!formula.channels || find_axes(result, *formula.channels)) {
    fusion = {formula, Op::PRELU, result, 2};
  }
  if (!fusion) return std::nullopt;
  const int nodes = formula.nodes - (source == result ? 0 : 1) -
                    (formula.activation == Activation::kNone || formula.kind == Kind::kNorm ? 0 : 1);
  return scope.covers(fusion->op) && nodes >= fusion->least_nodes ? fusion : std::nullopt;
}

Term build_fusion(const Fusion& fusion, const Term& x) {
  Emitter& emitter = x.emitter();
  const Formula& formula = fusion.formula;
  const auto by_channel = [&](const std::vector<float>& values) {
    if (values.size() == 1) return emitter.constant({1}, values);
    const auto [first, last] = *find_axes(fusion.shape, *formula.channels);
    Shape shape(fusion.shape.begin() + first, fusion.shape.begin() + last);
    shape.resize(fusion.shape.size() - first, 1);
    return emitter.constant(shape, values);
  };
  const auto vector_of = [&](std::int32_t count, const std::vector<float>& values) {
    return emitter.constant({count}, values.size() == 1 ? std::vector(count, values[0]) : values);
  };
  const Options epsilon = Options().set(opt::epsilon, formula.epsilon);
  switch (fusion.op) {
    case Op::LEAKY_RELU:
      return emitter.apply(Op::LEAKY_RELU, {x}, Options().set(opt::alpha, formula.scales[0]));
    case Op::PRELU:
      return emitter.apply(Op::PRELU,
                           {x, x.rank() == 0 ? emitter.scalar(formula.scales[0]) : by_channel(formula.scales)});
    case Op::RMS_NORM:
      return emitter.apply(Op::RMS_NORM, {x, vector_of(x.size(-1), formula.scales)}, epsilon);
    case Op::INSTANCE_NORM: {
      // At rank 3, the operator wants the channels before the length.
      const bool is_raised = x.rank() == 3 && formula.line.after != Extent();
      const std::int32_t channels = x.size(x.rank() == 3 && !is_raised ? 1 : -1);
      const Term y = emitter.apply(Op::INSTANCE_NORM,
                                   {is_raised ? build::expand_dims(x, 1) : x, vector_of(channels, formula.scales),
                                    vector_of(channels, formula.shifts)},
                                   epsilon);
      return is_raised ? build::squeeze(y, {1}) : y;
    }
    case Op::MEAN: {
      const auto [first, last] = *find_axes(fusion.shape, formula.line);
      return normalize(x, build::count_from(first, last), formula.centres, formula.epsilon, by_channel(formula.scales),
                       by_channel(formula.shifts));
    }
    default: {
      const Term y = emitter.apply(fusion.op, {x}, Options().set(opt::approximate, formula.kind == Kind::kTanhGelu));
      return formula.scales[0] == 1 ? y : y * formula.scales[0];
    }
  }
}

}  // namespace

int fuse_formulas(Graph& graph, std::span<const TensorId> kept, const Scope& scope) {
  const std::vector<NodeId> order = execution_order(graph);
  // Of those with one source, the one that does away with the most nodes. A later round finds the others.
  std::map<TensorId, Fusion> best;
  std::set<NodeId> centred;
  for (const Formula& formula : find_formulas(graph, order, Uses(graph, order), FoldFor::kFile)) {
    if (formula.centres) centred.insert(formula.last);
    // The second half of a layer norm is an RMS norm.
    if (formula.kind == Kind::kNorm && !formula.centres && centred.contains(formula.last)) continue;
    const std::optional<Fusion> fusion = fusion_of(graph, formula, scope);
    if (fusion && (!best.contains(formula.source) || formula.nodes > best.at(formula.source).formula.nodes))
      best.insert_or_assign(formula.source, *fusion);
  }
  if (best.empty()) return 0;
  std::map<NodeId, const Fusion*> by_node;
  for (const auto& entry : best) by_node.emplace(entry.second.formula.last, &entry.second);

  Rewriter rewriter(graph, kept);
  return rewriter.sweep_all([&](const NodeView& node) {
    const auto found = by_node.find(node.id());
    if (found == by_node.end() || rewriter.reads(found->second->formula.source) == 0) return false;
    const Fusion& fusion = *found->second;
    return rewriter.try_rebuild(node, [&](Emitter& emitter) {
      const Term y = build_fusion(fusion, with_shape(emitter.term(fusion.formula.source), fusion.shape));
      return with_shape(activate(y, fusion.formula.activation), sure_shape(node.output()));
    });
  });
}

}  // namespace hone
