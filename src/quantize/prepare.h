// What is done to a float model before it is calibrated.
#pragma once

#include "graph/module.h"
#include "hone/compiler.h"

namespace hone {

/// Whether any activation is to be an integer.
bool has_integer_activations(const QuantizeOptions& options);

/// A pool must keep the steps of its input, which are far too wide for the average of a whole image. A MEAN need not.
void turn_global_pools_into_means(Graph& graph);

/// Makes each GATHER from a table an EMBEDDING_LOOKUP, which takes a scale for each row and widens only those it reads.
void respell_lookups(Graph& graph);

/// Widens its weights, notes its ranges from training and its exact values, respells nodes that have an integer form
/// under another name, and sets NodePrecision from the options' layers. Fails if the model computes in integers
/// already.
void prepare_float_model(Module& module, const QuantizeOptions& options);

}  // namespace hone
