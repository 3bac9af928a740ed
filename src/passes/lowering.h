// Circle's own operators, and Erf, spelled with TFLite's.
#pragma once

#include "graph/module.h"
#include "hone/model.h"
#include "passes/builder/emitter.h"

namespace hone {

struct Destination {
  Format format = Format::kTflite;
  /// Empty for the format's own: LiteRT, or for Circle all that Hone reads. What LiteRT lacks is then only a warning,
  /// since the model may have been made for another runtime.
  std::string target;
  /// Whether nodes that the target has may change too, where an older form costs nothing.
  bool prefers_old_forms = false;
};

/// The module as a file for that destination can hold it. A .circle file keeps Erf as the custom operator that ONE
/// knows.
Module lowered_for(const Destination& destination, const Module& original,
                   std::vector<std::string>* warnings = nullptr);

/// Only its operators; the types of weights stay.
Module with_operators_of(Format format, Module module);

/// ONE's kernel of ROPE takes rank 4, and reads only the first row of its tables.
bool fits_rope_of_one(const Tensor& data, const Tensor& sines, const Tensor& cosines);

/// What has no tuned kernel. The result holds for all sizes.
void lower_for_run(Graph& graph);

/// In TFLite's operators, within 1e-6.
build::Term erf_formula(const build::Term& input);

/// (x - mean) / sqrt(variance + epsilon) * scale + shift. Without `centres` the mean counts as 0. A scale or shift that
/// is absent or would change nothing makes no node.
build::Term normalize(const build::Term& x, const build::Ints& axes, bool centres, float epsilon,
                      const build::Term& scale, const build::Term& shift);

}  // namespace hone
