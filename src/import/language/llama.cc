#include "import/language/llama.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "ops/families/cached_attention.h"
#include "ops/reference/coded_matrix.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"
#include "passes/language/decoder.h"
#include "passes/lowering.h"

namespace hone::language {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.

/// Of a part of the model: in Hugging Face's files, and in GGUF.
struct PartName {
  std::string_view hugging_face;
  std::string_view gguf;
};

constexpr PartName kEmbedding{"model.embed_tokens", "token_embd"};
constexpr PartName kOutputNorm{"model.norm", "output_norm"};
constexpr PartName kOutput{"lm_head", "output"};
constexpr PartName kLayer{"model.layers", "blk"};
constexpr PartName kAttentionNorm{"input_layernorm", "attn_norm"};
constexpr PartName kQuery{"self_attn.q_proj", "attn_q"};
constexpr PartName kKey{"self_attn.k_proj", "attn_k"};
constexpr PartName kValue{"self_attn.v_proj", "attn_v"};
constexpr PartName kQueryNorm{"self_attn.q_norm", "attn_q_norm"};
constexpr PartName kKeyNorm{"self_attn.k_norm", "attn_k_norm"};
constexpr PartName kAttentionOutput{"self_attn.o_proj", "attn_output"};
constexpr PartName kFeedForwardNorm{"post_attention_layernorm", "ffn_norm"};
constexpr PartName kGate{"mlp.gate_proj", "ffn_gate"};
constexpr PartName kUp{"mlp.up_proj", "ffn_up"};
constexpr PartName kDown{"mlp.down_proj", "ffn_down"};

class LlamaBuilder {
 public:
  LlamaBuilder(const LlamaConfig& config, NamedTensors tensors) : config_(config), tensors_(std::move(tensors)) {}

  Module build() {
    // Where the weights are rounded anyway, a cache of half the size costs no accuracy that could be measured.
    const bool is_quantized =
        std::ranges::any_of(tensors_, [](const auto& entry) { return is_ggml(entry.second.type); });
    cache_type_ = is_quantized ? DataType::kFloat16 : DataType::kFloat32;
    const Term tokens = out_.input(std::string(kTokensInput), DataType::kInt32, {1, kUnknownSize});
    position_ = out_.input(std::string(kPositionInput), DataType::kInt32, {1});
    const Term logit_rows = out_.input(std::string(kLogitRowsInput), DataType::kInt32, {kUnknownSize});
    const Term table = matrix(kEmbedding, {kUnknownSize, kUnknownSize});
    const std::int32_t width = table.size(1);
    depth_ = config_.head_depth != 0 ? config_.head_depth : width / config_.heads;
    require(depth_ > 0 && depth_ <= kMaxHeadDepth, "a head has the depth {}; the limit is {}", depth_, kMaxHeadDepth);
    require(config_.heads % config_.key_heads == 0, "its {} heads do not divide among {} key heads", config_.heads,
            config_.key_heads);
    Term x = reshape(out_.apply(Op::EMBEDDING_LOOKUP, {reshape(tokens, Shape{-1}), table}, {}, DataType::kFloat32),
                     Shape{1, -1, width});
    make_rope_tables(tokens);

    for (std::size_t layer = 0; layer < config_.layers.size(); ++layer) {
      prefix_ = fmt::format("{}.{}.", spelling(kLayer), layer);
      Term mixed = attention(norm(x, kAttentionNorm), layer);
      // What is left of the last layer serves only the logits.
      if (layer + 1 == config_.layers.size()) {
        mixed = gather(mixed, logit_rows, 1);
        x = gather(x, logit_rows, 1);
      }
      x = x + linear(mixed, kAttentionOutput, width);
      x = x + feed_forward(norm(x, kFeedForwardNorm), width);
    }
    prefix_.clear();
    x = norm(x, kOutputNorm);
    const bool is_tied = config_.ties_embedding && !has(kOutput, "weight");
    out_.set_label(name_of(kOutput));
    out_.output(is_tied ? dense(x, table) : linear(x, kOutput, table.size(0)), std::string(kLogitsOutput));
    for (const auto& [name, cache] : presents_) out_.output(cache, name);
    if (!tensors_.empty()) fail("its tensor {} is no part of this architecture", quote(tensors_.begin()->first));
    return finish();
  }

 private:
  static constexpr int kStatedCapacity = 32;
  static constexpr int kMaxHeadDepth = 4096;

  std::string_view spelling(PartName part) const { return config_.has_gguf_names ? part.gguf : part.hugging_face; }
  std::string name_of(PartName part) const { return prefix_ + std::string(spelling(part)); }
  bool has(PartName part, std::string_view kind) const {
    return tensors_.contains(fmt::format("{}.{}", name_of(part), kind));
  }

