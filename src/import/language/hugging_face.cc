// The keys of config.json and their defaults are those of `transformers`, in its versions 4 and 5.

#include <array>

#include "base/text.h"
#include "formats/text/json_file.h"
#include "import/language/language.h"
#include "import/language/llama.h"
#include "import/language/safetensors.h"
#include "import/language/tokenizer_files.h"
#include "passes/language/decoder.h"

namespace hone::language {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "config.json";
constexpr const char* kGenaiConfigFile = "genai_config.json";

struct Family {
  std::string_view model_type;
  int context_length;
  double rope_base;
  int window;
  int head_depth;
  /// 0 for as many as there are heads.
  int key_heads;
  bool ties_embedding;
};

constexpr std::array<Family, 5> kFamilies = {{
    {"llama", 2048, 1e4, 0, 0, 0, false},
    {"mistral", 131072, 1e4, 4096, 0, 8, false},
    {"qwen2", 32768, 1e4, 4096, 0, 32, false},
    {"qwen3", 32768, 1e4, 4096, 128, 32, false},
    {"smollm3", 32768, 2e6, 0, 0, 4, true},
}};

bool has_file(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::optional<int> count_at(const Json& config, const std::string& key, std::int64_t most = kMaxElements) {
  std::optional<int> count;
  with_value(config, key, [&](const Json& value) {
    require(integer_of(value) >= 1 && integer_of(value) <= most, "it must be from 1 to {}", most);
    count = static_cast<int>(integer_of(value));
  });
  return count;
}

int needed_count(const Json& config, const std::string& key, std::int64_t most = kMaxElements) {
  const std::optional<int> count = count_at(config, key, most);
  if (!count) fail("it needs the key {}", quote(key));
  return *count;
}

void read_rope(const Json& keys, RopeConfig& rope) {
  require(!keys.contains("full_attention"), "parameters for each type of layer are not supported");
  rope.base = number_at(keys, "rope_theta").value_or(rope.base);
  rope.scaling = text_at(keys, "rope_type").value_or(text_at(keys, "type").value_or("default"));
  rope.factor = number_at(keys, "factor");
  rope.original_context = number_at(keys, "original_max_position_embeddings");
  const bool is_llama3 = rope.scaling == "llama3";
  rope.slow_turns = number_at(keys, is_llama3 ? "low_freq_factor" : "beta_slow").value_or(1);
  rope.fast_turns = number_at(keys, is_llama3 ? "high_freq_factor" : "beta_fast").value_or(is_llama3 ? 4 : 32);
  require(number_at(keys, "partial_rotary_factor").value_or(1) == 1, "partial_rotary_factor is not supported");
  if (rope.scaling != "yarn") return;
  rope.rounds_ramp = flag_at(keys, "truncate").value_or(true);
  rope.magnitude = number_at(keys, "attention_factor");
  const double above = number_at(keys, "mscale").value_or(0);
  const double below = number_at(keys, "mscale_all_dim").value_or(0);
  if (!rope.magnitude && rope.factor && above != 0 && below != 0)
    rope.magnitude = yarn_magnitude(*rope.factor, above) / yarn_magnitude(*rope.factor, below);
}

void read_layers(const Json& keys, const Family& family, std::vector<LlamaConfig::Layer>& layers) {
  const bool is_mistral = family.model_type == "mistral";
  const bool slides =
      is_mistral || (family.model_type != "llama" && flag_at(keys, "use_sliding_window").value_or(false));
  const int window = !slides                           ? 0
                     : keys.contains("sliding_window") ? count_at(keys, "sliding_window").value_or(0)
                                                       : family.window;
  const double first_sliding = is_mistral ? 0 : number_at(keys, "max_window_layers").value_or(28);
  const int rope_interval = family.model_type == "smollm3" ? count_at(keys, "no_rope_layer_interval").value_or(4) : 0;
  for (int index = 0; index < std::ssize(layers); ++index)
    layers[index] = {index >= first_sliding ? window : 0, rope_interval == 0 || (index + 1) % rope_interval != 0};
  const auto for_each_layer = [&](const std::string& key,
                                  const std::function<void(LlamaConfig::Layer&, const Json&)>& read) {
    with_value(keys, key, [&](const Json& list) {
      require(list.is_array() && list.size() >= layers.size(), "it must be a list with an item for each layer");
      for (std::size_t index = 0; index < layers.size(); ++index) read(layers[index], list[index]);
    });
  };
  if (rope_interval != 0)
    for_each_layer("no_rope_layers", [](auto& layer, const Json& item) { layer.has_rope = integer_of(item) != 0; });
  if (is_mistral || family.model_type == "llama") return;
  for_each_layer("layer_types", [&](auto& layer, const Json& item) {
    require(item == "full_attention" || item == "sliding_attention", "{} is not supported", quote(text_of(item)));
    layer.window = item == "sliding_attention" ? window : 0;
  });
}

LlamaConfig read_config(const Json& keys) {
  std::string type;
  with_needed_key(keys, "model_type", [&](const Json& value) { type = text_of(value); });
  const auto* family = std::ranges::find(kFamilies, type, &Family::model_type);
  require(family != kFamilies.end(),
          "the architecture {} is not supported; llama, mistral, qwen2, qwen3 and smollm3 are. Export another with "
          "torch.onnx.export()",
          quote(type));
  const std::string activation = text_at(keys, "hidden_act").value_or("silu");
  require(activation == "silu" || activation == "swish", "hidden_act: {} is not supported; silu is", quote(activation));
  with_value(keys, "quantization_config", [](const Json& scheme) {
    fail("weights in the form {} are not supported; start from the float model, or from a GGUF file",
         quote(text_at(scheme, "quant_method").value_or("quantized")));
  });
  LlamaConfig config{.layers = std::vector<LlamaConfig::Layer>(needed_count(keys, "num_hidden_layers", kMaxLayers)),
                     .heads = needed_count(keys, "num_attention_heads"),
                     .head_depth = count_at(keys, "head_dim").value_or(family->head_depth),
                     .context_length = count_at(keys, "max_position_embeddings").value_or(family->context_length),
                     .epsilon = static_cast<float>(number_at(keys, "rms_norm_eps").value_or(1e-6)),
                     .rope = {.base = number_at(keys, "rope_theta").value_or(family->rope_base)},
                     .ties_embedding = flag_at(keys, "tie_word_embeddings").value_or(family->ties_embedding)};
  const bool has_default = family->key_heads != 0 && !keys.contains("num_key_value_heads");
  config.key_heads = count_at(keys, "num_key_value_heads").value_or(has_default ? family->key_heads : config.heads);
  for (const char* key : {"rope_parameters", "rope_scaling"})
    with_value(keys, key, [&](const Json& rope) { read_rope(rope, config.rope); });
  read_layers(keys, *family, config.layers);
  return config;
}

void add_tokenizer(Module& module, const fs::path& folder) {
  if (const std::optional<Vocabulary> vocabulary = read_tokenizer_files(folder))
    module.metadata.push_back({std::string(kTokenizerMetadata), write_vocabulary(*vocabulary)});
}

std::optional<int> stated_context_length(const fs::path& folder) {
  std::optional<int> length;
  if (has_file(folder / kGenaiConfigFile)) {
    with_json_file(folder / kGenaiConfigFile, [&](const Json& keys) {
      with_value(keys, "model", [&](const Json& model) { length = count_at(model, "context_length"); });
    });
  } else if (has_file(folder / kConfigFile)) {
    with_json_file(folder / kConfigFile, [&](const Json& keys) {
      length = count_at(keys, keys.contains("n_positions") ? "n_positions" : "max_position_embeddings");
    });
  }
  return length;
}

}  // namespace

bool is_model_folder(const fs::path& folder) {
  return has_file(folder / kConfigFile) || has_file(folder / kGenaiConfigFile);
}

fs::path onnx_file_of(const fs::path& folder) {
  for (const char* name : {"model.onnx", "onnx/model.onnx"}) {
    if (!has_safetensors(folder) && has_file(folder / name)) return folder / name;
  }
  return {};
}

Imported import_folder(const fs::path& folder) {
  LlamaConfig config;
  with_json_file(folder / kConfigFile, [&](const Json& keys) { config = read_config(keys); });
  require(has_safetensors(folder),
          "{}: it holds no model.safetensors, nor an index of shards; save_pretrained() writes them", folder.string());
  Imported imported;
  NamedTensors tensors = read_safetensors(folder);
  for (const auto& entry : tensors) imported.external_bytes += entry.second.data.size();
  imported.module =
      in_context([&] { return folder.string(); }, [&] { return build_llama(config, std::move(tensors)); });
  add_tokenizer(imported.module, folder);
  return imported;
}

void add_text_files(Imported& imported, const fs::path& onnx_folder) {
  if (!is_decoder(imported.module)) return;
  // A hub's repository keeps its ONNX files in a folder of that name.
  const fs::path own = fs::absolute(onnx_folder.empty() ? "." : onnx_folder).lexically_normal() / "";
  const fs::path folder =
      !is_model_folder(own) && own.parent_path().filename() == "onnx" ? own.parent_path().parent_path() : own;
  try {
    if (const std::optional<int> length = stated_context_length(folder)) set_context_length(imported.module, *length);
    add_tokenizer(imported.module, folder);
  } catch (const Error& error) {
    // The graph is of use without them.
    imported.warnings.push_back(fmt::format("{}; the model takes only token ids", error.what()));
  }
}

}  // namespace hone::language
