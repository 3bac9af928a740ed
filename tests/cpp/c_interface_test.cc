// hone.h, and through it the engine's buffers, custom operators and cancelling.

#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "formats/flat/flat.h"
#include "hone/hone.h"
#include "ops/schema/control_flow.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using EnginePointer = std::unique_ptr<HoneEngine, void (*)(HoneEngine*)>;

TensorId add_node(Graph& graph, Op op, std::vector<TensorId> inputs, const std::string& name) {
  const Tensor& first = graph.tensors[inputs[0]];
  const TensorId output = graph.add(Tensor{.name = name, .type = first.type, .shape = first.shape});
  graph.add(Node{.op = op, .inputs = std::move(inputs), .outputs = {output}});
  return output;
}

/// y = relu(2 * x), with x of shape [2].
Graph doubling_graph() {
  Graph graph;
  const TensorId x = graph.inputs.emplace_back(graph.add(Tensor{.name = "x", .shape = {2}}));
  graph.outputs = {add_node(graph, Op::RELU, {add_node(graph, Op::ADD, {x, x}, "twice")}, "y")};
  return graph;
}

template <class T = float>
std::vector<T> values(const HoneTensor& tensor) {
  const auto* first = static_cast<const T*>(tensor.data);
  const std::size_t count = tensor.bytes / sizeof(T);
  return {first, first + count};
}

class CInterface : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(hone_options_new(&options), HONE_OK); }
  void TearDown() override {
    hone_options_free(options);
    hone_model_free(model);
  }

  void load(std::vector<Graph> graphs) {
    const Bytes file = write_flat({.graphs = std::move(graphs)}, Format::kTflite);
    ASSERT_EQ(hone_model_load_memory(file.data(), file.size(), &model), HONE_OK) << hone_last_error();
  }

  EnginePointer start() const {
    HoneEngine* engine = nullptr;
    EXPECT_EQ(hone_engine_new(model, options, &engine), HONE_OK) << hone_last_error();
    return {engine, hone_engine_free};
  }

  static HoneTensor output(const EnginePointer& engine, std::size_t position) {
    HoneTensor tensor{};
    EXPECT_EQ(hone_engine_output(engine.get(), position, &tensor), HONE_OK) << hone_last_error();
    return tensor;
  }

  static void run(const EnginePointer& engine, const std::vector<float>& x) {
    HoneTensor input{};
    ASSERT_EQ(hone_engine_input_by_name(engine.get(), "x", &input), HONE_OK);
    ASSERT_EQ(input.bytes, x.size() * sizeof(float));
    std::memcpy(input.data, x.data(), input.bytes);
    ASSERT_EQ(hone_engine_run(engine.get()), HONE_OK) << hone_last_error();
  }

  HoneModel* model = nullptr;
  HoneOptions* options = nullptr;
};

/// Outputs: y, y again, x, a folded sum, and constants of two other types.
Graph unusual_outputs() {
  Graph graph = doubling_graph();
  const TensorId constant = graph.add(make_constant<float>("c", {2}, {1, 2}));
  graph.outputs = {graph.outputs[0],
                   graph.outputs[0],
                   graph.inputs[0],
                   add_node(graph, Op::ADD, {constant, constant}, "folded"),
                   graph.add(make_constant<std::uint8_t>("bytes", {3}, {7, 8, 9})),
                   graph.add(make_constant<std::int64_t>("long", {}, {std::int64_t{1} << 40}))};
  return graph;
}

TEST_F(CInterface, TakesEitherPrecisionAndNoOther) {
  EXPECT_EQ(hone_options_set_precision(options, HONE_PRECISION_EXACT), HONE_OK);
  EXPECT_EQ(hone_options_set_precision(options, HONE_PRECISION_FAST), HONE_OK);
  EXPECT_EQ(hone_options_set_precision(options, 2), HONE_ERROR);
  EXPECT_THAT(hone_last_error(), HasSubstr("the precision is 2"));
}

TEST_F(CInterface, EveryOutputIsValidBeforeTheFirstRunAndStaysWhereItIs) {
  load({unusual_outputs()});
  const EnginePointer engine = start();
  std::vector<HoneTensor> outputs(hone_engine_output_count(engine.get()));
  for (std::size_t position = 0; position < outputs.size(); ++position) outputs[position] = output(engine, position);
  for (const float x : {1.0F, 5.0F}) {
    run(engine, {x, -x});
    EXPECT_THAT(values(outputs[0]), ElementsAre(2 * x, 0));
    EXPECT_THAT(values(outputs[1]), ElementsAre(2 * x, 0));
    EXPECT_THAT(values(outputs[2]), ElementsAre(x, -x));
    EXPECT_THAT(values(outputs[3]), ElementsAre(2, 4));
    EXPECT_THAT(values<std::uint8_t>(outputs[4]), ElementsAre(7, 8, 9));
    EXPECT_THAT(values<std::int64_t>(outputs[5]), ElementsAre(std::int64_t{1} << 40));
  }
}

