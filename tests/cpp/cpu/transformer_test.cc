// Norms, GELU and attention, as converters spell them. The reference backend runs them node by node.

#include <array>

#include "cpu/drawn_graph.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "passes/fusion/fuse_for_run.h"

namespace hone {
namespace {

using enum DrawnCases::Runs;
using enum Op;

/// A float tensor that formulas can be written with.
struct Term {
  Term apply(Op code) const { return {g, g->op(code, {id})}; }
  Term apply(Op code, const Term& other) const { return {g, g->op(code, {id, other.id})}; }
  Term apply(Op code, float number) const { return apply(code, {g, g->number(number)}); }
  Term along_lines(Op code) const { return {g, g->op(code, {id, g->ints({-1})}, Options().set(opt::keep_dims, true))}; }
  Term mean() const {
    return g->one_in(4) ? along_lines(SUM).apply(DIV, static_cast<float>(g->shape_of(id).back())) : along_lines(MEAN);
  }
  Term squared() const { return g->one_in(3) ? apply(POW, 2) : g->one_in(2) ? apply(SQUARE) : apply(MUL, *this); }

  DrawnGraph* g;
  TensorId id;
};

Term commuted(Op code, const Term& a, const Term& b) { return a.g->one_in(2) ? a.apply(code, b) : b.apply(code, a); }
Term operator+(const Term& a, const Term& b) { return commuted(ADD, a, b); }
Term operator*(const Term& a, const Term& b) { return commuted(MUL, a, b); }
Term operator+(const Term& a, float b) { return a + Term{a.g, a.g->number(b)}; }
Term operator*(const Term& a, float b) { return a * Term{a.g, a.g->number(b)}; }
Term operator-(const Term& a, const Term& b) { return a.apply(SUB, b); }

Term lines(DrawnGraph& g) { return {&g, g.input({g.between(1, 3), g.size(), g.size() + 4})}; }
Term by_channel(const Term& x) { return {x.g, x.g->constant(x.g->form({x.g->shape_of(x.id).back()}))}; }

/// Also returns, now and then, a value from the middle.
std::vector<TensorId> layer_norm(DrawnGraph& g) {
  const Term x = lines(g);
  const Term mean = x.mean();
  const Term centred = x - mean;
  const std::array<std::function<Term()>, 4> variances = {
      [&] { return centred.squared().mean(); }, [&] { return x.apply(SQUARED_DIFFERENCE, mean).mean(); },
      [&] { return (x.squared().mean() - mean.squared()).apply(MAXIMUM, 0); },
      [&] { return (x.apply(SQUARED_DIFFERENCE, mean).mean() - centred.mean().squared()).apply(RELU); }};
  const Term variance = variances[g.between(0, 3)]() + 1e-3F;
  const Term inverse = g.one_in(4) ? variance.apply(POW, -0.5F) : variance.apply(RSQRT);
  const Term factor = inverse * by_channel(x);
  const std::array<std::function<Term()>, 4> results = {
      [&] { return centred * inverse; }, [&] { return centred * factor; },
      [&] { return x * factor + (by_channel(x) - mean * factor); },
      [&] { return centred.apply(DIV, variance.apply(SQRT)) * by_channel(x) + by_channel(x); }};
  const TensorId result = results[g.between(0, 3)]().id;
  return g.one_in(4) ? std::vector{result, g.one_in(2) ? centred.id : inverse.id} : std::vector{result};
}

TensorId product(DrawnGraph& g, TensorId left, TensorId right) {
  Options options;
  for (const auto& [operand, key] : {std::pair(&left, opt::adjoint_left), {&right, opt::adjoint_right}}) {
    if (g.one_in(2)) continue;
    *operand =
        rank_of(g.shape_of(*operand)) == 4 ? g.transpose(*operand, {0, 1, 3, 2}) : g.transpose(*operand, {0, 2, 1});
    options.set(key, true);
  }
  return g.op(BATCH_MATMUL, {left, right}, options);
}

/// Of [batch, heads, rows, columns]: as it is, with the heads in the batch, or as the transpose of the transposes.
TensorId multiply(DrawnGraph& g, TensorId left, TensorId right) {
  const Shape a = g.shape_of(left);
  const Shape b = g.shape_of(right);
  const auto flip = [&](TensorId x) { return g.transpose(x, {0, 1, 3, 2}); };
  if (g.one_in(3)) return flip(product(g, flip(right), flip(left)));
  if (a[1] != b[1] || g.one_in(2)) return product(g, left, right);
  return g.reshape(product(g, g.reshape(left, {-1, a[2], a[3]}), g.reshape(right, {-1, b[2], b[3]})),
                   {a[0], a[1], a[2], b[3]});
}

/// [batch, heads, rows, depth], out of a tensor with its axes in any order, which may hold more than that.
TensorId heads_of(DrawnGraph& g, const Shape& shape) {
  const std::vector<std::int32_t> axes = g.one_in(2) ? std::vector{0, 2, 1, 3} : g.permutation(4);
  Shape stored(4);
  for (int axis = 0; axis < 4; ++axis) stored[axes[axis]] = shape[axis];
  const int width = stored[2] * stored[3];
  const int parts = g.between(1, 3);
  const TensorId all = g.input({stored[0], stored[1], parts * width});
  const TensorId part = g.op(SLICE, {all, g.ints({0, 0, g.between(0, parts - 1) * width}), g.ints({-1, -1, width})});
  return g.transpose(g.reshape(part, stored), axes);
}

struct Attended {
  TensorId weights;
  TensorId result;
};

Attended attention(DrawnGraph& g) {
  const int batch = g.between(1, 2);
  const int heads = g.between(1, 3);
  const int key_heads = g.one_in(4) ? 1 : heads;
  const Shape scores_shape = {batch, heads, g.size(), g.size()};
  const int depth = g.size();
  const auto maybe_scaled = [&](TensorId x) {
    return g.one_in(2) ? x : g.one_in(2) ? (Term{&g, x} * 0.4F).id : Term{&g, x}.apply(DIV, 3).id;
  };
  const TensorId query = maybe_scaled(heads_of(g, {batch, heads, scores_shape[2], depth}));
  const TensorId key = maybe_scaled(heads_of(g, {batch, key_heads, scores_shape[3], depth}));
  TensorId scores = maybe_scaled(multiply(g, query, g.transpose(key, {0, 1, 3, 2})));
  if (g.one_in(2)) {
    Shape mask = scores_shape;
    for (std::int32_t& size : mask) size = g.one_in(2) ? 1 : size;
    scores = maybe_scaled((Term{&g, scores} + Term{&g, g.one_in(2) ? g.input(mask) : g.constant(g.form(mask))}).id);
  }
  const TensorId weights = g.op(SOFTMAX, {scores}, Options().set(opt::beta, g.one_in(2) ? 1 : 0.7F));
  TensorId result = multiply(g, weights, heads_of(g, {batch, key_heads, scores_shape[3], g.size()}));
  if (g.one_in(2)) result = g.transpose(result, g.one_in(2) ? std::vector{0, 2, 1, 3} : std::vector{2, 0, 1, 3});
  if (g.one_in(2)) result = g.reshape(result, {g.shape_of(result)[0], g.shape_of(result)[1], -1});
  if (g.one_in(2)) return {weights, result};
  Shape addend = g.shape_of(result);
  for (std::int32_t& size : addend) size = g.one_in(3) ? 1 : size;
  return {weights, g.op(ADD, {result, g.input(addend)})};
}

TEST_P(TunedKernels, FuseEverySpellingOfALayerNorm) {
  DrawnCases{GetParam().cases, compare}.check("norm", kAlways, {DataType::kFloat32}, layer_norm);
}

TEST_P(TunedKernels, FuseALayerNormThatKeepsItsStatisticsFlat) {
  DrawnCases{GetParam().cases, compare}.check("LAYER_NORM", kAlways, {DataType::kFloat32}, [](DrawnGraph& g) {
    const int rows = g.size();
    const Term x{&g, g.input({1, rows, g.size() + 4})};
    const auto mean_of = [&](const Term& term) { return Term{&g, g.op(MEAN, {term.id, g.ints({0, 2})})}; };
    const auto column = [&](const Term& term) { return Term{&g, g.reshape(term.id, {1, rows, 1})}; };
    const Term mean = mean_of(x);
    const Term inverse = (mean_of(x.apply(SQUARED_DIFFERENCE, column(mean))) + 1e-5F).apply(RSQRT);
    return std::vector{(x * column(inverse) + column(Term{&g, g.number(0)} - inverse * mean)).id};
  });
}

TEST_P(TunedKernels, FuseAnRmsNorm) {
  DrawnCases{GetParam().cases, compare}.check("norm", kAlways, {DataType::kFloat32}, [](DrawnGraph& g) {
    const Term x = lines(g);
    const Term power = x.squared().mean() + 1e-6F;
    return std::vector{((g.one_in(2) ? x * power.apply(RSQRT) : x.apply(DIV, power.apply(SQRT))) * by_channel(x)).id};
  });
}

TEST_P(TunedKernels, FuseTheApproximationOfGelu) {
  DrawnCases{GetParam().cases, compare}.check("GELU", kAlways, {DataType::kFloat32}, [](DrawnGraph& g) {
    const Term x = lines(g);
    const Term inner = g.one_in(2) ? (x + (g.one_in(2) ? x.apply(POW, 3) : x.squared() * x) * 0.044715F) * 0.7978846F
                                   : x * 0.7978846F * (x * 0.044715F * x + 1);
    const Term gate = inner.apply(TANH) + 1;
    return std::vector{(g.one_in(2) ? x * 0.5F * gate : x * (gate * 0.5F)).id};
  });
}

TEST_P(TunedKernels, LeaveAloneWhatOnlyLooksLikeANorm) {
  DrawnCases{GetParam().cases, compare}.check("norm", kSometimes, {DataType::kFloat32}, [](DrawnGraph& g) {
    // In a square, a statistic of rows can be broadcast along the wrong axis.
    const int side = g.size() + 4;
    const Term x{&g, g.input({side, side})};
    const auto mean_of = [&](const Term& term) {
      return Term{&g,
                  g.op(MEAN, {term.id, g.ints({g.one_in(4) ? 0 : 1})}, Options().set(opt::keep_dims, !g.one_in(4)))};
    };
    const Term centred = x - mean_of(x) * (g.one_in(4) ? 0.9F : 1);
    const Term inverse = (mean_of(centred.squared()) + 0.1F).apply(RSQRT);
    const Term scale{&g, g.constant(g.form(g.one_in(2) ? Shape{side, 1} : Shape{side}))};
    return std::vector{((g.one_in(4) ? x : centred) * inverse * scale).id};
  });
}

TEST_P(TunedKernels, FuseAttentionInAnyOrderOfAxes) {
  DrawnCases{GetParam().cases, compare}.check("attention", kAlways, {DataType::kFloat32},
                                              [](DrawnGraph& g) { return std::vector{attention(g).result}; });
}

TEST_P(TunedKernels, StillGiveTheWeightsOfAnAttention) {
  DrawnCases{GetParam().cases / 4, compare}.check("softmax", kAlways, {DataType::kFloat32}, [](DrawnGraph& g) {
    const Attended layer = attention(g);
    return std::vector{layer.result, layer.weights};
  });
}

TEST(FusedNodes, GiveTheAnswersOfTheNodesThatTheyReplace) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    DrawnGraph g(DataType::kFloat32, seed);
    g.graph.outputs = seed % 2 == 0 ? layer_norm(g) : std::vector{attention(g).result};
    Module fused{.graphs = {g.graph}};
    fuse_at_present_shapes(fused.main());
    const char* name = seed % 2 == 0 ? "LAYER_NORM" : "VIEW";
    EXPECT_THAT(fused.main().nodes, testing::Contains(testing::Field(&Node::custom_name, name)));
    expect_same_answers(fused, {.graphs = {g.graph}}, g.random_inputs());
  }
}

}  // namespace
}  // namespace hone
