#include "passes/optimize.h"

#include <algorithm>
#include <array>

#include "graph/numbered_metadata.h"
#include "ops/control_flow.h"
#include "passes/fold_constants.h"
#include "passes/rules.h"

namespace hone {
namespace {

struct Rule {
  Pass pass;
  bool (*apply)(Rewriter&, const NodeView&, const Scope&);
};

constexpr std::array kRules = {
    Rule{Pass::kRemoveIdentity, remove_identity},
    Rule{Pass::kMergeReshapes, merge_reshapes},
    Rule{Pass::kMergeTransposes, merge_transposes},
    Rule{Pass::kFoldScale, fold_scale},
    Rule{Pass::kFoldShift, fold_shift},
    Rule{Pass::kFuseActivation, fuse_activation},
    Rule{Pass::kFoldPadding, fold_padding},
};

/// A further round finds something only where a rewrite took away another reader of a tensor. The limit keeps the time
/// linear for a graph that is built to do so again and again.
constexpr int kMaxRounds = 8;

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
  const Shape& allowed = stated.signature.empty() ? stated.shape : stated.signature;
  const Shape& sizes = given.signature.empty() ? given.shape : given.signature;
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

/// Returns whether anything changed.
bool optimize_graph(Graph& graph, std::span<const TensorId> kept, std::span<const PassChoice> passes) {
  std::array<Scope, kRules.size()> scopes;
  std::transform(kRules.begin(), kRules.end(), scopes.begin(),
                 [&](const Rule& rule) { return scope_of(rule.pass, passes); });
  bool changed = false;
  for (int round = 0; round < kMaxRounds; ++round) {
    int count = fold_constants(graph, FoldFor::kFile, scope_of(Pass::kFoldConstants, passes));
    Rewriter rewriter(graph, kept);
    count += rewriter.sweep([&](const NodeView& node) {
      for (std::size_t index = 0; index < kRules.size(); ++index) {
        if (kRules[index].apply(rewriter, node, scopes[index])) return true;
      }
      return false;
    });
    if (count == 0) break;
    changed = true;
  }
  return changed;
}

}  // namespace

std::vector<PassChoice> default_passes() {
  std::vector<PassChoice> passes = {{Pass::kFoldConstants}};
  for (const Rule& rule : kRules) passes.push_back({rule.pass});
  return passes;
}

std::vector<std::string> optimize(Module& module, std::span<const PassChoice> passes) {
  bool changed = false;
  in_module(module, [&] {
    const std::vector<bool> misstated = find_misstated_graphs(module);
    for (std::size_t index = 0; index < module.graphs.size(); ++index) {
      if (misstated[index]) continue;
      changed |= in_graph(
          index, [&] { return optimize_graph(module.graphs[index], signature_tensors(module, index), passes); });
    }
  });
  return changed ? drop_numbered_metadata(module) : std::vector<std::string>();
}

}  // namespace hone
