#include "ops/movement.h"

#include <algorithm>
#include <cstring>

namespace hone {
namespace {

template <std::int64_t kBytes>
void copy_elements(const StridedWalk<2>& walk, const std::byte* from, std::byte* to) {
  walk.for_each([&](const auto& at) { std::memcpy(to + at[1] * kBytes, from + at[0] * kBytes, kBytes); });
}

}  // namespace

BlockCopy::BlockCopy(DataType type, const Shape& block, const Placement& from, const Placement& to)
    : element_bytes_(static_cast<std::int64_t>(element_size(type))),
      source_offset_(from.offset),
      target_offset_(to.offset),
      walk_(block, {from.strides, to.strides}) {}

void BlockCopy::operator()(const void* source, void* target) const {
  const std::byte* from = static_cast<const std::byte*>(source) + source_offset_ * element_bytes_;
  std::byte* to = static_cast<std::byte*>(target) + target_offset_ * element_bytes_;
  const auto& row = walk_.row();
  if (row.steps[0] == 1 && row.steps[1] == 1) {
    walk_.for_each_row([&](const auto& at) {
      std::memcpy(to + at[1] * element_bytes_, from + at[0] * element_bytes_,
                  static_cast<std::size_t>(row.size * element_bytes_));
    });
    return;
  }
  switch (element_bytes_) {
    case 1:
      return copy_elements<1>(walk_, from, to);
    case 2:
      return copy_elements<2>(walk_, from, to);
    case 4:
      return copy_elements<4>(walk_, from, to);
    default:
      return copy_elements<8>(walk_, from, to);
  }
}

Kernel gather_block(const NodeView& node, const Shape& block, const Placement& from) {
  return [copy = BlockCopy(node.output().type, block, from, {dense_strides(block)})](const Operands& io) {
    copy(io.inputs[0], io.outputs[0]);
  };
}

Kernel copy_input(const NodeView& node) {
  return [size = node.output().byte_size()](const Operands& io) {
    std::copy_n(io.in<std::byte>(0), size, io.out<std::byte>());
  };
}

}  // namespace hone
