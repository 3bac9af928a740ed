#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/mending/gradients.h"
#include "quantize/mending/min_cut.h"

namespace hone {
namespace {

TEST(MinCut, CostsNoMoreThanAnyOtherCut) {
  std::mt19937 random;
  for (int round = 0; round < 200; ++round) {
    constexpr int kVertices = 9;
    MinCut cut;
    for (int vertex = 2; vertex < kVertices; ++vertex) cut.add_vertex();
    std::vector<std::tuple<unsigned, unsigned, double>> edges;
    for (int count = 0; count < 24; ++count) {
      const unsigned from = random() % kVertices;
      const unsigned to = random() % kVertices;
      const bool is_barred = from != MinCut::kSource && random() % 8 == 0;
      edges.emplace_back(from, to, is_barred ? MinCut::kNever : static_cast<double>(random() % 100));
      cut.add_edge(static_cast<int>(from), static_cast<int>(to), std::get<2>(edges.back()));
    }
    const auto cost_of = [&](unsigned sides) {
      double cost = 0;
      for (const auto& [from, to, price] : edges) cost += (sides >> from & 1U) > (sides >> to & 1U) ? price : 0;
      return cost;
    };
    double least = HUGE_VAL;
    for (unsigned sides = 1; sides < 1U << kVertices; sides += 4) least = std::min(least, cost_of(sides));
    unsigned found = 0;
    for (unsigned vertex = 0; const bool is_source : cut.solve()) found |= (is_source ? 1U : 0U) << vertex++;
    ASSERT_EQ(found & 3U, 1U);
    ASSERT_EQ(cost_of(found), least);
  }
}

Tensor noise_of_shape(const Shape& shape) {
  static std::mt19937 random;
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(random() % 20001) / 10000 - 1;
  return make_constant("", shape, std::move(values));
}

/// Holds the gradient of one input against the change of the result when each of its elements is nudged.
void expect_gradient(Op op, const Options& options, const std::vector<Tensor>& inputs, int varied = 0) {
  SCOPED_TRACE(op_name(op));
  const Node node{.op = op, .outputs = {0}, .options = options};
  Graph graph{.tensors = inputs, .nodes = {node}};
  graph.nodes[0].inputs.resize(inputs.size());
  std::iota(graph.nodes[0].inputs.begin(), graph.nodes[0].inputs.end(), 0);
  graph.nodes[0].outputs = {graph.add(run_alone(node, inputs, DataType::kFloat32, 1)[0])};
  const NodeView view(graph, 0);
  const Tensor weights = noise_of_shape(view.output().shape);
  const std::span<const float> given = weights.data.as<float>();
  const Gradient gradient = input_gradients(view, {{given.begin(), given.end()}}, 1).value()[varied];
  ASSERT_EQ(std::ssize(gradient), inputs[varied].elements());

  constexpr float kNudge = 1e-3F;
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < gradient.size(); ++at) {
    const auto loss_with = [&](float nudge) {
      std::vector<float> values(inputs[varied].data.as<float>().begin(), inputs[varied].data.as<float>().end());
      values[at] += nudge;
      graph.tensors[varied].data = Bytes(std::move(values));
      const Bytes result = evaluate(view)[0];
      return std::inner_product(given.begin(), given.end(), result.as<float>().begin(), 0.0);
    };
    wrong += std::abs((loss_with(kNudge) - loss_with(-kNudge)) / (2 * kNudge) - gradient[at]) > 0.02 ? 1 : 0;
  }
  // A nudge may cross the corner of a ReLU or of a maximum.
  EXPECT_LE(wrong, gradient.size() / 25);
}

Tensor whole_numbers(Shape values) {
  const Shape shape = {rank_of(values)};
  return make_constant("", shape, std::move(values));
}

TEST(Gradients, OfLayersMatchTheirDifferences) {
  const Options window = Options().set(opt::stride_h, 2).set(opt::stride_w, 1).set(opt::activation, Activation::kRelu);
  const Tensor image = noise_of_shape({2, 5, 4, 4});
  const Tensor bias = noise_of_shape({8});
  expect_gradient(Op::CONV_2D, Options(window).set(opt::dilation_w, 2), {image, noise_of_shape({8, 3, 2, 4}), bias});
  expect_gradient(Op::CONV_2D, window, {image, noise_of_shape({8, 3, 2, 2}), bias});
  expect_gradient(Op::DEPTHWISE_CONV_2D, Options(window).set(opt::depth_multiplier, 2),
                  {image, noise_of_shape({1, 3, 2, 8}), bias});
  expect_gradient(Op::DEPTHWISE_CONV_2D, Options(window).set(opt::depth_multiplier, 1),
                  {image, noise_of_shape({1, 3, 3, 4}), noise_of_shape({4})});
  expect_gradient(Op::TRANSPOSE_CONV, window, {whole_numbers({2, 10, 4, 8}), noise_of_shape({8, 3, 2, 4}), image, bias},
                  2);
  expect_gradient(Op::FULLY_CONNECTED, {}, {image, noise_of_shape({8, 4}), bias});
  for (const Op op : {Op::MAX_POOL_2D, Op::AVERAGE_POOL_2D})
    expect_gradient(op, Options(window).set(opt::filter_h, 3).set(opt::filter_w, 2), {image});
}

TEST(Gradients, OfMatrixProductsMatchTheirDifferences) {
  for (unsigned form = 0; form < 8; ++form) {
    const bool turns_left = (form & 1U) != 0;
    const bool turns_right = (form & 2U) != 0;
    expect_gradient(Op::BATCH_MATMUL, Options().set(opt::adjoint_left, turns_left).set(opt::adjoint_right, turns_right),
                    {noise_of_shape(turns_left ? Shape{2, 1, 4, 3} : Shape{2, 1, 3, 4}),
                     noise_of_shape(turns_right ? Shape{3, 5, 4} : Shape{3, 4, 5})},
                    static_cast<int>(form / 4));
  }
}

TEST(Gradients, OfFunctionsReductionsAndMovesMatchTheirDifferences) {
  const Tensor x = noise_of_shape({3, 4, 5});
  for (const Op op : {Op::GELU, Op::LOGISTIC, Op::EXP, Op::LOG_SOFTMAX}) expect_gradient(op, {}, {x});
  expect_gradient(Op::SOFTMAX, Options().set(opt::beta, 2.0F), {x});
  for (const Op op : {Op::ADD, Op::SUB, Op::MUL, Op::PRELU}) {
    for (const int varied : {0, 1}) expect_gradient(op, {}, {x, noise_of_shape({4, 1})}, varied);
  }
  for (const Op op : {Op::MEAN, Op::SUM, Op::REDUCE_MAX}) expect_gradient(op, {}, {x, whole_numbers({0, 2})});
  expect_gradient(Op::TRANSPOSE, {}, {x, whole_numbers({2, 0, 1})});
  expect_gradient(Op::GATHER, Options().set(opt::axis, 1), {x, whole_numbers({3, 0, 3})});
  expect_gradient(Op::PAD, {}, {x, make_constant("", {3, 2}, Shape{0, 1, 2, 0, 1, 1})});
  expect_gradient(Op::CONCATENATION, Options().set(opt::axis, 1), {noise_of_shape({3, 2, 5}), x}, 1);
}

}  // namespace
}  // namespace hone
