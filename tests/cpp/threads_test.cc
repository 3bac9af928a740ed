// What several threads do at once. scripts/test-sanitized runs these under ThreadSanitizer too.

#include <gmock/gmock.h>

#include <future>

#include "api/model_access.h"
#include "cpu/random_net.h"
#include "formats/flat/flat.h"
#include "hone/engine.h"
#include "ops/schema/control_flow.h"
#include "quantize/quantize.h"

namespace hone {
namespace {

using Buffer = std::vector<std::byte>;

/// Large enough that its layers are cut into tasks.
Module draw_network(RandomNet& net) {
  TensorId tensor = net.input({1, net.between(30, 50), net.between(30, 50), net.between(3, 24)});
  const TensorId other = net.pool(net.depthwise(tensor));
  tensor = net.elementwise(net.convolution(net.pad(tensor)));
  return net.finish({net.depthwise(tensor), other, net.mean(tensor)});
}

Buffer run_alone(const Model& model, const Buffer& input, int threads) {
  Engine engine(model, {.threads = threads});
  std::ranges::copy(input, engine.input(0).begin());
  engine.run();
  engine.run();
  Buffer outputs;
  for (std::size_t position = 0; position < engine.outputs().size(); ++position)
    std::ranges::copy(engine.output(position), std::back_inserter(outputs));
  return outputs;
}

TEST(Threads, EnginesWithPoolsOfTheirOwnShareAModel) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomNet net(seed % 2 == 0 ? DataType::kInt8 : DataType::kFloat32, seed);
    const Module module = draw_network(net);
    const Buffer input = net.random_bytes(module.main().tensors[module.main().inputs[0]]);
    const Model shared = ModelAccess::wrap(module);
    std::array results = {std::async(std::launch::async, run_alone, shared, input, 2),
                          std::async(std::launch::async, run_alone, shared, input, 3)};
    const Buffer alone = run_alone(ModelAccess::wrap(module), input, 1);
    for (std::future<Buffer>& result : results) EXPECT_TRUE(result.get() == alone) << "seed " << seed;
  }
}

TEST(Threads, CalibrationDoesNotDependOnTheirNumber) {
  RandomNet net(DataType::kFloat32, 1);
  const Module module = draw_network(net);
  const auto file = [&](int threads) {
    return write_flat(
        quantize(module, samples_of_graphs(module, random_samples(module.main()), {}), {.threads = threads}).module,
        Format::kTflite);
  };
  EXPECT_TRUE(std::ranges::equal(file(3).view(), file(1).view()));
}

TEST(Threads, AnotherCancelsAnEndlessLoop) {
  Graph same;
  same.inputs = same.outputs = {same.add(Tensor{.type = DataType::kBool, .shape = {1}})};
  Graph main = same;
  main.outputs = {main.add(Tensor{.type = DataType::kBool, .shape = {1}})};
  main.add(Node{Op::WHILE, main.inputs, main.outputs, Options().set(opt::condition_graph, 1).set(opt::body_graph, 1)});
  Engine engine(ModelAccess::wrap({.graphs = {main, same}}));
  engine.input(0)[0] = std::byte{1};
  std::future<void> running = std::async(std::launch::async, [&] { engine.run(); });
  while (running.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) engine.cancel();
  EXPECT_THROW(running.get(), Cancelled);
}

}  // namespace
}  // namespace hone
