#include "passes/language/decoder.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/families/cached_attention.h"
#include "ops/schema/flex_map.h"
#include "passes/language/attention_composites.h"

namespace hone {
namespace {

using Role = DecoderPorts::Role;

constexpr std::string_view kDecoderMetadata = "hone.decoder";
constexpr int kDecoderVersion = 1;

struct NamedInput {
  std::string_view name;
  Role role;
  int rank;
};

/// Hone's own, and those of PyTorch's, Optimum's and onnxruntime-genai's decoders.
constexpr std::array<NamedInput, 7> kNamedInputs = {{
    {kTokensInput, Role::kTokens, 2},
    {kPositionInput, Role::kPosition, 1},
    {kLogitRowsInput, Role::kLogitRows, 1},
    {"num_logits_to_keep", Role::kLogitCount, 0},
    {"attention_mask", Role::kMask, 2},
    {"position_ids", Role::kPositionIds, 2},
    {"use_cache_branch", Role::kHasPast, 1},
}};

Role role_of(const Tensor& input) {
  const Shape& shape = open_shape(input);
  if (input.name.starts_with("past")) {
    require(shape.size() == 4 && shape[1] > 0 && shape[DecoderPorts::kCacheAxis] == kUnknownSize && shape[3] > 0,
            "its cache {} has the shape {}, and needs [batch, heads, an open length, depth]", quote(input.name),
            to_string(shape));
    return Role::kCache;
  }
  const auto named = std::ranges::find(kNamedInputs, input.name, &NamedInput::name);
  require(named != kNamedInputs.end(), "its input {} is none of input_ids, attention_mask, position_ids and past*",
          quote(input.name));
  const bool is_number = input.type == DataType::kInt32 || input.type == DataType::kInt64 ||
                         input.type == DataType::kBool || input.type == DataType::kFloat32;
  require(is_number && rank_of(shape) == named->rank, "its input {} must be integers of rank {}", quote(input.name),
          named->rank);
  return named->role;
}

/// "past_key_values.3.key" and "present.3.key" are both ".3.key".
std::string_view cache_name(std::string_view name) {
  for (const std::string_view prefix : {"past_key_values", "present_key_values", "present", "past"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

/// ONNX's GroupQueryAttention lengthens a cache that is too short, which the caller now sees to.
void skip_cache_padding(Graph& graph) {
  const std::vector<NodeId> producers = find_producers(graph);
  for (Node& node : graph.nodes) {
    for (std::size_t cache = 0; is_cached_attention(node) && cache < std::min<std::size_t>(node.inputs.size(), 2);
         ++cache) {
      const NodeId writer = node.inputs[cache] != kNoTensor ? producers[node.inputs[cache]] : kNoNode;
      if (writer == kNoNode || graph.nodes[writer].op != Op::CONCATENATION) continue;
      const std::vector<TensorId>& parts = graph.nodes[writer].inputs;
      const NodeId filler = parts.size() == 2 && parts[1] != kNoTensor ? producers[parts[1]] : kNoNode;
      if (filler != kNoNode && graph.nodes[filler].op == Op::FILL && std::ranges::count(graph.inputs, parts[0]) > 0)
        node.inputs[cache] = parts[0];
    }
  }
}

/// TFLite has no blockwise INT8. A row that is one block is the same matrix, and its input gets a scale for each 32.
void make_rows_blocks(Graph& graph) {
  std::vector<int> other_readers(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      const bool reads_rows = (node.op == Op::FULLY_CONNECTED || node.op == Op::EMBEDDING_LOOKUP) && index == 1 &&
                              !node.outputs.empty() && graph.tensors[node.outputs[0]].type == DataType::kFloat32;
      if (!reads_rows && node.inputs[index] != kNoTensor) ++other_readers[node.inputs[index]];
    }
  }
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    Tensor& weights = graph.tensors[id];
    const Quantization& stated = weights.quantization;
    if (weights.type != DataType::kInt8 || !weights.is_constant() || weights.sparsity || other_readers[id] > 0 ||
        weights.shape.size() != 2 || weights.elements() == 0 || weights.shape[1] % 32 != 0 || stated.axis != 0 ||
        std::ssize(stated.scales) != weights.shape[0] || std::ranges::count(stated.zero_points, 0) != weights.shape[0])
      continue;
    weights.blocks = {
        .block_size = weights.shape[1], .scale_type = DataType::kFloat32, .scale_data = Bytes(stated.scales)};
    weights.quantization = {};
  }
}

}  // namespace

DecoderPorts::DecoderPorts(const Graph& graph) {
  for (const TensorId id : graph.inputs) roles.push_back(role_of(graph.tensors[id]));
  require(std::ranges::count(roles, Role::kTokens) == 1, "it has no input {}", kTokensInput);
  const auto cache_count = std::ranges::count(roles, Role::kCache);
  require(cache_count > 0, "it has no inputs past* for a key-value cache; export it with one");
  const auto output_named = [&](std::string_view name) {
    const auto name_of = [&](TensorId id) { return cache_name(graph.tensors[id].name); };
    return static_cast<int>(std::ranges::find(graph.outputs, name, name_of) - graph.outputs.begin());
  };
  const auto outputs = static_cast<int>(graph.outputs.size());
  require(outputs > cache_count, "it has {} inputs for its cache, but only {} outputs", cache_count, outputs);
  logits = output_named(kLogitsOutput) % outputs;
  const Tensor& scores = graph.tensors[graph.outputs[logits]];
  require((scores.type == DataType::kFloat32 || scores.type == DataType::kFloat16) && scores.shape.size() >= 2 &&
              open_shape(scores).back() > 0,
          "its output {} is no logits", quote(scores.name));
  vocabulary_size = scores.shape.back();

  const std::vector<NodeId> producers = find_producers(graph);
  has_capacity = true;
  for (int input = 0; input < std::ssize(roles); ++input) {
    if (roles[input] != Role::kCache) continue;
    const Tensor& past = graph.tensors[graph.inputs[input]];
    int output = output_named(cache_name(past.name));
    // PyTorch's exporter keeps the order, and no names.
    if (output == outputs && logits == 0 && outputs == cache_count + 1) output = static_cast<int>(caches.size()) + 1;
    require(output < outputs && graph.tensors[graph.outputs[output]].type == past.type &&
                graph.tensors[graph.outputs[output]].shape.size() == past.shape.size(),
            "it has no output present* for its input {}", quote(past.name));
    caches.emplace_back(output, input);
    const NodeId writer = producers[graph.outputs[output]];
    has_capacity = has_capacity && writer != kNoNode && is_cached_attention(graph.nodes[writer]) &&
                   std::ranges::count(graph.nodes[writer].inputs, graph.inputs[input]) > 0;
  }
}

bool is_decoder(const Module& module) {
  try {
    return !DecoderPorts(module.main()).caches.empty();
  } catch (const Error&) {
    return false;
  }
}

Shapes DecoderPorts::input_shapes(const Graph& graph, const DecoderStep& step) const {
  const auto count = static_cast<std::int32_t>(step.tokens.size());
  Shapes shapes;
  for (const Role role : roles) {
    const Shape& stated = graph.tensors[graph.inputs[shapes.size()]].shape;
    Shape& shape = shapes.emplace_back(stated.size(), 1);
    if (role == Role::kTokens || role == Role::kPositionIds) shape[1] = count;
    if (role == Role::kMask) shape[1] = step.position + count;
    if (role == Role::kLogitRows) shape[0] = step.logit_rows;
    if (role == Role::kCache) shape = {1, stated[1], step.cache_length, stated[3]};
  }
  return shapes;
}

void DecoderPorts::fill(std::size_t input, DataType type, const DecoderStep& step, std::span<std::byte> target) const {
  const auto value = [&](std::int32_t at) -> std::int32_t {
    switch (roles[input]) {
      case Role::kTokens:
        return step.tokens[at];
      case Role::kPosition:
      case Role::kPositionIds:
        return step.position + at;
      case Role::kLogitRows:
        return static_cast<std::int32_t>(step.tokens.size()) - step.logit_rows + at;
      case Role::kLogitCount:
        return step.logit_rows;
      case Role::kHasPast:
        return step.position > 0 ? 1 : 0;
      default:
        return 1;
    }
  };
  visit_type<std::int32_t, std::int64_t, float, bool>(type, [&]<class T>(T) {
    for (std::size_t at = 0; at < target.size() / sizeof(T); ++at)
      reinterpret_cast<T*>(target.data())[at] = static_cast<T>(value(static_cast<std::int32_t>(at)));
  });
}

std::optional<std::int32_t> context_length_of(const Module& module) {
  const auto entry = std::ranges::find(module.metadata, kDecoderMetadata, &Metadata::name);
  if (entry == module.metadata.end()) return std::nullopt;
  return in_context([] { return "metadata " + quote(kDecoderMetadata); },
                    [&] {
                      const FlexMap map(entry->data.view());
                      const double version = map.number("version");
                      require(version == kDecoderVersion, "its version {} is newer than Hone", version);
                      const double length = map.number("context_length");
                      require(length >= 1 && length <= kMaxElements, "its context length {} is out of range", length);
                      return static_cast<std::int32_t>(length);
                    });
}

void set_context_length(Module& module, std::int32_t length) {
  module.metadata.push_back(
      {std::string(kDecoderMetadata),
       FlexWriter().number("version", kDecoderVersion).number("context_length", length).finish()});
}

Module ready_to_decode(Module module) {
  raise_cached_attention(module);
  skip_cache_padding(module.main());
  make_rows_blocks(module.main());
  return module;
}

}  // namespace hone
