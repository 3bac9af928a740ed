// Finds activations and norms however they are spelled: the float arithmetic that derives from one tensor is multiplied
// out, and compared with known results. The optimiser and the cpu backend each decide what to make of a find.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/topology.h"
#include "passes/engine/fold_constants.h"
#include "passes/engine/sizes.h"

namespace hone {

/// Some neighbouring axes of the source.
struct AxisRun {
  Extent size;
  /// Of the axes after them.
  Extent after;

  bool operator==(const AxisRun&) const = default;
};

struct Formula {
  enum class Kind {
    /// These three are multiplied by scales[0].
    kGelu,
    kTanhGelu,
    kHardSwish,
    /// `scales` are the slopes.
    kPrelu,
    /// (x - mean) / sqrt(variance + epsilon) * scales + shifts, along `line`.
    kNorm,
  };

  Kind kind = Kind::kNorm;
  /// One value, or one for each position of `channels`.
  std::vector<float> scales;
  std::vector<float> shifts;
  std::optional<AxisRun> channels;
  AxisRun line;
  /// Otherwise the mean counts as 0, which makes it an RMS norm.
  bool centres = false;
  float epsilon = 0;
  /// Applied to the result.
  Activation activation = Activation::kNone;
  TensorId source = kNoTensor;
  /// The node that gives the result, which may be in another shape than the source.
  NodeId last = kNoNode;
  /// How many nodes serve nothing else, `last` among them.
  int nodes = 0;
  /// All that lead from the source to `last`, which comes first.
  std::vector<NodeId> members;

  /// Whether it is a layer norm or an RMS norm.
  bool scales_lines() const { return line.after == Extent() && channels.value_or(line) == line; }
};

/// By source, then in the execution order of their last nodes. For a run a find holds only for the present shapes, and
/// only norms and GELU are sure to be found.
std::vector<Formula> find_formulas(const Graph& graph, std::span<const NodeId> order, const Uses& uses,
                                   FoldFor purpose);

}  // namespace hone
