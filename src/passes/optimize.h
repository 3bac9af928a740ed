// The optimiser: rewrites that keep a model's answers. Nodes that no output needs go whichever passes are chosen.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/module.h"

namespace hone {

/// Each is in the file of its name.
enum class Pass {
  kFoldConstants,
  kRemoveIdentity,
  kMergeReshapes,
  kMergeTransposes,
  kFoldScale,
  kFoldShift,
  kFuseActivation,
  kFoldPadding,
};

struct PassChoice {
  Pass pass;
  /// Limits the pass to one operator: the one that it folds or removes, or the layer that it folds into.
  /// A pass that is asked for so may make the file larger.
  std::optional<Op> only;
};

/// The safe set: every pass, wherever it does not make the file larger.
std::vector<PassChoice> default_passes();

/// An option of ONE's `one-optimize`, and what it enables. A config runs the passes of its options and no others.
struct OneOption {
  std::string_view name;
  std::vector<PassChoice> passes;
};

/// The options that Hone honours, sorted by name.
std::span<const OneOption> one_options();

/// Rewrites every graph with `passes`, in which order and repeats mean nothing. Returns warnings for the user.
/// Inputs, outputs and the tensors of signatures keep their numbers and names. Errors name the module's file.
std::vector<std::string> optimize(Module& module, std::span<const PassChoice> passes);

}  // namespace hone
