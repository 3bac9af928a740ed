// The optimiser: rewrites that keep a model's answers. Nodes that no output needs go whichever passes are chosen.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/module.h"

namespace hone {

enum class Pass {
#define HONE_PASS(name, kind, function, phase, use) name,
#include "passes/passes.def"
#undef HONE_PASS
  /// Records which nodes of the original each node stands for, for ONE's profiling tables.
  kTraceSources,
};

struct PassChoice {
  Pass pass;
  /// Limits the pass to one operator: the one that it folds or removes, or the layer that it folds into.
  /// A pass that is asked for so may make the file larger.
  std::optional<Op> only;
  /// For kChangeOutputs: names of tensors, between commas.
  std::string argument;
};

/// The safe set: the passes that keep the answers and make a model smaller or faster.
std::vector<PassChoice> default_passes();

/// False for a pass that is meant to change the answers, or the inputs and outputs. Those run before all others.
bool keeps_answers(Pass pass);

/// An option of ONE's `one-optimize`, and what it enables. A config runs the passes of its options and no others.
struct OneOption {
  std::string_view name;
  std::vector<PassChoice> passes;
  bool is_in_o1 = false;
};

/// All that are switches.
std::span<const OneOption> one_options();

/// Rewrites every graph with `passes`, in which order and repeats mean nothing. Returns warnings for the user.
/// Unless a pass says otherwise, inputs, outputs and the tensors of signatures keep their numbers and names. Errors
/// name the module's file.
std::vector<std::string> optimize(Module& module, std::span<const PassChoice> passes);

}  // namespace hone
