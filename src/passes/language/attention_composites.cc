#include "passes/language/attention_composites.h"

#include <algorithm>
#include <map>

#include "graph/open_shape.h"
#include "ops/families/cached_attention.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/flex_map.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.
using enum attention::Input;

constexpr std::int32_t kCompositeVersion = 1;

bool is_attention_composite(const Node& node) {
  return node.op == Op::STABLEHLO_COMPOSITE && node.options.get(opt::composite_name) == kCachedAttention &&
         node.options.get(opt::composite_version) == kCompositeVersion;
}

/// [batch, head, token, depth] from [batch, token, head * depth].
Term as_heads(const Term& x, std::int32_t depth) {
  return transpose(split_axis(x, 2, {x.size(2) / depth, depth}), {0, 2, 1, 3});
}

Term rotate(const Term& x, const Terms& in, bool is_interleaved) {
  if (in.size() <= kCosines) return x;
  const Term cosines = expand_dims(in[kCosines], 1);
  const Term sines = expand_dims(in[kSines], 1);
  const std::int64_t pairs = cosines.size(3);
  const Term a = is_interleaved ? slice(x, 3, 0, 2 * pairs, 2) : slice(x, 3, 0, pairs);
  const Term b = is_interleaved ? slice(x, 3, 1, 2 * pairs, 2) : slice(x, 3, pairs, 2 * pairs);
  const Terms halves = {a * cosines - b * sines, b * cosines + a * sines};
  const Term turned = is_interleaved ? merge_axes(stack(halves, 4), 3, 5) : concat(halves, 3);
  return 2 * pairs == x.size(3) ? turned : concat({turned, slice(x, 3, 2 * pairs, kToEnd)}, 3);
}

/// `lag` is [batch, 1, capacity]: each place less the first token's position.
Term updated(const Term& cache, const Term& fresh, const Term& position, const Term& lag) {
  Emitter& emitter = cache.emitter();
  if (cache.size(0) == 1) {
    const Term start = concat({emitter.ints({0, 0}), position, emitter.ints({0})}, 0);
    return emitter.apply(Op::DYNAMIC_UPDATE_SLICE, {cache, cast(fresh, cache.type()), start});
  }
  // Each entry of a batch has a position of its own.
  const Term token = maximum(minimum(lag, size_of(fresh, 2) - 1), 0);
  const Term placed = gather(fresh, squeeze(token, {1}), 2, 1);
  return cast(select(expand_dims(equal(token, lag), 3), placed, cast(cache, DataType::kFloat32)), cache.type());
}

Terms decomposition(const Options& options, const Terms& in) {
  const std::int32_t depth = in[kKeyCache].size(3);
  const std::int32_t key_heads = in[kKeyCache].size(1);
  const bool is_interleaved = options.get(opt::interleaved);
  const Term lag = range(size_of(in[kKeyCache], 2)) - reshape(in[kPosition], Shape{-1, 1, 1});
  const Term keys = updated(in[kKeyCache], rotate(as_heads(in[kKeys], depth), in, is_interleaved), in[kPosition], lag);
  const Term values = updated(in[kValueCache], as_heads(in[kValues], depth), in[kPosition], lag);

  // The heads that share a key head are rows of one product.
  const Term queries = rotate(as_heads(in[kQueries], depth), in, is_interleaved) * options.get(opt::scale);
  const Term rows = merge_axes(split_axis(queries, 1, {key_heads, queries.size(1) / key_heads}), 2, 4);
  const Term tokens = size_of(in[kQueries], 1);
  const Term age = expand_dims(binary(Op::FLOOR_MOD, range(size_of(rows, 2)), tokens), 1) - lag;
  Term is_seen = less(-1, age);
  if (options.get(opt::window) > 0) is_seen = both(is_seen, less(age, options.get(opt::window)));
  const Term scores = matmul(rows, move_axis(cast(keys, DataType::kFloat32), 3, 2));
  const Term weights =
      softmax(Op::SOFTMAX, scores + expand_dims(select(is_seen, 0, std::numeric_limits<float>::lowest() / 2), 1), -1);
  const Term mixed = reshape(matmul(weights, cast(values, DataType::kFloat32)), shape_vector(queries));
  return {keys, values, merge_axes(transpose(mixed, {0, 2, 1, 3}), 2, 4)};
}

