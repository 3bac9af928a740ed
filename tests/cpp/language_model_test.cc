#include "hone/language_model.h"

#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <thread>

#include "api/model_access.h"
#include "hone/compiler.h"
#include "import/language/llama.h"
#include "ops/schema/infer_shapes.h"

namespace hone {
namespace {

Model small_llama() {
  language::NamedTensors tensors;
  std::minstd_rand random(1);
  const auto add = [&](const std::string& name, const Shape& shape) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = shape.size() == 1 ? 1 : static_cast<float>(random() % 200) / 500 - 0.2F;
    tensors[name + ".weight"] = make_constant(name, shape, values);
  };
  for (const char* name : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"}) add(name, {32});
  for (const char* name : {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"})
    add(std::string("blk.0.") + name, {32, 32});
  add("token_embd", {50, 32});
  Module module = language::build_llama(
      {.layers = {{}}, .heads = 2, .key_heads = 2, .context_length = 1 << 20, .epsilon = 1e-5F, .has_gguf_names = true},
      tensors);
  infer_shapes(module);
  return ModelAccess::wrap(std::move(module));
}

std::vector<float> logits_of(LanguageModel& model, const std::vector<std::int32_t>& tokens) {
  const std::span<const float> logits = model.feed(tokens);
  return {logits.begin(), logits.end()};
}

TEST(LanguageModel, KeepsItsCacheWhenAFeedIsCancelled) {
  LanguageModel model(small_llama());
  model.feed(std::vector{1, 2, 3});
  const std::vector<float> expected = logits_of(model, {4});
  model.truncate(3);
  std::atomic<bool> has_ended = false;
  std::thread canceller([&] {
    while (!has_ended) model.cancel();
  });
  EXPECT_THROW(model.feed(std::vector<std::int32_t>(1 << 19, 7)), Cancelled);
  has_ended = true;
  canceller.join();
  EXPECT_THAT(model.tokens(), testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(logits_of(model, {4}), expected);
}

TEST(LanguageModel, IsQuantisedWithNoSamples) {
  const Model model = small_llama();
  const Model small = Model::load(quantize(model, {}).model.serialize(Format::kTflite));
  LanguageModel exact(model, {.backend = "reference"});
  LanguageModel rounded(small);
  EXPECT_EQ(small.inputs().back().type, DataType::kFloat16);
  EXPECT_THAT(logits_of(rounded, {5, 6, 7}),
              testing::Pointwise(testing::FloatNear(0.05F), logits_of(exact, {5, 6, 7})));
}

}  // namespace
}  // namespace hone
