#include "passes/targets/fit.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "graph/numbered_metadata.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/families/run_only.h"
#include "ops/schema/control_flow.h"
#include "passes/engine/optimize.h"
#include "passes/targets/narrow_int64.h"
#include "passes/targets/spellings.h"

namespace hone {
namespace {

/// The spellings that led to a node, each with the operator that it replaced. None is tried twice on the way.
using Path = std::vector<std::pair<const Spelling*, Op>>;

std::size_t weight_bytes(const Graph& graph) {
  std::map<const std::byte*, std::size_t> sizes;
  for (const NodeId id : execution_order(graph)) {
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kNoTensor) sizes[graph.tensors[input].data.data()] = graph.tensors[input].data.size();
    }
  }
  std::size_t total = 0;
  for (const auto& entry : sizes) total += entry.second;
  return total;
}

/// A graph of its own, whose inputs are the node's; nothing if the spelling is not for such a node.
std::optional<Graph> spelt(const NodeView& node, const Spelling& spelling) {
  Graph graph;
  Emitter emitter(graph);
  emitter.set_label(node.output().name);
  Site site{node, emitter};
  for (const TensorId id : node.node().inputs) {
    graph.inputs.push_back(id == kNoTensor ? kNoTensor : graph.add(Tensor(node.graph().tensors[id])));
    site.inputs.push_back(emitter.term(graph.inputs.back()));
  }
  try {
    const Terms results = spelling.spell(site);
    if (results.empty() || !results[0]) return std::nullopt;
    for (const Term& result : results) graph.outputs.push_back(emitter.place(result));
  } catch (const Error&) {
    return std::nullopt;
  }
  std::erase(graph.inputs, kNoTensor);
  return graph;
}

Terms replay(const Graph& graph, const NodeView& node, Emitter& emitter) {
  std::map<TensorId, Term> terms = {{kNoTensor, Term()}};
  auto next = graph.inputs.begin();
  for (const TensorId id : std::vector(node.node().inputs)) {
    if (id != kNoTensor) terms[*next++] = emitter.term(id);
  }
  const auto terms_of = [&](const std::vector<TensorId>& ids) {
    Terms found;
    for (const TensorId id : ids) {
      if (!terms.contains(id)) terms[id] = emitter.constant(graph.tensors[id]);
      found.push_back(terms[id]);
    }
    return found;
  };
  for (const NodeId id : execution_order(graph)) {
    Node copy = graph.nodes[id];
    const Terms inputs = terms_of(std::exchange(copy.inputs, {}));
    const std::vector<TensorId> outputs = std::exchange(copy.outputs, {});
    std::vector<build::Result> results;
    for (const TensorId output : outputs) {
      const Tensor& form = graph.tensors[output];
      results.push_back({form.type, build::sizes_of(emitter, open_shape(form)), form.quantization});
    }
    const Terms made = emitter.emit(std::move(copy), inputs, results);
    for (std::size_t index = 0; index < outputs.size(); ++index) terms[outputs[index]] = made[index];
  }
  return terms_of(graph.outputs);
}

bool can_respell(const NodeView& node) {
  const auto is_odd = [&](TensorId id) {
    return id != kNoTensor && (node.graph().tensors[id].is_variable || !has_rank(node.graph().tensors[id]));
  };
  return find_variant(node) != nullptr && !is_hosted(node.node()) && !node.node().has_side_effects &&
         std::ranges::none_of(node.node().inputs, is_odd) && std::ranges::none_of(node.node().outputs, is_odd);
}

// NOLINTBEGIN(misc-no-recursion): a path is short.
class Speller {
 public:
  Speller(const Target& target, Respelling kind) : target_(target), kind_(kind) {}

  int run(Graph& graph) {
    const auto is_due = [&](const NodeView& node) {
      return can_respell(node) && (is_refused(node) || (path_.empty() && kind_ == Respelling::kPreferringOld));
    };
    if (std::ranges::none_of(execution_order(graph), [&](NodeId id) { return is_due({graph, id}); })) return 0;
    Rewriter rewriter(graph, {});
    return rewriter.sweep_all([&](const NodeView& node) {
      const std::optional<Graph> other = is_due(node) ? choose(node) : std::nullopt;
      if (other)
        node.blame([&] { rewriter.rebuild(node, [&](Emitter& emitter) { return replay(*other, node, emitter); }); });
      return other.has_value();
    });
  }

 private:
  bool is_refused(const NodeView& node) const { return !target_.obstacle(node).empty(); }

  std::optional<Graph> choose(const NodeView& node) {
    constexpr std::size_t kLongestPath = 6;
    const bool must_go = is_refused(node);
    if (path_.size() >= kLongestPath) return std::nullopt;
    for (const Spelling& spelling : all_spellings()) {
      const bool is_allowed = must_go ? spelling.cost != Cost::kFloatWeights || kind_ != Respelling::kKeepingWeights
                                      : spelling.cost == Cost::kNone;
      if (!is_allowed || std::ranges::count(path_, Path::value_type(&spelling, node.op())) > 0) continue;
      std::optional<Graph> graph = spelt(node, spelling);
      if (!graph) continue;
      path_.emplace_back(&spelling, node.op());
      run(*graph);
      path_.pop_back();
      if (std::ranges::none_of(execution_order(*graph), [&](NodeId id) { return is_refused({*graph, id}); }))
        return graph;
    }
    return std::nullopt;
  }