/// The signature of a tensor whose size depends on data holds only until the model is resized.
Shapes operand_shapes(const NodeView& node) {
  Shapes shapes;
  for (int index = 0; index < node.input_count() && node.has_input(index); ++index) {
    Shape& shape = shapes.emplace_back(open_shape(node.input(index)));
    if (!node.input(index).size_depends_on_data || shape.empty()) continue;
    shape[0] = kUnknownSize;
    if (shape.size() > 2) shape.end()[-2] = kUnknownSize;
  }
  return shapes;
}

Graph decomposition_graph(const NodeView& node) {
  Graph graph{.name = std::string(kCachedAttention)};
  Emitter emitter(graph);
  emitter.set_label("attention");
  Terms inputs;
  for (const Shape& shape : operand_shapes(node)) {
    const auto index = static_cast<int>(inputs.size());
    inputs.push_back(emitter.input(fmt::format("input_{}", index), node.input(index).type, shape));
  }
  for (const Term& result : decomposition(node.node().options, inputs))
    emitter.output(result, fmt::format("output_{}", graph.outputs.size()));
  return graph;
}

std::string attributes_of(const Options& options) {
  FlexWriter map;
  map.number("scale", options.get(opt::scale))
      .number("window", options.get(opt::window))
      .number("interleaved", options.get(opt::interleaved) ? 1 : 0);
  return std::string(map.finish().text());
}

}  // namespace

bool lower_cached_attention(Module& module) {
  // Layers that are alike call one graph.
  std::map<std::string, std::int32_t> callees;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    for (NodeId id = 0; id < module.graphs[index].node_count(); ++id) {
      if (!is_cached_attention(module.graphs[index].nodes[id])) continue;
      const NodeView view(module.graphs[index], id);
      const std::string attributes = attributes_of(view.node().options);
      Node call{.op = Op::STABLEHLO_COMPOSITE,
                .inputs = view.node().inputs,
                .outputs = view.node().outputs,
                .has_side_effects = true};
      std::erase(call.inputs, kNoTensor);
      std::string form = attributes + std::string(type_name(view.input(kKeyCache).type));
      for (const Shape& shape : operand_shapes(view)) form += to_string(shape);
      const auto [callee, is_new] = callees.try_emplace(form, module.graphs.size());
      if (is_new) module.graphs.push_back(view.blame([&] { return decomposition_graph(view); }));
      call.options.set(opt::composite_name, std::string(kCachedAttention))
          .set(opt::decomposition_graph, callee->second)
          .set(opt::composite_attributes, attributes)
          .set(opt::composite_version, kCompositeVersion);
      module.graphs[index].nodes[id] = std::move(call);
    }
  }
  return !callees.empty();
}

bool has_attention_composites(const Module& module) {
  return std::ranges::any_of(
      module.graphs, [](const Graph& graph) { return std::ranges::any_of(graph.nodes, is_attention_composite); });
}

bool has_cached_attention(const Module& module) {
  return has_attention_composites(module) || std::ranges::any_of(module.main().nodes, is_cached_attention);
}

bool raise_cached_attention(Module& module) {
  const bool has_any = has_attention_composites(module);
  for (Graph& graph : module.graphs) {
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      Node& call = graph.nodes[id];
      if (!is_attention_composite(call)) continue;
      Node node = NodeView(graph, id).blame([&] {
        const std::string bytes = call.options.get(opt::composite_attributes);
        const FlexMap attributes(std::as_bytes(std::span(bytes)));
        const double window = attributes.number("window");
        require(window >= 0 && window <= kMaxElements, "its window of {} is out of range", window);
        return cached_attention_node(static_cast<float>(attributes.number("scale")), static_cast<int>(window),
                                     attributes.number("interleaved") != 0);
      });
      node.inputs = std::move(call.inputs);
      node.outputs = std::move(call.outputs);
      call = std::move(node);
    }
  }
  return has_any;
}

}  // namespace hone
