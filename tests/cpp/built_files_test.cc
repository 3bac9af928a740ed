// A model with every kind of node that the builder makes. test_built_files.py runs its files in LiteRT.

#include <cmath>

#include "hone/builder.h"
#include "hone/compiler.h"
#include "model_helpers.h"

namespace hone {
namespace {

/// Stands in for trained weights and for images.
std::vector<float> wave(std::size_t count, double height) {
  std::vector<float> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = static_cast<float>(height * std::sin(static_cast<double>(index * index + 1)));
  }
  return values;
}

Model build_model() {
  Builder b;
  const auto weights = [&](const Shape& shape) { return b.constant(shape, wave(element_count(shape), 0.5)); };

  const auto image = b.enter_layout(b.input("image", {1, 3, 8, 8}), kNchw);
  const auto features = b.relu();
  const auto edges = b.bias_add(b.conv(image, weights({4, 3, 3, 3}), {}, {.padding = Padding::kSame}), weights({4}));
  b.connect(features, 0, b.max_pool(edges, {.window = {2, 2}, .stride = {2, 2}}));

  const auto blurred = b.depthwise_conv(features, weights({1, 3, 3, 8}), {}, {.padding = Padding::kSame});
  const auto joined = b.concatenate({features, b.relu6(blurred)}, 3);
  const auto grown = b.transposed_conv(joined, weights({2, 2, 2, 12}), {}, {.stride = {2, 2}});
  b.output("mask", b.leave_layout(b.add(b.mul(grown, weights({2})), weights({2})), kNchw));

  const auto summary = b.reshape(b.average_pool(joined, {.window = {4, 4}}), {1, -1});
  b.output("scores", b.softmax(b.fully_connected(summary, weights({5, 12}), weights({5}))));
  return b.build();
}

bool read_sample(std::int64_t number, std::span<const std::span<std::byte>> inputs) {
  if (number >= 4) return false;
  const std::vector<float> image = wave(inputs[0].size() / sizeof(float), 1.0 / static_cast<double>(number + 1));
  std::memcpy(inputs[0].data(), image.data(), inputs[0].size());
  return true;
}

TEST(BuiltFiles, AreSavedAsBuiltOptimisedAndQuantised) {
  const Model built = build_model();
  const Model optimized = optimize(built).model;
  const auto [quantized, warnings] = quantize(optimized, read_sample, {.type = DataType::kInt8});
  EXPECT_THAT(warnings, testing::IsEmpty());
  EXPECT_EQ(quantized.outputs()[1].type, DataType::kInt8);

  const std::filesystem::path folder = testing::TempDir();
  built.save(folder / "built.tflite");
  optimized.save(folder / "optimized.tflite");
  quantized.save(folder / "quantized.tflite");
}

}  // namespace
}  // namespace hone
