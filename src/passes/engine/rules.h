// The kinds of passes, and the function of each that passes.def lists.
#pragma once

#include <string>

#include "graph/module.h"
#include "passes/engine/rewriter.h"
#include "passes/engine/scope.h"

namespace hone {

/// Is offered the last node of its pattern, and returns whether it rewrote it.
using Rule = bool(Rewriter& rewriter, const NodeView& node, const Scope& scope);
/// Returns the number of its rewrites.
using GraphPass = int(Graph& graph, std::span<const TensorId> kept, const Scope& scope);
using ModulePass = void(Module& module, const std::string& argument);

#define HONE_PASS(name, kind, function, phase, use) kind function;
#include "passes/passes.def"
#undef HONE_PASS

}  // namespace hone
