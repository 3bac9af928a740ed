// Running the nodes that call other graphs: IF, WHILE, CALL_ONCE and composites.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "ops/schema/node_view.h"
#include "runtime/session.h"

namespace hone {

/// Null for an input that is left out.
using ValueList = std::vector<Value*>;
using Action = std::function<void()>;

/// Those of a node's first and second graph; null until they are called.
using CalledPrograms = std::array<std::shared_ptr<Program>, 2>;

/// The action keeps its programs in `called`, which must outlive it.
Action call_action(const Session& session, const NodeView& node, const ValueList& in, const ValueList& out,
                   CalledPrograms& called);

}  // namespace hone
