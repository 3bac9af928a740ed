// Arithmetic on FLOAT64, UINT64 and INT64 for which TFLite has only narrower forms. Its nodes exist only in memory.
#pragma once

#include <optional>

#include "ops/schema/node_view.h"

namespace hone {

/// What does the job of a node whose operator has no variant for its types; nothing if there is no such form.
std::optional<Node> wide_node(const NodeView& node);

/// The operator that a wide node stands for; nothing for any other node.
std::optional<Op> widened_operator(const Node& node);

}  // namespace hone
