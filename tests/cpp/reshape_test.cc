// What a reshape keeps, which the answers alone do not show.

#include <gmock/gmock.h>

#include "backends/cpu/cpu_backend.h"
#include "cpu/drawn_graph.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "runtime/program.h"

namespace hone {
namespace {

using testing::ElementsAre;

/// Counts what the cpu backend is asked for.
struct Counting final : Backend {
  struct Maker final : StepMaker {
    std::vector<Step> steps_for(Graph& sized, NodeId id, int threads) const override {
      ++*steps;
      return inner->steps_for(sized, id, threads);
    }
    std::unique_ptr<const StepMaker> inner;
    int* steps = nullptr;
  };

  std::string describe() const override { return "counting"; }
  bool takes_any_sizes() const override { return true; }
  std::unique_ptr<const StepMaker> create(const Part& part, Uses uses) const override {
    ++compilations;
    auto maker = std::make_unique<Maker>();
    maker->inner = cpu_backend().create(part, std::move(uses));
    maker->steps = &steps;
    return maker;
  }

  mutable int compilations = 0;
  mutable int steps = 0;
};

TEST(Reshape, CompilesOnceForAllEnginesAndRemakesOnlyTheFirstOfTheStepsThatChanged) {
  DrawnGraph g(DataType::kFloat32, 0);
  TensorId deep = g.input({3, 40});
  for (int layer = 0; layer < 10; ++layer) deep = g.op(Op::SOFTMAX, {deep}, Options().set(opt::beta, 1));
  g.graph.outputs = {deep, g.op(Op::TANH, {g.input({5})})};
  const Module module{.graphs = {g.graph}};
  const Counting backend;
  const Session session = Session::of(module, backend);
  Program first(session);
  const Program second(session, {.input_shapes = {{7, 9}, {2}}});
  backend.steps = 0;
  first.reshape({{8, 40}, {5}});
  EXPECT_EQ(backend.compilations, 1);
  EXPECT_EQ(backend.steps, 1);
}

TEST(Reshape, MovesNoBufferThatIsLargeEnough) {
  DrawnGraph g(DataType::kFloat32, 0);
  g.op(Op::TANH, {g.input({100})});
  const Module module{.graphs = {g.graph}};
  Program program(Session::of(module, cpu_backend()));
  const std::byte* output = program.output(0).address();
  for (const int size : {3, 100, 50}) {
    program.reshape({{size}});
    EXPECT_EQ(program.output(0).address(), output);
  }
}

TEST(State, AttentionReadsACacheWhereItIsAppendedTo) {
  DrawnGraph g(DataType::kFloat32, 0);
  const TensorId past = g.input({2, 33, 8});
  const TensorId x = g.input({2, 1, 8});
  const TensorId present = g.op(Op::CONCATENATION, {past, x}, Options().set(opt::axis, 1));
  const TensorId scores = g.op(Op::BATCH_MATMUL, {x, present}, Options().set(opt::adjoint_right, true));
  g.graph.outputs = {g.op(Op::BATCH_MATMUL, {g.op(Op::SOFTMAX, {scores}, Options().set(opt::beta, 1)), present}),
                     present};
  const Module module{.graphs = {g.graph}};
  Program program(Session::of(module, cpu_backend()), {.state = {{1, 0}}});
  program.run();
  const std::byte* cache = program.input(0).address();
  for (int length = 35; length <= 64; ++length) {
    std::vector<std::string> steps;
    program.profile([&](const StepInfo& step) { steps.push_back(step.operators); });
    ASSERT_THAT(steps, ElementsAre("APPEND", "ATTENTION"));
    ASSERT_THAT(program.input(0).shape(), ElementsAre(2, length, 8));
    ASSERT_EQ(program.output(1).address(), cache);
  }
}

TEST(Reshape, TakesAnEmptyImageWhereAStrideHasMovedUp) {
  DrawnGraph g(DataType::kFloat32, 0);
  const auto convolve = [&](TensorId x, int side, int stride) {
    const Options options =
        Options().set(opt::padding, Padding::kSame).set(opt::stride_h, stride).set(opt::stride_w, stride);
    return g.op(Op::CONV_2D, {x, g.constant(g.form({2, side, side, 2})), g.constant(g.form({2}))}, options);
  };
  g.graph.outputs = {convolve(convolve(g.input({1, 6, 6, 2}), 3, 1), 1, 2)};
  const Module module{.graphs = {g.graph}};
  Program program(Session::of(module, cpu_backend()));
  program.reshape({{1, 0, 6, 2}});
  program.run();
  EXPECT_THAT(program.output(0).shape(), ElementsAre(1, 0, 3, 2));
}

TEST(Compiling, LooksAtNoNodeThatNothingNeeds) {
  DrawnGraph g(DataType::kFloat32, 0);
  const TensorId x = g.input({4});
  g.graph.outputs = {g.op(Op::TANH, {x})};
  // Such a node is not checked, so it may lack inputs.
  g.graph.add(Node{.op = Op::BCQ_FULLY_CONNECTED, .outputs = {g.graph.add(Tensor{})}});
  const Module module{.graphs = {g.graph}};
  EXPECT_THAT(Program(Session::of(module, cpu_backend())).output(0).shape(), ElementsAre(4));
}

}  // namespace
}  // namespace hone
