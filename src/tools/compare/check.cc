#include "tools/compare/check.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "formats/samples/values.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "tools/compare/comparison.h"
#include "tools/data/sample_sets.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

bool is_computed_float(const Graph& graph, TensorId id) {
  return id != kNoTensor && is_float(graph.tensors[id].type) && !graph.tensors[id].is_constant();
}

/// Whether the last bit of a float can move the node's result by a whole step, as it can that of ARG_MAX.
bool jumps(const Graph& graph, const Node& node) {
  if (has_trait(node, kReadsOnlyShapes) || node.op == Op::RFFT2D) return false;
  const auto is_discrete = [&](TensorId id) { return !is_float(graph.tensors[id].type); };
  return std::ranges::any_of(node.inputs, [&](TensorId id) { return is_computed_float(graph, id); }) &&
         (has_trait(node, kJumps) || node.op == Op::FAKE_QUANT || node.op == Op::ATAN2 || node.op == Op::CUSTOM ||
          std::ranges::any_of(node.outputs, is_discrete));
}

bool has_jumps_in_calls(const Entry& entry) {
  return std::ranges::any_of(entry.module->graphs, [&](const Graph& graph) {
    return &graph != &entry.graph() &&
           std::ranges::any_of(graph.nodes, [&](const Node& node) { return jumps(graph, node); });
  });
}

/// Where to hand `b` the values of `a`, so that both decide alike.
struct Cuts {
  std::vector<TensorPair> all;
  /// Results of jumps whose inputs `b` lacks. They may differ, and cannot be judged.
  std::set<TensorId> excused;
};

Cuts find_cuts(const Comparison& comparison) {
  const Graph& graph = comparison.a.graph();
  std::map<TensorId, TensorId> twins;
  for (const Difference& layer : compare_layers(comparison)) {
    // Where the sizes alone do not say that the layout changed, a value could not be handed over.
    if (find_relayouts(layer.shape_b, layer.shape_a)[0] == layer.move) twins[layer.tensors.a] = layer.tensors.b;
  }
  std::set<TensorId> places;
  Cuts cuts;
  for (const NodeId id : execution_order(graph)) {
    const Node& node = graph.nodes[id];
    if (!jumps(graph, node)) continue;
    for (const TensorId input : node.inputs) {
      if (!is_computed_float(graph, input) || std::ranges::count(graph.inputs, input) > 0) continue;
      if (twins.contains(input)) {
        places.insert(input);
      } else {
        cuts.excused.insert(node.outputs.begin(), node.outputs.end());
      }
    }
  }
  for (const auto& [a, b] : twins) {
    if (places.contains(a) || cuts.excused.contains(a)) cuts.all.push_back({a, b});
  }
  return cuts;
}

/// Whether the outputs and all that leads up to a jump agree, once both models jump alike.
bool agrees_between_jumps(const Comparison& comparison, const Cuts& cuts) {
  std::vector<TensorPair> pairs = match_outputs(comparison.a, comparison.b);
  pairs.insert(pairs.end(), cuts.all.begin(), cuts.all.end());
  std::erase_if(pairs, [&](const TensorPair& pair) { return cuts.excused.contains(pair.a); });
  const std::vector<Difference> differences = compare_tensors(comparison, pairs, cuts.all);
  return first_departure(differences, tolerances(comparison, differences, cuts.all)) == nullptr;
}

/// A jump inside a called graph cannot be cut out. But it flips on few samples, and a wrong rewrite shows on all.
bool agrees_on_one_sample(Comparison comparison) {
  const Samples samples = comparison.samples;
  for (std::int64_t number = 0; number < samples.count; ++number) {
    comparison.samples = samples_in({samples.at(number)});
    const std::vector<Difference> outputs = compare_outputs(comparison);
    if (first_departure(outputs, tolerances(comparison, outputs)) == nullptr) return true;
  }
  return false;
}

