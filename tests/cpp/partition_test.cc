// Lists of backends, with made-up devices that run the reference kernels.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "cpu/drawn_graph.h"
#include "model_helpers.h"
#include "ops/schema/option_keys.h"
#include "runtime/program.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Buffers = std::vector<std::vector<std::byte>>;

struct Device final : Backend {
  std::string describe() const override { return "made up"; }
  std::optional<Handover> handover() const override { return cost; }

  std::optional<std::string> declines(const NodeView& node) const override {
    asked.insert(node.op());
    return takes(node) ? std::nullopt : std::optional<std::string>("it lacks the operator");
  }

  std::vector<Step> compile(const Part& part) const override {
    ++compiled;
    for (const NodeId id : part.nodes) require(part.graph.nodes[id].op != breaks_on, "the ranks differ");
    return kernels->compile(part);
  }

  void lacks(Op op) {
    takes = [op](const NodeView& node) { return node.op() != op; };
  }

  std::function<bool(const NodeView&)> takes = [](const NodeView&) { return true; };
  std::optional<Op> breaks_on;
  Handover cost;
  const Backend* kernels = &reference_backend();
  mutable std::set<Op> asked;
  mutable int compiled = 0;
};

Buffers run(Program& program, const Buffers& inputs) {
  for (std::size_t index = 0; index < inputs.size(); ++index)
    std::ranges::copy(inputs[index], program.input(index).bytes().begin());
  program.run();
  Buffers outputs;
  for (std::size_t index = 0; index < program.graph().outputs.size(); ++index)
    outputs.emplace_back(program.output(index).bytes().begin(), program.output(index).bytes().end());
  return outputs;
}

class Partitions : public testing::Test {
 protected:
  Partitions() : x(net.input(Shape{1, 4, 4, 3})) {
    backends.warn = [this](const std::string& message) { warnings.push_back(message); };
  }

  /// Such as "device: ABS NEG", once the answers are seen to be those of the host alone.
  std::vector<std::string> partitions() {
    module = {.graphs = {net.graph}};
    Program whole(Session::of(module, reference_backend()));
    Program split(Session::of(module, backends));
    const Buffers inputs = net.random_inputs();
    EXPECT_TRUE(run(split, inputs) == run(whole, inputs));
    placement = split.placement();
    std::vector<std::string> lines;
    for (const NodePlacement& node : placement) {
      if (node.partition == std::ssize(lines)) lines.push_back(node.backend + ":");
      lines.back() += " " + node.op;
    }
    return lines;
  }

  TensorId greater(TensorId a, TensorId b) { return net.op(Op::GREATER, {a, b}, {}, Tensor{.type = DataType::kBool}); }

  DrawnGraph net{DataType::kFloat32, 1};
  TensorId x;
  Device device;
  BackendList backends{.entries = {{"device", &device}, {"host", &reference_backend()}}};
  Module module;
  std::vector<NodePlacement> placement;
  std::vector<std::string> warnings;
};

TEST_F(Partitions, ANodeThatIsLeftOutOnABranchDoesNotCutTheRest) {
  const TensorId first = net.op(Op::ABS, {x});
  net.op(Op::ADD, {first, net.op(Op::FLOOR, {x})});
  device.lacks(Op::FLOOR);
  EXPECT_THAT(partitions(), ElementsAre("host: FLOOR", "device: ABS ADD"));
  EXPECT_EQ(format_refusals(placement[0].refusals), "device: it lacks the operator");
}

TEST_F(Partitions, AreNeverCyclic) {
  const TensorId first = net.op(Op::ABS, {x});
  net.op(Op::ADD, {first, net.op(Op::FLOOR, {first})});
  device.lacks(Op::FLOOR);
  EXPECT_THAT(partitions(), ElementsAre("device: ABS", "host: FLOOR", "device: ADD"));
}

TEST_F(Partitions, ASelfDivisionAndAReducedConstantCutNothing) {
  const TensorId scale = net.op(Op::SUM, {net.constant(net.form({5})), net.ints({0})});
  const TensorId y = net.op(Op::EXP, {x});
  net.op(Op::MUL, {net.op(Op::DIV, {y, y}), scale});
  device.lacks(Op::SUM);
  EXPECT_THAT(partitions(), ElementsAre("device: EXP DIV MUL"));
  EXPECT_FALSE(device.asked.contains(Op::SUM));
}

TEST_F(Partitions, OneThatFailsToPrepareFallsBackAndTheOthersStay) {
  greater(net.op(Op::FLOOR, {net.op(Op::ABS, {x})}), net.number(1));
  device.lacks(Op::FLOOR);
  device.breaks_on = Op::GREATER;
  EXPECT_THAT(partitions(), ElementsAre("device: ABS", "host: FLOOR GREATER"));
  EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("'device'"), HasSubstr("node 2 (GREATER)"),
                                                   HasSubstr("the ranks differ"))));
  EXPECT_EQ(device.compiled, 2);
}

