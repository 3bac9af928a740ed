#include "passes/targets/target.h"

#include <algorithm>

#include "ops/families/run_only.h"
#include "ops/schema/registry.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

bool names(const Support& row, Op op) { return std::ranges::count(row.operators, op) > 0; }

std::vector<const Tensor*> operands_of(const NodeView& node) {
  std::vector<const Tensor*> all;
  for (const auto* list : {&node.node().inputs, &node.node().outputs}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) all.push_back(&node.graph().tensors[id]);
    }
  }
  return all;
}

std::string against(const Support& row, const NodeView& node) {
  const Tensor* subject = subject_of(node);
  if (subject == nullptr) return {};
  if (!row.types.contains(subject->type)) return fmt::format("it has no kernel for {}", type_name(subject->type));
  if (row.results != TypeSet() && !row.results.contains(node.output().type))
    return fmt::format("it has no kernel from {} to {}", type_name(subject->type), type_name(node.output().type));
  if (row.limited_types != TypeSet() && !row.limited_types.contains(subject->type)) return {};
  const auto is_too_deep = [&](const Tensor* tensor) { return rank_of(tensor->shape) > row.max_rank; };
  if (std::ranges::any_of(operands_of(node), is_too_deep))
    return fmt::format("its kernel takes at most {} axes", row.max_rank);
  const std::string_view asked = find_variant(node) != nullptr ? broken_limit(node, row.limits) : "";
  return asked.empty() ? std::string() : fmt::format("its kernel {}", asked);
}

}  // namespace

bool Target::has(Op op, DataType type) const {
  const auto is_named = [&](const Support& row) { return names(row, op); };
  if (has_only_rows && std::ranges::none_of(rows, is_named)) return false;
  return std::ranges::all_of(rows, [&](const Support& row) { return !is_named(row) || row.types.contains(type); });
}

std::string Target::obstacle(const NodeView& node) const {
  if (run_only_operator(node.node()) != nullptr) {
    return node.input(0).type == DataType::kFloat64
               ? "only Hone has it for FLOAT64; --narrow-doubles computes in FLOAT32, if that keeps enough digits"
               : fmt::format("only Hone has it for {}", type_name(node.input(0).type));
  }
  if (node.op() == Op::CUSTOM && find_operator(node.node()) == nullptr) return {};
  if (has_only_rows && std::ranges::none_of(rows, [&](const Support& row) { return names(row, node.op()); }))
    return "it lacks the operator";
  for (const Support& row : rows) {
    if (std::string reason = names(row, node.op()) ? against(row, node) : ""; !reason.empty()) return reason;
  }
  const int version = needed_version(node);
  if (release && (!is_released(node.op(), version) || first_release(node.op(), version) > *release))
    return fmt::format("it lacks version {} of the operator, which these types and options need", version);
  const auto is_open = [](const Tensor* tensor) { return tensor->size_depends_on_data; };
  if (needs_fixed_shapes && std::ranges::any_of(operands_of(node), is_open))
    return "it takes no size that depends on data";
  return {};
}

const Tensor* subject_of(const NodeView& node) {
  using enum Op;
  if (is_one_of(node.op(), {SPLIT, SELECT, SELECT_V2, FILL, TRANSPOSE_CONV, CONV_3D_TRANSPOSE, ONE_HOT, SCATTER_ND,
                            SPARSE_TO_DENSE, EMBEDDING_LOOKUP}))
    return node.output_count() > 0 ? &node.output() : nullptr;
  return node.has_input(0) && node.output_count() > 0 ? &node.input(0) : nullptr;
}

bool is_argument(const NodeView& node, int index) {
  using enum Op;
  const Operator& declared = *find_operator(node.node());
  if (!node.has_input(index) || !(types::i16 | types::any_index).contains(node.input(index).type) ||
      node.input(index).is_quantized() || declared.has(kElementwise | kHosted | kRecurrent) ||
      is_one_of(node.op(), {CONCATENATION, PACK, ADD_N, FLOOR_DIV, FLOOR_MOD, RANGE, SELECT, SELECT_V2, BROADCAST_ARGS,
                            MATRIX_SET_DIAG, SVDF}))
    return false;
  if (declared.linear) return node.op() == TRANSPOSE_CONV && index == 0;
  switch (node.op()) {
    case SPLIT:
    case FILL:
    case EMBEDDING_LOOKUP:
      return index == 0;
    case ONE_HOT:
    case SPARSE_TO_DENSE:
      return index < 2;
    case SCATTER_ND:
      return index != 1;
    case DYNAMIC_UPDATE_SLICE:
      return index == 2;
    case PADV2:
    case DILATE:
      return index == 1;
    case REDUCE_WINDOW:
      return false;
    default:
      return index > 0;
  }
}

}  // namespace hone
