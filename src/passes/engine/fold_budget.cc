#include "passes/engine/fold_budget.h"

#include "ops/schema/registry.h"

namespace hone {

void FoldBudget::earn(const Tensor& constant) {
  // Enough to widen weights from four bits, and then to scale and transpose them.
  constexpr std::uint64_t kBytesPerByte = 32;
  // Enough to merge low-rank updates into weights.
  constexpr std::uint64_t kMultiplyAddsPerByte = 256;
  bytes_ += kBytesPerByte * constant.data.size();
  multiply_adds_ += kMultiplyAddsPerByte * constant.data.size();
}

bool FoldBudget::spend(const NodeView& node) {
  // Sizes, axes and scalars must always fold.
  constexpr std::uint64_t kFreeBytes = 256;
  std::uint64_t bytes = 0;
  for (int index = 0; index < node.output_count(); ++index) bytes += node.output(index).byte_size();
  if (bytes <= kFreeBytes) bytes = 0;
  const auto products = static_cast<std::uint64_t>(multiply_adds(node));
  if (bytes > bytes_ || products > multiply_adds_) return false;
  bytes_ -= bytes;
  multiply_adds_ -= products;
  return true;
}

}  // namespace hone
