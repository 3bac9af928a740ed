#include "ops/layout/movement.h"

#include <algorithm>
#include <cstring>

namespace hone {
namespace {

/// `run_bytes` is a number or a constant, with which the copy is one move.
template <class Size>
std::byte* copy_each(const std::byte* source, std::span<const std::int32_t> indices, Size run_bytes,
                     std::byte* target) {
  for (const std::int32_t index : indices) {
    copy_run(source + static_cast<std::size_t>(index) * run_bytes, target, run_bytes);
    target += run_bytes;
  }
  return target;
}

}  // namespace

std::vector<Variant> for_movable_types(std::initializer_list<TypeVersion> versions, const std::vector<TypeSet>& inputs,
                                       PrepareKernel reference, int base_version) {
  std::vector<Variant> variants = for_each_type({{kMovable, base_version}}, inputs, {types::same}, reference);
  for (Variant& variant : variants) {
    for (const TypeVersion& entry : versions) {
      if ((entry.types | variant.outputs[0]) == entry.types) variant.version = entry.version;
    }
  }
  return variants;
}

Kernel gather_block(const NodeView& node, const Shape& block, const Placement& from) {
  return [copy = BlockCopy(node.output().type, block, from, {dense_strides(block)})](const Operands& io) {
    copy(io.inputs[0], io.outputs[0]);
  };
}

std::byte* copy_runs(const std::byte* source, std::span<const std::int32_t> indices, std::size_t run_bytes,
                     std::byte* target) {
  if (run_bytes == 0) return target;
  if (run_bytes == 1) return copy_each(source, indices, std::integral_constant<std::size_t, 1>(), target);
  if (run_bytes == 4) return copy_each(source, indices, std::integral_constant<std::size_t, 4>(), target);
  return copy_each(source, indices, run_bytes, target);
}

Kernel gather_by_axis(const NodeView& node, const std::function<std::int64_t(int, std::int64_t)>& source_index) {
  const Shape& input = node.input(0).shape;
  const Shape& output = node.output().shape;
  if (node.output().elements() == 0) return copy_input(node);
  // The axes after the last one that changes are copied as one run.
  std::vector<std::vector<std::int32_t>> tables(output.size());
  int last = -1;
  for (int axis = 0; axis < rank_of(output); ++axis) {
    tables[axis].resize(output[axis]);
    for (std::int32_t index = 0; index < output[axis]; ++index) {
      tables[axis][index] = static_cast<std::int32_t>(source_index(axis, index));
      if (tables[axis][index] != index || output[axis] != input[axis]) last = axis;
    }
  }
  if (last < 0) return copy_input(node);
  tables.resize(last + 1);
  return [tables, last, strides = dense_strides(input), rows = element_count(output, 0, last),
          bytes = element_size(node.output().type)](const Operands& io) {
    auto* target = io.out<std::byte>();
    for (std::int64_t row = 0; row < rows; ++row) {
      std::int64_t offset = 0;
      std::int64_t rest = row;
      for (int axis = last - 1; axis >= 0; rest /= std::ssize(tables[axis--])) {
        offset += tables[axis][rest % std::ssize(tables[axis])] * strides[axis];
      }
      target = copy_runs(io.in<std::byte>(0) + offset * bytes, tables[last], strides[last] * bytes, target);
    }
  };
}

Fill::Fill(const Tensor& tensor)
    : type_(tensor.type),
      count_(tensor.elements()),
      zero_((is_8_bit(type_) || type_ == DataType::kInt16) && tensor.is_quantized() ? tensor.zero_point() : 0) {}

void Fill::operator()(const void* element, void* target) const {
  visit_width(type_, [&]<class T>(T) {
    auto value = static_cast<T>(zero_);
    if (element != nullptr) std::memcpy(&value, element, sizeof(T));
    std::fill_n(static_cast<T*>(target), count_, value);
  });
}

Kernel copy_input(const NodeView& node) {
  return [size = node.output().byte_size()](const Operands& io) {
    if (io.inputs[0] != io.outputs[0]) std::copy_n(io.in<std::byte>(0), size, io.out<std::byte>());
  };
}

}  // namespace hone
