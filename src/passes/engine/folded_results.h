#pragma once

#include <vector>

#include "graph/topology.h"

namespace hone {

/// The results of a node whose inputs are constants. The transpose of large weights in a file waits until it is read:
/// exporters store most weights that way round, and a run reads them only to pack them.
std::vector<Bytes> folded_results(const NodeView& node);

}  // namespace hone
