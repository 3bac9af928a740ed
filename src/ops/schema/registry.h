// Finding what is declared about a node.
#pragma once

#include <span>
#include <vector>

#include "ops/schema/operator.h"

namespace hone {

/// Null for an operator that Hone does not know.
const Operator* find_operator(const Node& node);

/// Whether the node's operator is known and has any of the traits.
inline bool has_trait(const Node& node, Traits any) {
  const Operator* declared = find_operator(node);
  return declared != nullptr && declared->has(any);
}
inline bool has_trait(const NodeView& node, Traits any) { return has_trait(node.node(), any); }

/// Whether the runtime itself runs it: a call, an access to a resource, or an application's own operator.
inline bool is_hosted(const Node& node) { return find_operator(node) == nullptr || has_trait(node, kHosted); }

/// In the order of their codes.
std::vector<const Operator*> all_operators();

/// Null if the operator is unknown or does not take the node's types.
const Variant* find_variant(const NodeView& node);
const Variant* find_variant(const Operator& declared, const NodeView& node);

/// For a node that has no variant.
std::string why_unsupported(const NodeView& node);

/// Fails unless the node is a convolution or a fully connected layer.
LinearLayout linear_layout(const NodeView& node);

/// Fails unless every one of `nodes` has a kernel. The message names each operator or combination that is missing.
void require_supported(const Graph& graph, std::span<const NodeId> nodes);

/// The reference kernel of a supported node whose shapes have been inferred. Errors name the node.
Kernel prepare_reference(const NodeView& node);

/// Runs the reference kernel once on inputs that are constants, and returns the outputs.
std::vector<Bytes> evaluate(const NodeView& node);

/// 0 for operators that are no sums of products.
std::int64_t multiply_adds(const NodeView& node);

}  // namespace hone
