// Bringing a model to what a target has.
#pragma once

#include "graph/module.h"
#include "passes/targets/target.h"

namespace hone {

enum class Respelling {
  kAny,
  /// None that makes float weights of narrow ones.
  kKeepingWeights,
  /// Also of nodes that the target has, where an older form costs nothing.
  kPreferringOld,
};

/// Replaces each node that the target cannot run with others that it can, where there are such. Returns how many.
int respell(Graph& graph, const Target& target, Respelling kind);

/// Fails with a list of all that the target cannot be given. Returns warnings.
std::vector<std::string> fit_to_target(Module& module, const Target& target, Respelling kind);

/// Only the layers that quantise their input in the run, where the target has none. They stop rounding it, which moves
/// a model's answers by design. Returns warnings.
std::vector<std::string> drop_dynamic_range(Module& module, const Target& target);

/// "TensorFlow Lite 2.3", or "LiteRT 2.4" for a file that no release of that is known to load; empty if that does not
/// either.
std::string oldest_runtime(const Module& module);

}  // namespace hone
