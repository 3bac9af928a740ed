// Circle's SHUFFLED16x1FLOAT32 weights of a FULLY_CONNECTED are stored column by column in blocks of 16 rows. Only
// files hold them so: a graph keeps the option and the usual order, so that no other phase has to know.
#pragma once

#include "graph/graph.h"
#include "hone/model.h"

namespace hone::flat {

void unshuffle_weights(Graph& graph);

/// Clears the option where the format or the weights do not allow it.
void shuffle_weights(Graph& graph, Format format);

}  // namespace hone::flat
