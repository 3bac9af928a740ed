// The passes that run on the Rewriter. Each is defined in the file of its name, is offered the last node of its
// pattern, and returns whether it rewrote it.
#pragma once

#include "passes/rewriter.h"
#include "passes/scope.h"

namespace hone {

bool remove_identity(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool merge_reshapes(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool merge_transposes(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool fold_scale(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool fold_shift(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool fuse_activation(Rewriter& rewriter, const NodeView& node, const Scope& scope);
bool fold_padding(Rewriter& rewriter, const NodeView& node, const Scope& scope);

/// Whether equal bytes mean equal numbers in a node's input 0 and its output.
inline bool keeps_encoding(const NodeView& node) {
  return node.input(0).type == node.output().type && node.input(0).quantization == node.output().quantization;
}

}  // namespace hone
