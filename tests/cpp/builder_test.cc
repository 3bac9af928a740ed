#include "hone/builder.h"

#include <numeric>

#include "model_helpers.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Floats count_from(float first, std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(Builder, EmitsPoolBeforeTheReluThatWasCreatedFirst) {
  Builder b;
  const auto relu = b.relu();
  const auto pool = b.max_pool({}, {.window = {2, 2}, .stride = {2, 2}});
  b.output("y", relu);
  b.connect(relu, 0, pool);
  b.connect(pool, 0, b.input("x", {1, 8, 8, 3}));
  const Model model = b.build();
  EXPECT_THAT(written_operators(model), ElementsAre("MAX_POOL_2D", "RELU"));
  EXPECT_THAT(model.outputs()[0].shape, ElementsAre(1, 4, 4, 3));
}

TEST(Builder, EmitsTheDefaultPoolBeforeTheReluBetweenAnNchwEntryAndExit) {
  Builder b;
  const auto relu = b.relu();
  const auto pool = b.max_pool();
  b.connect(pool, 0, b.enter_layout(b.input("x", {1, 8, 8, 3}), kNchw));
  b.connect(relu, 0, b.leave_layout(pool, kNchw));
  b.output("y", relu);
  const Model model = b.build();
  EXPECT_THAT(written_operators(model), ElementsAre("TRANSPOSE", "MAX_POOL_2D", "TRANSPOSE", "RELU"));
  EXPECT_THAT(model.outputs()[0].shape, ElementsAre(1, 8, 8, 3));
  Floats expected = count_from(-100, 192);
  std::fill_n(expected.begin(), 100, 0);
  EXPECT_EQ(run_model(model, count_from(-100, 192)), expected);
}

TEST(Builder, PoolsOverTheHeightAndWidthOfAnNchwImage) {
  Builder b;
  const auto image = b.enter_layout(b.input("x", {1, 2, 2, 2}), kNchw);
  b.output("y", b.leave_layout(b.average_pool(image, {.window = {2, 1}}), kNchw));
  EXPECT_THAT(run_model(b.build(), count_from(0, 8)), ElementsAre(1, 2, 5, 6));
}

TEST(Builder, WritesNothingForTheIdentityLayout) {
  Builder b;
  b.output("y", b.leave_layout(b.relu(b.enter_layout(b.input("x", {1, 2, 3, 4}), kNhwc)), kNhwc));
  const Model model = b.build();
  EXPECT_THAT(written_operators(model), ElementsAre("RELU"));
  EXPECT_EQ(model.outputs()[0].name, "y");
}

TEST(Builder, AnInputCanBeAnOutputUnderEitherName) {
  for (const std::string name : {"x", "y"}) {
    Builder b;
    b.output(name, b.input("x", {2}));
    const Model model = b.build();
    EXPECT_EQ(model.inputs()[0].name, "x");
    EXPECT_EQ(model.outputs()[0].name, name);
    EXPECT_EQ(written_operators(model).size(), name == "x" ? 0U : 1U);
    EXPECT_THAT(run_model(model, {3, -4}), ElementsAre(3, -4));
  }
}

TEST(Builder, KeepsTheNamesAndOrderOfOutputsThatShareANode) {
  Builder b;
  const auto relu = b.relu(b.input("x", {1}));
  for (const char* name : {"z", "a", "m"}) b.output(name, relu);
  std::vector<std::string> names;
  for (const TensorInfo& output : b.build().outputs()) names.push_back(output.name);
  EXPECT_THAT(names, ElementsAre("z", "a", "m"));
}

TEST(Builder, TakesWeightsInAnotherLayoutAndABiasWiredLater) {
  Builder b;
  constexpr Layout kHwio{.batch = 3, .height = 0, .width = 1, .channels = 2};
  const auto conv = b.conv(b.input("x", {1, 1, 1, 2}), b.enter_layout(b.constant({1, 1, 2, 2}, {1, 2, 3, 4}), kHwio));
  b.output("y", conv);
  EXPECT_THAT(run_model(b.build(), {1, 10}), ElementsAre(31, 42));
  b.connect(conv, 2, b.constant({2}, {100, 200}));
  EXPECT_THAT(run_model(b.build(), {1, 10}), ElementsAre(131, 242));
}

