// Any chain of elementwise nodes on one 8-bit tensor is a lookup table of 256 entries, however it branches inside.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/ukernels/kernel_table.h"
#include "graph/topology.h"

namespace hone::cpu {

/// The longest list of nodes, starting with `first`, that makes one 8-bit tensor from `source` and scalar constants
/// alone, and nothing else that is needed outside it. Empty if there is none. `positions` gives each node's place in
/// the execution order.
std::vector<NodeId> find_int8_function(const Graph& graph, const Uses& uses, std::span<const int> positions,
                                       TensorId source, NodeId first);

/// Runs those nodes' reference kernels on every byte, so the table is exact by construction. Gives nothing if a
/// kernel refuses a byte, as a division may: that byte need never occur.
std::optional<LookupTable> tabulate(const Graph& graph, TensorId source, std::span<const NodeId> nodes);

}  // namespace hone::cpu
