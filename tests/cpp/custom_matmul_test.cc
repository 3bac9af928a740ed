// ONE's BatchMatMulV2 is built in, but only as a default.

#include "api/model_access.h"
#include "hone/engine.h"
#include "model_helpers.h"

namespace hone {
namespace {

/// x times itself. Its options are an empty FlexBuffers map unless others are given.
Model squaring_model(std::vector<std::uint8_t> options = {0, 0, 1, 0, 0, 36, 1}) {
  Graph graph;
  graph.inputs = {graph.add(Tensor{.name = "x", .shape = {2, 2}})};
  graph.outputs = {graph.add(Tensor{.name = "y", .shape = {2, 2}})};
  graph.add(Node{
      .inputs = {0, 0}, .outputs = {1}, .custom_name = "BatchMatMulV2", .custom_options = Bytes(std::move(options))});
  return ModelAccess::wrap({.graphs = {graph}});
}

TEST(CustomMatMul, RunsAsTheBuiltin) { EXPECT_EQ(run_model(squaring_model(), {1, 2, 3, 4}), (Floats{7, 10, 15, 22})); }

TEST(CustomMatMul, GivesWayToTheApplicationsOwn) {
  int calls = 0;
  const CustomOperator own{.name = "BatchMatMulV2", .run = [&](const CustomCall& /*call*/) { ++calls; }};
  Engine(squaring_model({9}), {.custom_operators = {own}}).run();
  EXPECT_EQ(calls, 1);
}

TEST(CustomMatMul, NamesDamagedOptions) {
  EXPECT_THAT(
      [] { Engine{squaring_model({9})}; },
      testing::ThrowsMessage<Error>(testing::HasSubstr("'y' (custom 'BatchMatMulV2'): its options are damaged")));
}

}  // namespace
}  // namespace hone
