#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/module.h"
#include "ops/schema/shape_rule.h"

namespace hone {

/// On a node whose shape rule needs values that only a run gives.
struct PreparedWhenRun {};

/// The shape rule of hosted and unknown operators. Where it gives nothing, their outputs stay as they are.
using HostedRule = std::function<std::optional<Shapes>(const ShapeContext&)>;

/// Checks every needed node against its operator's declaration, and sets the shape, signature and
/// size_depends_on_data of what it writes.
void infer_shapes(Graph& graph, const HostedRule& hosted = {});

/// The same for every graph, once the calls between them are checked.
void infer_shapes(Module& module);

}  // namespace hone
