// Running the nodes that call other graphs: IF, WHILE, CALL_ONCE and composites.
#pragma once

#include <functional>
#include <vector>

#include "ops/node_view.h"
#include "runtime/session.h"

namespace hone {

/// Null for an input that is left out.
using ValueList = std::vector<Value*>;
using Action = std::function<void()>;

Action call_action(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out);

}  // namespace hone
