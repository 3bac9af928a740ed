#pragma once

#include <vector>

#include "graph/module.h"

namespace hone {

/// Checks every needed node against its operator's declaration, and sets the shape, signature and
/// size_depends_on_data of what it writes. The outputs of unknown operators keep the shapes that they have.
///
/// Returns, by tensor, the values that are known before a run: constants, and the results of shape arithmetic.
/// The latter hold only for the present input shapes.
std::vector<Bytes> infer_shapes(Graph& graph);

/// The same for every graph.
void infer_shapes(Module& module);

}  // namespace hone
