// The keys of GGUF's metadata are those of llama.cpp's `gguf` package.

#include "base/text.h"
#include "import/language/gguf_file.h"
#include "import/language/language.h"
#include "import/language/llama.h"
#include "import/language/tokenizer_files.h"
#include "ops/reference/coded_matrix.h"

namespace hone::language {
namespace {

class ArchitectureKeys {
 public:
  ArchitectureKeys(const GgufFile& file, std::string_view architecture) : file_(file), architecture_(architecture) {}

  std::optional<double> number(std::string_view key) const { return file_.number(full(key)); }
  std::optional<std::string_view> text(std::string_view key) const { return file_.text(full(key)); }

  /// Without `absent`, it must be there and above 0.
  int count(std::string_view key, std::optional<int> absent = {}, double most = kMaxElements) const {
    const std::optional<double> value = number(key);
    if (absent && value.value_or(0) == 0) return *absent;
    if (!value) fail("it lacks the key {}", quote(full(key)));
    require(*value >= 1 && *value <= most, "key {}: it must be from 1 to {}", quote(full(key)), most);
    return static_cast<int>(*value);
  }

 private:
  std::string full(std::string_view key) const { return fmt::format("{}.{}", architecture_, key); }

  const GgufFile& file_;
  std::string_view architecture_;
};

RopeConfig rope_of(const ArchitectureKeys& keys, NamedTensors& tensors) {
  RopeConfig rope{.scaling = std::string(keys.text("rope.scaling.type").value_or("linear")),
                  .base = keys.number("rope.freq_base").value_or(10000),
                  .channels = keys.count("rope.dimension_count", 0),
                  .factor = keys.number("rope.scaling.factor"),
                  .original_context = keys.number("rope.scaling.original_context_length"),
                  .slow_turns = keys.number("rope.scaling.yarn_beta_slow").value_or(1),
                  .fast_turns = keys.number("rope.scaling.yarn_beta_fast").value_or(32),
                  .magnitude_factor = keys.number("rope.scaling.attn_factor").value_or(1)};
  if (!rope.factor) rope.factor = keys.number("rope.scale_linear");
  if (rope.scaling == "none" || (rope.scaling == "linear" && rope.factor.value_or(0) == 0)) rope.scaling = "default";
  if (rope.scaling == "default") rope.factor.reset();
  if (const auto stored = tensors.extract("rope_freqs.weight")) {
    const Tensor divisors = widened(stored.mapped());
    rope.divisors.assign(divisors.data.as<float>().begin(), divisors.data.as<float>().end());
  }
  return rope;
}

}  // namespace

Imported import_gguf(const Bytes& file) {
  GgufFile gguf(file);
  require(gguf.number("split.count").value_or(1) <= 1,
          "it is one part of a split model; join them with llama-gguf-split --merge");
  const std::string_view architecture = gguf.text("general.architecture").value_or("");
  const bool is_qwen = architecture == "qwen2" || architecture == "qwen3";
  require(
      is_qwen || architecture == "llama" || architecture == "smollm3",
      "the architecture {} is not supported; llama, which Mistral and SmolLM 2 are too, qwen2, qwen3 and smollm3 are",
      quote(architecture));
  const ArchitectureKeys keys(gguf, architecture);
  require(keys.count("expert_count", 0) == 0, "a mixture of experts is not supported");
  const std::optional<double> epsilon = keys.number("attention.layer_norm_rms_epsilon");
  if (!epsilon) fail("it lacks the key '{}.attention.layer_norm_rms_epsilon'", architecture);
  LlamaConfig config{
      .layers = std::vector<LlamaConfig::Layer>(keys.count("block_count", {}, kMaxLayers),
                                                {.window = is_qwen ? 0 : keys.count("attention.sliding_window", 0)}),
      .heads = keys.count("attention.head_count"),
      .key_heads = keys.count("attention.head_count_kv", keys.count("attention.head_count")),
      .head_depth = keys.count("attention.key_length", 0),
      .context_length = keys.count("context_length"),
      .epsilon = static_cast<float>(*epsilon),
      .rope = rope_of(keys, gguf.tensors),
      .has_gguf_names = true};
  // llama.cpp's converter reorders the rows of these models' queries and keys.
  config.rope.is_interleaved = !is_qwen;
  for (std::size_t layer = 3; architecture == "smollm3" && layer < config.layers.size(); layer += 4)
    config.layers[layer].has_rope = false;
  Imported imported{build_llama(config, std::move(gguf.tensors))};
  if (const std::optional<Vocabulary> vocabulary = read_tokenizer_keys(gguf, imported.warnings))
    imported.module.metadata.push_back({std::string(kTokenizerMetadata), write_vocabulary(*vocabulary)});
  file.release_pages();
  return imported;
}

}  // namespace hone::language
