// Other ways to say what a node says. None knows a target: fit.cc takes the first whose nodes the target runs, or can
// be given in turn.
#pragma once

#include <span>

#include "passes/rules/match.h"

namespace hone {

/// A node, and terms for its inputs in another graph.
struct Site {
  NodeView node;
  Emitter& out;
  Terms inputs;

  const Term& operator[](int index) const { return inputs[index]; }
  Op op() const { return node.op(); }
  /// The node once more on other inputs, with results that have these forms, or else its own.
  Terms again(const Terms& others, std::optional<Options> options = {}, std::vector<build::Result> results = {}) const;
  /// Those of its outputs.
  std::vector<build::Result> forms() const;
  /// In the shape of the node's output, which must have at most one open size.
  Term shaped(const Term& x, int output = 0) const;
};

enum class Cost {
  /// The node stays one, and gets no slower.
  kNone,
  kNodes,
  kFloatWeights,
};

struct Spelling {
  /// Gives no terms, or fails, for a node that it is not for.
  Terms (*spell)(const Site&);
  Cost cost = Cost::kNodes;
};

/// The cheapest first.
std::span<const Spelling> all_spellings();

// In type_spellings.cc.
Terms as_constants(const Site& site);
Terms with_int32_constants(const Site& site);
Terms with_int32_arguments(const Site& site);
Terms with_int32_results(const Site& site);
Terms as_same_bits(const Site& site);
Terms as_int32(const Site& site);
Terms as_int64(const Site& site);
Terms as_whole_floats(const Site& site);
Terms as_other_bytes(const Site& site);
Terms through_other_bytes(const Site& site);
Terms through_a_third_type(const Site& site);
Terms with_same_scales(const Site& site);
Terms as_integer_clamp(const Site& site);
Terms in_floats(const Site& site);
Terms with_float_weights(const Site& site);

// In layer_spellings.cc.
Terms with_one_scale(const Site& site);
Terms with_bias(const Site& site);
Terms with_plain_weights(const Site& site);
Terms without_activation(const Site& site);
Terms on_a_matrix(const Site& site);
Terms without_left_adjoint(const Site& site);
Terms as_convolution(const Site& site);
Terms by_groups(const Site& site);
Terms with_spread_taps(const Site& site);
Terms as_row_gather(const Site& site);

// In shape_spellings.cc.
Terms as_squeeze(const Site& site);
Terms as_reshape(const Site& site);
Terms with_fewer_axes(const Site& site);
Terms axis_by_axis(const Site& site);
Terms as_gathers(const Site& site);
Terms as_flat_gather(const Site& site);

// In formula_spellings.cc.
Terms as_formula(const Site& site);

}  // namespace hone
