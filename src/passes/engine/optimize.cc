#include "passes/engine/optimize.h"

#include <algorithm>
#include <array>
#include <variant>

#include "graph/file_watch.h"
#include "graph/numbered_metadata.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/schema/control_flow.h"
#include "passes/engine/fold_constants.h"
#include "passes/engine/rules.h"

namespace hone {

int fold_for_file(Graph& graph, std::span<const TensorId> /*kept*/, const Scope& scope) {
  return fold_constants(graph, FoldFor::kFile, scope);
}

namespace {

enum Phase { kFirst, kRounds, kLast };
enum Use { kSafe, kOnRequest };

struct Entry {
  Pass pass;
  Phase phase;
  Use use;
  std::variant<Rule*, GraphPass*, ModulePass*> run;
};

using enum Pass;

constexpr std::array kPasses = {
#define HONE_PASS(name, kind, function, phase, use) Entry{name, phase, use, function},
#include "passes/passes.def"
#undef HONE_PASS
};

/// Real models need three or four. The limit keeps the time linear for a graph that is built to need ever more.
constexpr int kMaxRounds = 10;

Scope scope_of(Pass pass, std::span<const PassChoice> passes) {
  Scope scope;
  for (const PassChoice& choice : passes) {
    if (choice.pass != pass) continue;
    if (choice.only) {
      scope.named.push_back(*choice.only);
    } else {
      scope.everywhere = true;
    }
  }
  return scope;
}

std::vector<TensorId> signature_tensors(const Module& module, std::size_t graph) {
  std::vector<TensorId> tensors;
  for (const Signature& signature : module.signatures) {
    if (std::cmp_not_equal(signature.graph, graph)) continue;
    for (const Signature::Port& port : signature.outputs) tensors.push_back(port.tensor);
  }
  return tensors;
}

/// Whether every shape that `given` may have is one that `stated` allows.
bool admits(const Tensor& stated, const Tensor& given) {
  if (stated.type == DataType::kResource) return true;
  const bool lacks_a_rank = given.size_depends_on_data && given.shape.empty();
  if (lacks_a_rank || stated.shape.size() != given.shape.size()) return false;
  const Shape& allowed = open_shape(stated);
  const Shape& sizes = open_shape(given);
  return std::ranges::equal(
      allowed, sizes, [](std::int32_t limit, std::int32_t size) { return limit == kUnknownSize || limit == size; });
}

bool admits(const Graph& callee, const Graph& source, std::span<const TensorId> arguments) {
  return std::ranges::equal(callee.inputs, arguments, [&](TensorId input, TensorId argument) {
    return admits(callee.tensors[input], source.tensors[argument]);
  });
}

/// A call resizes its graph's inputs, whatever the file states for them. The rewrites trust stated shapes, so they
/// must leave alone a graph that may get others, and all that it calls.
std::vector<bool> find_misstated_graphs(const Module& module) {
  std::vector<bool> misstated(module.graphs.size());
  for (bool found = true; std::exchange(found, false);) {
    for (std::size_t index = 0; index < module.graphs.size(); ++index) {
      const Graph& caller = module.graphs[index];
      for (const Node& node : caller.nodes) {
        const std::vector<int> callees = called_graphs(node);
        for (const int number : callees) {
          const Graph& callee = module.graphs[number];
          const Graph& body = module.graphs[callees.back()];
          const bool fits =
              !misstated[index] && admits(callee, caller, std::span(node.inputs).subspan(node.op == Op::IF ? 1 : 0)) &&
              (node.op != Op::WHILE || (!misstated[callees.back()] && admits(callee, body, body.outputs)));
          if (!fits && !misstated[number]) misstated[number] = found = true;
        }
      }
    }
  }
  return misstated;
}

struct Step {
  const Entry* entry;
  Scope scope;
};

std::vector<Step> steps_of(Phase phase, std::span<const PassChoice> passes) {
  std::vector<Step> steps;
  for (const Entry& entry : kPasses) {
    Scope scope = scope_of(entry.pass, passes);
    if (entry.phase == phase && !scope.is_empty() && !std::holds_alternative<ModulePass*>(entry.run))
      steps.push_back({&entry, std::move(scope)});
  }
  return steps;
}

/// Runs each step once, and returns the number of rewrites.
int run_steps(Graph& graph, std::span<const TensorId> kept, std::span<const Step> steps) {
  const auto is_rule = [](const Step& step) { return std::holds_alternative<Rule*>(step.entry->run); };
  int count = 0;
  while (!steps.empty()) {
    const std::span rules(steps.begin(), std::ranges::find_if_not(steps, is_rule));
    if (rules.empty()) {
      count += std::get<GraphPass*>(steps[0].entry->run)(graph, kept, steps[0].scope);
    } else {
      Rewriter rewriter(graph, kept);
      count += rewriter.sweep([&](const NodeView& node) {
        return std::ranges::any_of(
            rules, [&](const Step& step) { return std::get<Rule*>(step.entry->run)(rewriter, node, step.scope); });
      });
    }
    steps = steps.subspan(std::max<std::size_t>(rules.size(), 1));
  }
  return count;
}

/// Returns whether anything changed.
bool optimize_graph(Graph& graph, std::span<const TensorId> kept, std::span<const PassChoice> passes) {
  bool changed = false;
  for (const Phase phase : {kFirst, kRounds, kLast}) {
    const std::vector<Step> steps = steps_of(phase, passes);
    const bool infers = std::ranges::any_of(steps, [](const Step& step) { return step.entry->pass == kFoldConstants; });
    for (int round = 1; run_steps(graph, kept, steps) > 0; ++round) {
      changed = true;
      const bool is_last = phase != kRounds || round == kMaxRounds;
      if (is_last || !infers) infer_shapes(graph);
      if (is_last) break;
    }
  }
  // Making a rewriter erases the nodes that nothing needs.
  const Rewriter pruned(graph, kept);
  return changed;
}

/// A node stands for the one that it was made from, and for those before its result that have left no trace.
void trace_sources(const Graph& before, Graph& after) {
  const std::vector<NodeId> order = execution_order(after);
  const std::vector<NodeId> producers = find_producers(before);
  std::vector<bool> is_claimed(before.nodes.size());
  for (const NodeId id : order) {
    if (const auto* origin = after.nodes[id].annotations.find<Origin>()) is_claimed[origin->node] = true;
  }
  for (const NodeId id : order) {
    Node& node = after.nodes[id];
    Sources sources;
    std::vector<TensorId> waiting = node.outputs;
    const auto claim = [&](NodeId source) {
      const Node& original = before.nodes[source];
      is_claimed[source] = true;
      sources.names[source] = original.outputs.empty() ? op_name(original) : before.tensors[original.outputs[0]].name;
      waiting.insert(waiting.end(), original.inputs.begin(), original.inputs.end());
    };
    if (const auto* origin = node.annotations.find<Origin>()) claim(origin->node);
    while (!waiting.empty()) {
      const TensorId tensor = waiting.back();
      waiting.pop_back();
      const NodeId source = tensor >= 0 && tensor < before.tensor_count() ? producers[tensor] : kNoNode;
      if (source != kNoNode && !is_claimed[source]) claim(source);
    }
    node.annotations.erase<Origin>();
    node.annotations.set(std::move(sources));
  }
}

bool run_module_passes(Module& module, std::span<const PassChoice> passes) {
  bool ran = false;
  for (const Entry& entry : kPasses) {
    const auto choice = std::ranges::find(passes, entry.pass, &PassChoice::pass);
    if (choice == passes.end() || !std::holds_alternative<ModulePass*>(entry.run)) continue;
    std::get<ModulePass*>(entry.run)(module, choice->argument);
    infer_shapes(module);
    ran = true;
  }
  return ran;
}

}  // namespace

std::vector<PassChoice> default_passes() {
  std::vector<PassChoice> passes;
  for (const Entry& entry : kPasses) {
    if (entry.use == kSafe) passes.push_back({entry.pass});
  }
  return passes;
}

bool keeps_answers(Pass pass) {
  return std::ranges::none_of(kPasses, [&](const Entry& entry) { return entry.pass == pass && entry.phase == kFirst; });
}

std::vector<std::string> optimize(Module& module, std::span<const PassChoice> passes) {
  const FileWatch files(module);
  std::optional<Graph> original;
  if (!scope_of(kTraceSources, passes).is_empty()) {
    original = module.main();
    for (NodeId id = 0; id < original->node_count(); ++id) module.main().nodes[id].annotations.set(Origin{0, id});
  }
  bool changed = original.has_value();
  in_module(module, [&] {
    changed |= run_module_passes(module, passes);
    const std::vector<bool> misstated = find_misstated_graphs(module);
    for (std::size_t index = 0; index < module.graphs.size(); ++index) {
      if (misstated[index]) continue;
      changed |= in_graph(
          index, [&] { return optimize_graph(module.graphs[index], signature_tensors(module, index), passes); });
    }
  });
  files.check();
  if (original) trace_sources(*original, module.main());
  return changed ? drop_numbered_metadata(module) : std::vector<std::string>();
}

}  // namespace hone