  Tensor take(PartName part, std::string_view kind, const Shape& shape) {
    out_.set_label(name_of(part));
    const std::string name = fmt::format("{}.{}", name_of(part), kind);
    auto entry = tensors_.extract(name);
    require(!entry.empty(), "it lacks the tensor {}", quote(name));
    const auto fits = [](std::int32_t size, std::int32_t wanted) {
      return size > 0 && (wanted == kUnknownSize || size == wanted);
    };
    require(std::ranges::equal(entry.mapped().shape, shape, fits), "its tensor {} has the shape {}, where {} is needed",
            quote(name), to_string(entry.mapped().shape), to_string(shape));
    return std::move(entry.mapped());
  }

  Term vector(PartName part, std::string_view kind, std::int32_t size) {
    return out_.constant(widened(take(part, kind, {size})));
  }

  /// The kernels take 16-bit rows in whole blocks.
  Term matrix(PartName part, const Shape& shape) {
    const Tensor weights = take(part, "weight", shape);
    return out_.constant(weights.shape[1] % kBlockValues == 0 ? weights : widened(weights));
  }

  Term linear(const Term& x, PartName part, std::int32_t units) {
    const Term weights = matrix(part, {units, x.size(-1)});
    return dense(x, weights, has(part, "bias") ? vector(part, "bias", weights.size(0)) : Term());
  }

  Term norm(const Term& x, PartName part) {
    return normalize(x, {-1}, false, config_.epsilon, vector(part, "weight", x.size(-1)), {});
  }

  Term head_norm(const Term& x, PartName part) {
    if (!has(part, "weight")) return x;
    return reshape(norm(reshape(x, Shape{1, -1, depth_}), part), Shape{1, -1, x.size(-1)});
  }

  void make_rope_tables(const Term& tokens) {
    out_.set_label("rope");
    const Rope rope = make_rope(config_.rope, depth_, config_.context_length);
    const Term positions = cast(range(size_of(tokens, 1)) + position_, DataType::kFloat32);
    const Term angles = reshape(positions, Shape{1, -1, 1}) *
                        out_.constant({static_cast<std::int32_t>(rope.frequencies.size())}, rope.frequencies);
    const auto table = [&](Op op) {
      return rope.magnitude == 1 ? unary(op, angles) : unary(op, angles) * rope.magnitude;
    };
    cosines_ = table(Op::COS);
    sines_ = table(Op::SIN);
  }

  Term attention(const Term& x, std::size_t layer) {
    const Term queries = linear(x, kQuery, to_size(std::int64_t{config_.heads} * depth_));
    const Term keys = linear(x, kKey, config_.key_heads * depth_);
    const Term values = linear(x, kValue, keys.size(-1));
    const auto cache = [&](std::string_view kind) {
      return out_.input(fmt::format("past.{}.{}", layer, kind), cache_type_,
                        {1, config_.key_heads, kUnknownSize, depth_});
    };
    Terms inputs = {cache("key"), cache("value"), head_norm(queries, kQueryNorm), head_norm(keys, kKeyNorm),
                    values,       position_};
    if (config_.layers[layer].has_rope) inputs.insert(inputs.end(), {cosines_, sines_});
    out_.set_label(prefix_ + "attention");
    const Terms results = out_.emit(cached_attention_node(1 / std::sqrt(static_cast<float>(depth_)),
                                                          config_.layers[layer].window, config_.rope.is_interleaved),
                                    inputs, {{cache_type_}, {cache_type_}, {DataType::kFloat32}});
    presents_.emplace_back(fmt::format("present.{}.key", layer), results[attention::kKeyCache]);
    presents_.emplace_back(fmt::format("present.{}.value", layer), results[attention::kValueCache]);
    return results[attention::kResult];
  }

  Term feed_forward(const Term& x, std::int32_t width) {
    const Term gate = linear(x, kGate, kUnknownSize);
    const Term up = linear(x, kUp, gate.size(-1));
    return linear(gate * unary(Op::LOGISTIC, gate) * up, kDown, width);
  }

  Module finish() {
    // A caller that resizes nothing has room for a few tokens.
    for (const TensorId id : graph_.inputs) {
      if (Shape& shape = graph_.tensors[id].shape; shape.size() == 4) shape[DecoderPorts::kCacheAxis] = kStatedCapacity;
    }
    Signature signature{.key = "serving_default"};
    for (const TensorId id : graph_.inputs) signature.inputs.push_back({graph_.tensors[id].name, id});
    for (const TensorId id : graph_.outputs) signature.outputs.push_back({graph_.tensors[id].name, id});
    Module module{.signatures = {std::move(signature)}};
    module.graphs.push_back(std::move(graph_));
    set_context_length(module, config_.context_length);
    return module;
  }

  const LlamaConfig& config_;
  NamedTensors tensors_;
  Graph graph_{.name = "main"};
  Emitter out_{graph_};
  /// Of the present layer's tensors.
  std::string prefix_;
  DataType cache_type_ = DataType::kFloat32;
  std::int32_t depth_ = 0;
  Term position_;
  Term cosines_;
  Term sines_;
  std::vector<std::pair<std::string, Term>> presents_;
};

}  // namespace

Module build_llama(const LlamaConfig& config, NamedTensors tensors) {
  return LlamaBuilder(config, std::move(tensors)).build();
}

}  // namespace hone::language
