#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "graph/graph.h"

namespace hone {

/// A tensor that lives outside the arenas: an input or output, state, or what one stage of a program hands the next.
class Value {
 public:
  Value() = default;
  /// Zeroed, or holding the constant. Unless its size depends on data, it keeps its shape and address.
  explicit Value(const Tensor& tensor);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// Writable unless it holds a constant.
  std::span<std::byte> bytes() const { return bytes_; }
  /// A view that is present even if it is empty. It does not keep the caller's memory alive.
  Bytes as_constant() const { return {owner_, bytes_}; }

  /// The contents are lost if the size grows.
  void reshape(const Shape& shape);
  void assign(const Value& other);
  /// Moves to the caller's memory, of the same size.
  void bind(std::byte* memory) { bytes_ = {memory, bytes_.size()}; }

  /// For a RESOURCE, the variable that it names.
  Value* variable = nullptr;

 private:
  DataType type_ = DataType::kFloat32;
  Shape shape_;
  bool is_fixed_ = false;
  std::span<std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  std::size_t capacity_ = 0;
};

}  // namespace hone