TEST_F(CInterface, FillsTheCallersOwnBuffers) {
  load({unusual_outputs()});
  const EnginePointer engine = start();
  std::array<float, 2> x = {3, -1};
  std::array<std::array<float, 2>, 4> results{};
  ASSERT_EQ(hone_engine_bind_input(engine.get(), 0, x.data(), sizeof(x)), HONE_OK);
  for (std::size_t position = 0; position < results.size(); ++position) {
    ASSERT_EQ(hone_engine_bind_output(engine.get(), position, results[position].data(), sizeof(x)), HONE_OK);
    EXPECT_EQ(output(engine, position).data, results[position].data());
  }
  ASSERT_EQ(hone_engine_run(engine.get()), HONE_OK);
  EXPECT_THAT(results, ElementsAre(ElementsAre(6, 0), ElementsAre(6, 0), ElementsAre(3, -1), ElementsAre(2, 4)));
  EXPECT_EQ(hone_engine_bind_input(engine.get(), 0, x.data(), 4), HONE_ERROR);
  EXPECT_THAT(hone_last_error(), HasSubstr("'x' needs 8 bytes, and is given 4"));
}

TEST_F(CInterface, AnOutputStaysWhereItIsWhenItsTensorIsBoundElsewhere) {
  load({unusual_outputs()});
  const EnginePointer engine = start();
  const HoneTensor repeated = output(engine, 1);
  const HoneTensor echoed = output(engine, 2);
  std::array<float, 2> x = {3, -1};
  std::array<float, 2> y{};
  ASSERT_EQ(hone_engine_bind_input(engine.get(), 0, x.data(), sizeof(x)), HONE_OK);
  ASSERT_EQ(hone_engine_bind_output(engine.get(), 0, y.data(), sizeof(y)), HONE_OK);
  ASSERT_EQ(hone_engine_run(engine.get()), HONE_OK);
  EXPECT_THAT(values(repeated), ElementsAre(6, 0));
  EXPECT_THAT(values(echoed), ElementsAre(3, -1));
  EXPECT_EQ(output(engine, 1).data, repeated.data);
  EXPECT_EQ(output(engine, 2).data, echoed.data);
}

TEST_F(CInterface, GivesAnInnerTensorByNameAlsoAfterAResize) {
  load({doubling_graph()});
  ASSERT_EQ(hone_options_add_output(options, "twice"), HONE_OK);
  const EnginePointer engine = start();
  const HoneShape bad{1, {-3}};
  EXPECT_EQ(hone_engine_resize(engine.get(), &bad, 1), HONE_ERROR);
  run(engine, {1, -2});
  const HoneShape longer{1, {3}};
  ASSERT_EQ(hone_engine_resize(engine.get(), &longer, 1), HONE_OK);
  run(engine, {1, -2, 3});
  HoneTensor inner{};
  ASSERT_EQ(hone_engine_output_by_name(engine.get(), "twice", &inner), HONE_OK);
  EXPECT_THAT(values(inner), ElementsAre(2, -4, 6));
  EXPECT_THAT(values(output(engine, 0)), ElementsAre(2, 0, 6));
}

TEST_F(CInterface, HandsStateToTheNextRun) {
  load({doubling_graph()});
  ASSERT_EQ(hone_options_add_state(options, "y", "x"), HONE_OK);
  const EnginePointer engine = start();
  run(engine, {1, -2});
  ASSERT_EQ(hone_engine_run(engine.get()), HONE_OK);
  EXPECT_THAT(values(output(engine, 0)), ElementsAre(4, 0));
}

TEST_F(CInterface, TurnsEachFailureIntoAStatusAndAMessage) {
  EXPECT_EQ(hone_model_load("missing.tflite", &model), HONE_ERROR);
  EXPECT_THAT(hone_last_error(), HasSubstr("missing.tflite: cannot open"));
  EXPECT_EQ(hone_engine_run(nullptr), HONE_ERROR);
  load({doubling_graph()});
  HoneTensor tensor{};
  EXPECT_EQ(hone_engine_input_by_name(start().get(), "z", &tensor), HONE_ERROR);
  EXPECT_THAT(hone_last_error(), HasSubstr("there is no input 'z'; the model has 'x'"));
}

