#include "hone/compiler.h"

#include "hone/builder.h"
#include "model_helpers.h"

namespace hone {
namespace {

using testing::ElementsAre;

constexpr int kDepth = 100'000;

SampleSource samples_of(std::vector<Floats> samples) {
  return [samples = std::move(samples)](std::int64_t number, std::span<const std::span<std::byte>> inputs) {
    if (std::cmp_greater_equal(number, samples.size())) return false;
    std::memcpy(inputs[0].data(), samples[number].data(), inputs[0].size());
    return true;
  };
}

Model relu_model() {
  Builder b;
  b.output("y", b.relu(b.input("x", {2})));
  return b.build();
}

TEST(DeepGraph, AChainMadeBackwardsIsWrittenReadOptimisedAndRun) {
  Builder b;
  const auto one = b.constant({}, {1});
  auto last = b.output("y");
  for (int step = 0; step < kDepth; ++step) {
    const auto sum = b.add({}, one);
    b.connect(last, 0, sum);
    last = sum;
  }
  b.connect(last, 0, b.input("x", {1}));
  const Model loaded = Model::load(b.build().serialize(Format::kTflite));
  EXPECT_THAT(run_model(optimize(loaded).model, {5}), ElementsAre(5 + kDepth));
}

TEST(DeepGraph, AChainOfRewritesCollapsesToOneLayer) {
  Builder b;
  const auto one = b.constant({}, {1});
  auto y = b.fully_connected(b.input("x", {1, 1}), b.constant({1, 1}, {2}));
  for (int step = 0; step < kDepth / 4; ++step) y = b.transpose(b.reshape(b.mul(b.add(y, one), one), {1, 1}), {0, 1});
  b.output("y", y);
  const Model optimized = optimize(b.build()).model;
  EXPECT_THAT(written_operators(optimized), ElementsAre("FULLY_CONNECTED"));
  EXPECT_THAT(run_model(optimized, {5}), ElementsAre(10 + kDepth / 4));
}

TEST(Quantize, TakesPercentilesOfEachSamplesExtremes) {
  std::vector<Floats> samples;
  for (int size = 0; size <= 10; ++size) samples.push_back({static_cast<float>(-size), static_cast<float>(10 * size)});
  const QuantizeOptions options{
      .type = DataType::kInt8, .ranges = RangeMethod::kPercentile, .min_percentile = 25, .max_percentile = 95};
  const Quantization input = quantize(relu_model(), samples_of(samples), options).model.inputs()[0].quantization;
  EXPECT_FLOAT_EQ(input.scales[0], (7.5F + 95) / 255);
  EXPECT_EQ(input.zero_points[0], -128 + 19);
}

TEST(Quantize, ShrinksOnlyTheWeightsWithoutSamples) {
  Builder b;
  b.output("y", b.fully_connected(b.input("x", {1, 2}), b.constant({1, 2}, {1, 0.3F})));
  const Model small = quantize(b.build(), {}).model;
  EXPECT_EQ(small.inputs()[0].type, DataType::kFloat32);
  EXPECT_THAT(run_model(small, {0, 1}), ElementsAre(testing::FloatNear(38.0F / 127, 1e-6F)));
}

TEST(Quantize, RefusesNoSamplesAndOptionsThatItCannotHonour) {
  const auto with = [](const QuantizeOptions& options) {
    return [options] { quantize(relu_model(), samples_of({}), options); };
  };
  EXPECT_THAT(with({.type = DataType::kInt8}), fails_with("no calibration samples"));
  EXPECT_THAT(with({.type = DataType::kInt32}), fails_with("cannot be INT32"));
  EXPECT_THAT(with({.type = DataType::kInt8, .weight_type = DataType::kInt4}), fails_with("cannot have INT4 weights"));
  EXPECT_THAT(with({.max_percentile = 101}), fails_with("percentile 101"));
  EXPECT_THAT(with({.output_type = DataType::kBool}), fails_with("cannot be BOOL"));
}

}  // namespace
}  // namespace hone