TEST_F(Partitions, NodesWithNowhereToGoAreNamed) {
  greater(net.op(Op::FLOOR, {net.op(Op::FLOOR, {x})}), net.number(1));
  backends.entries.pop_back();
  device.breaks_on = Op::GREATER;
  EXPECT_THAT([&] { partitions(); },
              fails_with("node 2 (GREATER): device: preparing its partition failed: the ranks differ"));
  device.lacks(Op::FLOOR);
  EXPECT_THAT([&] { partitions(); }, fails_with("node 0 (FLOOR): device: it lacks the operator\n  node 1 (FLOOR)"));
}

TEST_F(Partitions, WorkThatDoesNotPayForItsCopiesStaysOnTheHost) {
  const TensorId rows = net.input(Shape{64, 256});
  const TensorId product = net.op(Op::FULLY_CONNECTED, {rows, net.constant(net.form({256, 256})), kNoTensor});
  const TensorId aside = net.op(Op::NEG, {rows});
  const TensorId last = net.op(Op::ABS, {net.op(Op::FLOOR, {product})});
  net.graph.outputs = {aside, last, net.op(Op::NEG, {net.input(Shape{64, 256})})};
  device.lacks(Op::FLOOR);
  device.cost = {.microseconds = 50, .microseconds_per_megabyte = 300};
  EXPECT_THAT(partitions(), ElementsAre("device: FULLY_CONNECTED NEG", "host: FLOOR ABS NEG"));
  EXPECT_THAT(format_refusals(placement.back().refusals), HasSubstr("too small"));
  backends.pins = {{"device", "ABS"}};
  EXPECT_THAT(partitions(), ElementsAre("device: FULLY_CONNECTED NEG", "host: FLOOR NEG", "device: ABS"));
}

TEST_F(Partitions, AWholeModelGoesWhereItIsAskedToHoweverSmall) {
  net.op(Op::ABS, {x});
  device.cost.microseconds = 1000;
  EXPECT_THAT(partitions(), ElementsAre("device: ABS"));
}

TEST_F(Partitions, RulesNameNodesByOutputOperatorOrNumber) {
  const TensorId named = net.op(Op::NEG, {net.op(Op::ABS, {x})});
  net.graph.tensors[named].name = "named";
  net.op(Op::EXP, {net.op(Op::FLOOR, {named})});
  backends.exclusions = {{"device", "#0"}, {"device", "named"}, {"device", "EXP"}};
  EXPECT_THAT(partitions(), ElementsAre("host: ABS NEG", "device: FLOOR", "host: EXP"));
  backends.pins = {{"device", "#3"}, {"host", "FLOOR"}};
  EXPECT_THAT(partitions(), ElementsAre("host: ABS NEG FLOOR", "device: EXP"));
  device.lacks(Op::EXP);
  EXPECT_THAT([&] { partitions(); }, fails_with("device: it lacks the operator; host: it is pinned to device"));
}

TEST_F(Partitions, ASizeThatDependsOnDataLeavesTheRestPreparedOnTheDevice) {
  const TensorId found = net.op(Op::WHERE, {greater(x, net.number(0))}, {}, Tensor{.type = DataType::kInt64});
  const TensorId varying = net.op(Op::CAST, {found}, {}, Tensor{});
  net.graph.outputs = {varying, net.op(Op::ABS, {x})};
  EXPECT_THAT(partitions(), ElementsAre("device: GREATER ABS", "host: WHERE", "device: CAST"));

  Program program(Session::of(module, backends));
  run(program, net.random_inputs());
  device.compiled = 0;
  EXPECT_TRUE(run(program, {std::vector<std::byte>(program.input(0).bytes().size())})[0].empty());
  EXPECT_EQ(device.compiled, 1);
}

TEST(RandomSplits, GiveTheBitsOfTheWholeGraph) {
  constexpr std::array kSteps = {&RandomNet::convolution, &RandomNet::depthwise,   &RandomNet::pool,
                                 &RandomNet::elementwise, &RandomNet::elementwise, &RandomNet::pad};
  std::size_t most_partitions = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    RandomNet net(DataType::kInt8, seed);
    std::vector<TensorId> images = {net.image()};
    const auto recent = [&] { return images[images.size() - net.between(1, std::min<int>(3, std::ssize(images)))]; };
    for (int left = net.between(3, 8); left > 0; --left)
      images.push_back((net.*kSteps[net.between(0, kSteps.size() - 1)])(recent()));
    const Module module = net.finish({images.back(), recent(), recent()});
    Buffers inputs;
    for (const TensorId id : module.main().inputs) inputs.push_back(net.random_bytes(module.main().tensors[id]));

    std::array<Device, 2> devices;
    for (Device& device : devices) device.takes = [&](const NodeView&) { return net.one_in(3); };
    devices[0].kernels = &cpu_backend();
    Program split(Session::of(
        module, {.entries = {{"a", &devices.front()}, {"b", &devices.back()}, {"cpu", &cpu_backend()}}}, 3));
    Program whole(Session::of(module, reference_backend()));
    EXPECT_TRUE(run(split, inputs) == run(whole, inputs)) << "seed " << seed;
    most_partitions = std::max<std::size_t>(most_partitions, split.placement().back().partition + 1);
  }
  EXPECT_GE(most_partitions, 5);
}

}  // namespace
}  // namespace hone