std::string describe(const Graph& graph, const Difference& difference) {
  const std::string name = quote(graph.tensors[difference.tensors.a].name);
  if (difference.shape_a != difference.shape_b && (!difference.shapes_fit || difference.error() == 0)) {
    return fmt::format("{}, from shape {} to {}", name, to_string(difference.shape_a), to_string(difference.shape_b));
  }
  return fmt::format("{}, by {:.3g} of its largest value", name, difference.error());
}

[[noreturn]] void refuse(const Comparison& comparison, const Difference& output) {
  const std::vector<Difference> layers = compare_layers(comparison);
  const Difference* first = first_departure(layers, tolerances(comparison, layers));
  const Graph& graph = comparison.a.graph();
  fail("the passes moved output {}; the first tensor that departs is {}", describe(graph, output),
       describe(graph, first != nullptr ? *first : output));
}

/// Returns how far the outputs moved.
std::string check_graph(const Comparison& comparison) {
  const std::vector<Difference> outputs = in_context([] { return "the model no longer runs after the passes"; },
                                                     [&] { return compare_outputs(comparison); });
  const Graph& graph = comparison.a.graph();
  for (const Difference& output : outputs) {
    if (output.shape_a != output.shape_b && !graph.tensors[output.tensors.a].size_depends_on_data) {
      refuse(comparison, output);
    }
  }
  const Difference* departed = first_departure(outputs, tolerances(comparison, outputs));
  if (departed == nullptr) return describe_movement(outputs);
  const Cuts cuts = find_cuts(comparison);
  const bool has_cuts = !cuts.all.empty() || !cuts.excused.empty();
  if ((has_cuts && agrees_between_jumps(comparison, cuts)) ||
      (has_jumps_in_calls(comparison.a) && agrees_on_one_sample(comparison))) {
    return "agree, but for choices that rounding tips";
  }
  refuse(comparison, *departed);
}

/// The main graphs, then those of the other signatures.
std::vector<std::pair<Entry, Entry>> entries(const Module& before, const Module& after) {
  std::vector<std::pair<Entry, Entry>> pairs = {{{&before}, {&after}}};
  for (const Signature& signature : before.signatures) {
    const auto twin = std::ranges::find(after.signatures, signature.key, &Signature::key);
    require(twin != after.signatures.end(), "the passes lost signature {}", quote(signature.key));
    if (signature.graph != 0) pairs.push_back({{&before, signature.graph}, {&after, twin->graph}});
  }
  return pairs;
}

/// Fails unless the original gives answers to compare with. Returns whether they are finite.
bool try_original(const Comparison& comparison) {
  Trial trial(comparison.a, comparison.a.graph().outputs, comparison.options);
  const std::vector<Tensor> outputs = trial.run(comparison.samples.at(0));
  for (const Tensor& output : outputs) values_of(output);
  return all_finite(outputs);
}

}  // namespace

Checked check_answers(const Module& before, const Module& after, const Samples& data, const EngineOptions& engine) {
  Checked result;
  for (const auto& [a, b] : entries(before, after)) {
    const bool is_drawn = data.count == 0 || a.index != 0;
    Comparison comparison{a, b, data, {engine}};
    bool is_finite = true;
    try {
      if (is_drawn) {
        comparison.samples = draw_samples(a, engine);
        comparison.options.loop_limit = 2 * kDrawnLoopLimit;
      }
      is_finite = try_original(comparison);
    } catch (const Error& error) {
      if (result.obstacle.empty()) result.obstacle = error.what();
      continue;
    }
    try {
      const std::string movement = in_graph(a.index, [&] { return check_graph(comparison); });
      if (a.index != 0) continue;
      result.summary = fmt::format("{}{} on {}", movement, movement == "unchanged" ? "" : ",",
                                   count_of(comparison.samples.count, is_drawn ? "drawn input" : "sample"));
    } catch (const Error&) {
      // Rewrites need not treat NaN and infinity alike, and drawn inputs that give them are outside the model's use.
      if (is_finite || !is_drawn) throw;
      result.obstacle = fmt::format("{}: its outputs are not finite on drawn inputs", before.source);
    }
  }
  if (result.summary.empty()) result.summary = "unchecked";
  return result;
}

}  // namespace hone::tools
