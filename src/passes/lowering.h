// Circle's own operators, and Erf, spelled with TFLite's.
#pragma once

#include "graph/module.h"
#include "hone/model.h"
#include "passes/builder/emitter.h"

namespace hone {

/// The module as a file of that format can hold it. A .circle file keeps Erf as the custom operator that ONE knows.
Module lowered_for(Format format, const Module& original);

/// Only its operators; the types of weights stay.
Module with_operators_of(Format format, Module module);

/// ONE's kernel of ROPE takes rank 4, and reads only the first row of its tables.
bool fits_rope_of_one(const Tensor& data, const Tensor& sines, const Tensor& cosines);

/// What has no tuned kernel. The result holds for all sizes.
void lower_for_run(Graph& graph);

/// (x - mean) / sqrt(variance + epsilon) * scale + shift. Without `centres` the mean counts as 0. A scale or shift that
/// is absent or would change nothing makes no node.
build::Term normalize(const build::Term& x, const build::Ints& axes, bool centres, float epsilon,
                      const build::Term& scale, const build::Term& shift);

}  // namespace hone
