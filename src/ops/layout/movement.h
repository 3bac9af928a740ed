// Operators that move elements without reading them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/layout/block_copy.h"
#include "ops/layout/strided_walk.h"
#include "ops/schema/operator.h"

namespace hone {

inline constexpr TypeSet kMovable = types::f32 | types::f16 | types::bf16 | types::f64 | types::i8 | types::u8 |
                                    types::i16 | types::u16 | types::i32 | types::u32 | types::i64 | types::u64 |
                                    types::boolean | types::c64;

/// Like for_each_type(), for all of kMovable. The types that are not listed have `base_version`.
std::vector<Variant> for_movable_types(std::initializer_list<TypeVersion> versions, const std::vector<TypeSet>& inputs,
                                       PrepareKernel reference, int base_version = 1);

/// Calls `visitor(T{})` with the unsigned integer that is as wide as an element of `type`.
template <class Visitor>
decltype(auto) visit_width(DataType type, const Visitor& visitor) {
  if (element_size(type) == 1) return visitor(std::uint8_t{});
  if (element_size(type) == 2) return visitor(std::uint16_t{});
  return element_size(type) == 4 ? visitor(std::uint32_t{}) : visitor(std::uint64_t{});
}

/// A kernel that fills the output, densely, from a placement in input 0.
Kernel gather_block(const NodeView& node, const Shape& block, const Placement& from);

/// Fills `target` with the runs of `source` that `indices` name, each of `run_bytes`. Returns the end of what it wrote.
std::byte* copy_runs(const std::byte* source, std::span<const std::int32_t> indices, std::size_t run_bytes,
                     std::byte* target);

/// A kernel whose output has, at each index of an axis, what input 0 has at `source_index(axis, index)`.
Kernel gather_by_axis(const NodeView& node, const std::function<std::int64_t(int, std::int64_t)>& source_index);

/// Fills a whole tensor with one element.
class Fill {
 public:
  explicit Fill(const Tensor& tensor);
  /// With a null `element` it writes real zeros, which for a quantised tensor are its zero point.
  void operator()(const void* element, void* target) const;

 private:
  DataType type_;
  std::int64_t count_;
  std::int64_t zero_;
};

/// Copies input 0 to the output, unless they are one buffer.
Kernel copy_input(const NodeView& node);

}  // namespace hone
