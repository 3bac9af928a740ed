#include "ops/schema/registry.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "ops/families/run_only.h"
#include "ops/schema/infer_shapes.h"

namespace hone {

#define HONE_FAMILY(name) std::vector<Operator> name##_operators();
#include "ops/families/families.def"
#undef HONE_FAMILY

namespace {

constexpr std::array kFamilies = {
#define HONE_FAMILY(name) name##_operators,
#include "ops/families/families.def"
#undef HONE_FAMILY
};

using Registry = std::map<std::pair<Op, std::string_view>, Operator>;

const Registry& registry() {
  static const Registry operators = [] {
    Registry all;
    for (const auto family : kFamilies) {
      for (const Operator& declared : family()) all.emplace(std::pair(declared.code, declared.custom_name), declared);
    }
    return all;
  }();
  return operators;
}

bool accepts(const std::vector<TypeSet>& accepted, const Graph& graph, const std::vector<TensorId>& tensors) {
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (tensors[index] == kNoTensor) continue;
    if (accepted.empty()) return false;
    if (!accepted[std::min(index, accepted.size() - 1)].contains(graph.tensors[tensors[index]].type)) return false;
  }
  return true;
}

std::string list_types(const Graph& graph, const std::vector<TensorId>& tensors) {
  std::vector<std::string> names;
  for (const TensorId id : tensors) {
    if (id != kNoTensor) names.emplace_back(type_name(graph.tensors[id].type));
  }
  return join(names, ", ");
}

}  // namespace

std::string why_unsupported(const NodeView& node) {
  const std::string name = op_name(node.node());
  if (find_operator(node.node()) == nullptr) {
    return node.op() == Op::CUSTOM ? fmt::format("custom operator {} is not supported", quote(name))
                                   : fmt::format("operator {} is not supported", name);
  }
  return fmt::format("{} from ({}) to ({}) is not supported", name, list_types(node.graph(), node.node().inputs),
                     list_types(node.graph(), node.node().outputs));
}

const Operator* find_operator(const Node& node) {
  // Each reshape asks this of many nodes.
  static const auto builtins = [] {
    std::array<const Operator*, 256> found{};
    for (const auto& [key, declared] : registry()) {
      if (key.first != Op::CUSTOM && static_cast<std::size_t>(key.first) < found.size())
        found[static_cast<std::size_t>(key.first)] = &declared;
    }
    return found;
  }();
  const auto code = static_cast<std::size_t>(node.op);
  if (code < builtins.size() && builtins[code] != nullptr && node.custom_name.empty()) return builtins[code];
  const auto entry = registry().find({node.op, node.custom_name});
  return entry == registry().end() ? run_only_operator(node) : &entry->second;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> operators;
  for (const auto& entry : registry()) operators.push_back(&entry.second);
  return operators;
}

const Variant* find_variant(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  return declared != nullptr ? find_variant(*declared, node) : nullptr;
}

const Variant* find_variant(const Operator& declared, const NodeView& node) {
  for (const Variant& variant : declared.variants) {
    if (accepts(variant.inputs, node.graph(), node.node().inputs) &&
        accepts(variant.outputs, node.graph(), node.node().outputs)) {
      return &variant;
    }
  }
  return nullptr;
}

LinearLayout linear_layout(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  if (declared == nullptr || !declared->linear) fail("{} has no weights and bias", op_name(node.op()));
  return *declared->linear;
}

void require_supported(const Graph& graph, std::span<const NodeId> nodes) {
  std::map<std::string, std::vector<NodeId>> missing;
  for (const NodeId id : nodes) {
    const NodeView node(graph, id);
    if (find_variant(node) == nullptr) missing[why_unsupported(node)].push_back(id);
  }
  std::vector<std::string> lines;
  lines.reserve(missing.size());
  for (const auto& [reason, ids] : missing) {
    lines.push_back(fmt::format("{}{}: {}", describe_node(graph, ids[0]),
                                ids.size() > 1 ? fmt::format(" and {} more", ids.size() - 1) : "", reason));
  }
  if (!lines.empty()) fail("{}", join(lines, "\n  "));
}

Kernel prepare_reference(const NodeView& node) {
  return node.blame([&] {
    const Variant* variant = find_variant(node);
    if (variant == nullptr) fail("{}", why_unsupported(node));
    return variant->reference(node);
  });
}

std::vector<Bytes> evaluate(const NodeView& node) {
  std::vector<const void*> inputs;
  for (const TensorId id : node.node().inputs)
    inputs.push_back(id == kNoTensor ? nullptr : node.graph().tensors[id].data.data());
  const Kernel kernel = prepare_reference(node);
  std::vector<Bytes> results;
  std::vector<void*> outputs;
  for (int index = 0; index < node.output_count(); ++index) {
    std::vector<std::byte> buffer(node.output(index).byte_size());
    outputs.push_back(buffer.data());
    results.emplace_back(std::move(buffer));
  }
  node.blame([&] { kernel({inputs, outputs}); });
  return results;
}

std::int64_t multiply_adds(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  // No shape rule may have seen the operands of such a node yet.
  if (declared == nullptr || node.node().annotations.find<PreparedWhenRun>() != nullptr) return 0;
  return declared->multiply_adds != nullptr ? declared->multiply_adds(node) : 0;
}

}  // namespace hone