TEST_F(CInterface, RunsACustomOperatorWithItsOptionsAndShapes) {
  Graph graph = doubling_graph();
  graph.outputs = {add_node(graph, Op::RELU6, {add_node(graph, Op::CUSTOM, graph.outputs, "longer")}, "z")};
  graph.nodes[2].custom_name = "Append";
  graph.nodes[2].custom_options = Bytes(std::vector<std::uint8_t>{5});
  load({graph});
  const HoneCustomShapes shapes = [](const HoneCustomCall* call, HoneShape* results) -> const char* {
    results[0] = {1, {call->inputs[0].shape.sizes[0] + 1}};
    return nullptr;
  };
  const HoneCustomRun append = [](const HoneCustomCall* call) -> const char* {
    if (*static_cast<bool*>(call->user_data)) return "told to fail";
    std::vector<float> result = values(call->inputs[0]);
    result.push_back(*static_cast<const std::uint8_t*>(call->options));
    std::memcpy(call->outputs[0].data, result.data(), call->outputs[0].bytes);
    return nullptr;
  };
  bool fails = false;
  ASSERT_EQ(hone_options_add_custom_operator(options, "Append", shapes, append, &fails), HONE_OK);
  const EnginePointer engine = start();
  const HoneTensor z = output(engine, 0);
  run(engine, {1, 4});
  EXPECT_THAT(values(z), ElementsAre(2, 6, 5));
  fails = true;
  EXPECT_EQ(hone_engine_run(engine.get()), HONE_ERROR);
  EXPECT_THAT(hone_last_error(), HasSubstr("'longer' (custom 'Append'): told to fail"));
}

TEST_F(CInterface, CancelsAnEndlessLoopAndRunsAgain) {
  Graph same;
  same.inputs = same.outputs = {same.add(Tensor{.name = "go", .type = DataType::kBool, .shape = {1}})};
  Graph main = same;
  main.outputs = {add_node(main, Op::WHILE, main.inputs, "end")};
  main.nodes[0].options.set(opt::condition_graph, 1).set(opt::body_graph, 1);
  load({main, same});
  const EnginePointer engine = start();
  bool go = true;
  ASSERT_EQ(hone_engine_bind_input(engine.get(), 0, &go, 1), HONE_OK);
  std::atomic<bool> ended = false;
  std::thread canceller([&] {
    while (!ended) hone_engine_cancel(engine.get());
  });
  EXPECT_EQ(hone_engine_run(engine.get()), HONE_CANCELLED);
  ended = true;
  canceller.join();
  go = false;
  EXPECT_EQ(hone_engine_run(engine.get()), HONE_OK);
}

TEST_F(CInterface, EnginesOnSeveralThreadsShareOneModel) {
  Graph graph = doubling_graph();
  const TensorId weights = graph.add(make_constant<float>("w", {1, 2}, {1, 10}));
  graph.outputs = {add_node(graph, Op::FULLY_CONNECTED, {graph.outputs[0], weights}, "sum")};
  load({graph});
  std::vector<std::jthread> threads;
  for (const float x : {1.0F, 2.0F, 3.0F, 4.0F}) {
    threads.emplace_back([this, x] {
      const EnginePointer engine = start();
      for (int turn = 0; turn < 100; ++turn) {
        run(engine, {x, x});
        EXPECT_THAT(values(output(engine, 0)), ElementsAre(22 * x));
      }
    });
  }
}

TEST(CBackends, PinsNodesAndSaysWhereTheyRun) {
  const Bytes file = write_flat({.graphs = {doubling_graph()}}, Format::kTflite);
  HoneModel* model = nullptr;
  HoneOptions* options = nullptr;
  HoneEngine* engine = nullptr;
  ASSERT_EQ(hone_model_load_memory(file.data(), file.size(), &model), HONE_OK);
  ASSERT_EQ(hone_options_new(&options), HONE_OK);
  // The test program is a file, and no plug-in.
  hone_options_set_backend(options, "/proc/self/exe,cpu,reference");
  hone_options_pin(options, "reference", "twice");
  hone_options_exclude(options, "cpu", "RELU");
  std::string warning;
  hone_options_set_warning_handler(
      options, [](const char* message, void* text) { *static_cast<std::string*>(text) = message; }, &warning);
  ASSERT_EQ(hone_engine_new(model, options, &engine), HONE_OK);
  EXPECT_THAT(warning, HasSubstr("'exe' is not available"));

  const HonePlacement* nodes = nullptr;
  std::size_t count = 0;
  ASSERT_EQ(hone_engine_placement(engine, &nodes, &count), HONE_OK);
  ASSERT_EQ(count, 2);
  EXPECT_STREQ(nodes[0].refusals, "cpu: it is pinned to reference");
  EXPECT_STREQ(nodes[1].refusals, "cpu: it is excluded");
  EXPECT_STREQ(nodes[1].backend, "reference");
  hone_engine_free(engine);
  hone_options_free(options);
  hone_model_free(model);
}

}  // namespace
}  // namespace hone
