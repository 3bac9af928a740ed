// The versions of TFLite's operators: which Hone knows, and which release of TensorFlow Lite first had each.
#pragma once

#include <compare>

#include "graph/graph.h"
#include "ops/schema/node_view.h"

namespace hone {

struct Release {
  int major = 0;
  int minor = 0;
  int patch = 0;

  auto operator<=>(const Release&) const = default;
};

/// 1.5, the earliest, for an operator that TFLite lacks.
Release first_release(Op op, int version);

/// Otherwise only LiteRT has it.
bool is_released(Op op, int version);

/// What the node's types and options need; for a node that Hone does not know, what its file said.
int needed_version(const NodeView& node);

/// Whether a node of two operands broadcasts in more than four dimensions, which later versions added.
bool broadcasts_past_rank_4(const NodeView& node);

/// A later version may mean something else by the same operands and options. An unknown operator passes.
void require_known_version(const Node& node);

}  // namespace hone