  const Target& target_;
  Respelling kind_;
  Path path_;
};
// NOLINTEND(misc-no-recursion)

/// An open batch is 1. Any other size would be a guess.
void fix_shapes(Module& module, const Target& target) {
  bool was_open = false;
  for (const TensorId id : module.main().inputs) {
    Tensor& input = module.main().tensors[id];
    const Shape& shape = open_shape(input);
    for (int axis = 1; axis < rank_of(shape); ++axis) {
      require(shape[axis] != kUnknownSize || input.shape[axis] > 1,
              "{} takes only fixed shapes, and input {} is {}; give its own with --input-shape", target.name,
              quote(input.name), to_string(shape));
    }
    was_open = !std::exchange(input.signature, {}).empty() || was_open;
  }
  if (!was_open) return;
  infer_shapes(module);
  optimize(module, default_passes());
}

void report_obstacles(const Module& module, const Target& target, std::vector<std::string>& warnings) {
  bool fits_a_file = true;
  std::vector<std::string> lines;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    const Graph& graph = module.graphs[index];
    std::map<std::pair<std::string, std::string>, std::vector<NodeId>> refused;
    for (const NodeId id : execution_order(graph)) {
      if (std::string reason = target.obstacle({graph, id}); !reason.empty())
        refused[{op_name(graph.nodes[id]), reason}].push_back(id);
      fits_a_file = fits_a_file && run_only_operator(graph.nodes[id]) == nullptr;
    }
    for (const auto& [kind, ids] : refused) {
      lines.push_back(fmt::format("{}{}{}: {}", index > 0 ? fmt::format("subgraph {}: ", index) : "",
                                  describe_node(graph, ids[0]),
                                  ids.size() > 1 ? fmt::format(" and {} more", ids.size() - 1) : "", kind.second));
    }
  }
  if (lines.empty()) return;
  std::string text = fmt::format("these nodes have no form that {} runs:\n  {}", target.name, join(lines, "\n  "));
  require(target.only_warns && fits_a_file, "{}", text);
  warnings.push_back(std::move(text));
}

}  // namespace

int respell(Graph& graph, const Target& target, Respelling kind) { return Speller(target, kind).run(graph); }

std::vector<std::string> fit_to_target(Module& module, const Target& target, Respelling kind) {
  if (target.needs_fixed_shapes) fix_shapes(module, target);
  std::vector<std::string> warnings;
  int changes = 0;
  std::size_t before = 0;
  std::size_t after = 0;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    before += weight_bytes(module.graphs[index]);
    changes += in_graph(index, [&] { return respell(module.graphs[index], target, kind); });
    after += weight_bytes(module.graphs[index]);
  }
  if (!target.has_int64 && narrow_int64(module, target, warnings)) {
    ++changes;
    for (Graph& graph : module.graphs) respell(graph, target, kind);
  }
  if (changes > 0) {
    infer_shapes(module);
    std::ranges::move(drop_numbered_metadata(module), std::back_inserter(warnings));
  }
  report_obstacles(module, target, warnings);
  constexpr std::size_t kNegligibleBytes = 4096;
  if (after > before + before / 4 + kNegligibleBytes)
    warnings.push_back(
        fmt::format("in the forms that {} runs, the constants take {} bytes, and not {}", target.name, after, before));
  return warnings;
}

std::vector<std::string> drop_dynamic_range(Module& module, const Target& target) {
  Target lacking{.name = target.name};
  for (const Support& row : target.rows) {
    if ((row.limits & kNoHybrid) != 0)
      lacking.rows.push_back({row.operators, row.types, kNoHybrid, kMaxRank, types::f32});
  }
  int count = 0;
  for (Graph& graph : module.graphs) {
    Rewriter rewriter(graph, {});
    count += rewriter.sweep_all([&](const NodeView& node) {
      const bool is_due = can_respell(node) && subject_of(node) != nullptr &&
                          subject_of(node)->type == DataType::kFloat32 && !lacking.obstacle(node).empty();
      const std::optional<Graph> other = is_due ? spelt(node, {with_float_weights}) : std::nullopt;
      if (other) rewriter.rebuild(node, [&](Emitter& emitter) { return replay(*other, node, emitter); });
      return other.has_value();
    });
  }
  if (count == 0) return {};
  infer_shapes(module);
  std::vector<std::string> warnings = drop_numbered_metadata(module);
  warnings.push_back(fmt::format("{} has no narrow weights under float activations, so {} in float32", target.name,
                                 count == 1 ? "1 layer computes" : fmt::format("{} layers compute", count)));
  return warnings;
}

std::string oldest_runtime(const Module& module) {
  constexpr Release kNewest{2, 22};
  const Target old = find_target(fmt::format("tflite-{}.{}", kNewest.major, kNewest.minor));
  const Target newest = find_target(kDefaultTarget);
  bool needs_newest = false;
  Release least = first_release(Op::CUSTOM, 1);
  for (const Graph& graph : module.graphs) {
    for (const NodeId id : execution_order(graph)) {
      if (!newest.obstacle({graph, id}).empty()) return {};
      needs_newest = needs_newest || !old.obstacle({graph, id}).empty();
      least = std::max(least, first_release(graph.nodes[id].op, needed_version({graph, id})));
    }
  }
  if (needs_newest) return "LiteRT 2.4";
  return fmt::format("TensorFlow Lite {}.{}{}", least.major, least.minor,
                     least.patch > 0 ? fmt::format(".{}", least.patch) : "");
}

}  // namespace hone
