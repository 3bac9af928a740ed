// A damaged file gives an Error or a model that works; any other exception, or a crash, fails the test.

#include <random>

#include "hone/builder.h"
#include "hone/compiler.h"
#include "model_helpers.h"
#include "quantize/samples.h"

namespace hone {
namespace {

/// A damaged size may be a valid one, and the test should not spend its time running it.
constexpr std::int64_t kLargestTensorToRun = 1 << 14;

std::vector<std::byte> small_file(bool quantized) {
  Builder b;
  const auto ones = [&](const Shape& shape) { return b.constant(shape, Floats(element_count(shape), 1)); };
  const auto x = b.enter_layout(b.input("x", {1, 2, 4, 4}), kNchw);
  const auto conv = b.relu(b.mul(b.conv(x, ones({2, 2, 2, 2})), ones({2})));
  const auto grown = b.transposed_conv(b.max_pool(conv, {.window = {2, 2}}), ones({2, 2, 2, 2}));
  const auto joined = b.concatenate({grown, b.depthwise_conv(conv, ones({1, 1, 1, 2}))}, 3);
  b.output("y", b.softmax(b.fully_connected(b.reshape(joined, {9, 4}), ones({2, 4}))));
  std::vector<std::byte> file = b.build().serialize(Format::kTflite);
  if (!quantized) return file;
  return quantize(b.build(), random_samples(load_module(Bytes(file)).main())).model.serialize(Format::kTflite);
}

bool is_usable(std::span<const std::byte> file) {
  try {
    const Model model = Model::load(file);
    const Module module = load_module(Bytes::copy_of(file));
    for (const Tensor& tensor : module.main().tensors) {
      if (tensor.elements() > kLargestTensorToRun) return true;
    }
    for (const char* backend : {"reference", "cpu"}) Engine(model, {.backend = backend}).run();
    optimize(model).model.serialize(Format::kCircle);
    return true;
  } catch (const Error&) {
    return false;
  }
}

class DamagedFile : public testing::TestWithParam<bool> {};

TEST_P(DamagedFile, EveryTruncationIsRefused) {
  const std::vector<std::byte> file = small_file(GetParam());
  ASSERT_TRUE(is_usable(file));
  for (std::size_t size = 0; size < file.size(); ++size) EXPECT_FALSE(is_usable(std::span(file).first(size))) << size;
}

TEST_P(DamagedFile, ChangedBytesAreRefusedOrRun) {
  const std::vector<std::byte> file = small_file(GetParam());
  std::mt19937 generator(1);
  constexpr int kTrials = 10'000;
  int usable = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<std::byte> changed = file;
    for (int count = 0; count <= trial % 2; ++count) {
      // Small values are the likeliest to pass as another index, size or type.
      const auto value = static_cast<std::byte>(trial % 3 == 0 ? generator() : generator() % 12);
      changed[generator() % changed.size()] = value;
    }
    usable += is_usable(changed) ? 1 : 0;
  }
  EXPECT_GT(usable, kTrials / 20);
  EXPECT_LT(usable, kTrials - kTrials / 20);
}

INSTANTIATE_TEST_SUITE_P(FloatAndInt8, DamagedFile, testing::Bool());

}  // namespace
}  // namespace hone