TEST(Builder, SizesATransposedConvolutionByItsPadding) {
  for (const auto& [padding, expected] :
       {std::pair{Padding::kValid, Floats{1, 2, 5, 4, 6}}, std::pair{Padding::kSame, Floats{1, 2, 5, 4}}}) {
    Builder b;
    b.output("y", b.transposed_conv(b.input("x", {1, 1, 2, 1}), b.constant({1, 1, 3, 1}, {1, 2, 3}), {},
                                    {.stride = {1, 2}, .padding = padding}));
    EXPECT_EQ(run_model(b.build(), {1, 2}), expected);
  }
}

TEST(Builder, ConcatenatesTransposesAndAddsABias) {
  Builder b;
  const auto x = b.input("x", {1, 2});
  const auto rows = b.concatenate({x, b.bias_add(x, b.constant({2}, {10, 20}))}, 0);
  b.output("y", b.transpose(rows, {1, 0}));
  EXPECT_THAT(run_model(b.build(), {1, 2}), ElementsAre(1, 11, 2, 22));
}

TEST(Builder, HoldsOneAnnotationOfEachTypeOnAnyNode) {
  struct Origin {
    int line;
  };
  Builder b;
  const auto x = b.input("x", {1});
  const auto y = b.relu(x);
  b.annotations(x).set(Origin{1});
  b.annotations(y).set(Origin{2});
  b.annotations(y).set(std::string("note"));
  b.annotations(y).set(Origin{3});
  EXPECT_EQ(b.annotations(x).find<Origin>()->line, 1);
  EXPECT_EQ(b.annotations(x).find<std::string>(), nullptr);
  EXPECT_EQ(b.annotations(y).find<Origin>()->line, 3);
  b.annotations(y).erase<Origin>();
  EXPECT_EQ(b.annotations(y).find<Origin>(), nullptr);
  EXPECT_EQ(*b.annotations(y).find<std::string>(), "note");
}

TEST(Builder, LeavesOutAnUnwiredNodeThatNoOutputNeeds) {
  Builder b;
  b.conv();
  b.output("x", b.input("x", {1}));
  EXPECT_THAT(written_operators(b.build()), IsEmpty());
}

TEST(Builder, NamesAnUnwiredOperand) {
  Builder b;
  const auto sum = b.add(b.input("x", {1}));
  b.set_name(sum, "sum");
  b.output("y", sum);
  EXPECT_THAT([&] { b.build(); }, fails_with("node 1 'sum' (ADD): operand 1 is not connected"));
}

TEST(Builder, NamesANodeOfACycle) {
  Builder b;
  const auto first = b.relu();
  b.connect(first, 0, b.output("y", b.relu6(first)));
  EXPECT_THAT([&] { b.build(); }, fails_with("'relu_0' (RELU) is in a cycle"));
}

TEST(Builder, NamesANodeWhoseShapesDoNotFit) {
  Builder b;
  b.output("y", b.bias_add(b.input("x", {1, 3}), b.constant({1}, {1})));
  EXPECT_THAT([&] { b.build(); }, fails_with("(ADD): a bias of 1 values does not fit shape [1, 3]"));
}

TEST(Builder, RefusesWrongCallsAtOnce) {
  Builder b;
  Builder other;
  const auto x = b.input("x", {1});
  EXPECT_THAT([&] { b.build(); }, fails_with("has no output"));
  EXPECT_THAT([&] { b.input("x", {1}); }, fails_with("already an input 'x'"));
  EXPECT_THAT([&] { b.input("z", {-1}); }, fails_with("none negative"));
  EXPECT_THAT([&] { b.constant({2}, {1}); }, fails_with("needs 2 values, not 1"));
  EXPECT_THAT([&] { b.enter_layout(x, {.batch = 1}); }, fails_with("each of the axes"));
  EXPECT_THAT([&] { b.connect(b.relu(), 1, x); }, fails_with("has no operand 1"));
  EXPECT_THAT([&] { b.connect({}, 0, x); }, fails_with("the node is empty"));
  EXPECT_THAT([&] { other.relu(x); }, fails_with("belongs to another builder"));
}

}  // namespace
}  // namespace hone
