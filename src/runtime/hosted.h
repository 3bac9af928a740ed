// The nodes that the runtime itself runs: calls of other graphs, resource variables, and an application's operators.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/schema/shape_rule.h"
#include "runtime/execution_context.h"

namespace hone {

/// Null for an input that is left out.
using ValueList = std::vector<Value*>;

struct HostedAction {
  /// For profiles.
  const char* kernel = nullptr;
  std::function<void()> run;
};

/// Of a VAR_HANDLE.
std::pair<std::string, std::string> variable_name(const Node& handle);
Value& variable_named_by(const Node& handle, Memory& memory);

/// The shape rule of the application's operators, and that of all hosted nodes. `stated` is the node as compiled.
std::optional<Shapes> custom_shapes(const Session& session, const ShapeContext& node);
std::optional<Shapes> hosted_shapes(ExecutionContext& context, const ShapeContext& node, const NodeView& stated);

/// It holds for all shapes. The node's graph must outlive it.
HostedAction hosted_action(ExecutionContext& context, const NodeView& node, const ValueList& in, const ValueList& out);

}  // namespace hone
