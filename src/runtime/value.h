#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "graph/graph.h"

namespace hone {

/// A tensor that lives outside the arena: an input or output, state, or what one segment of a program hands the next.
class Value {
 public:
  /// With no memory yet.
  explicit Value(DataType type) : type_(type) {}
  explicit Value(const Tensor& constant);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// Whether it keeps its shape and address through a run.
  bool is_fixed() const { return is_fixed_; }
  /// Dense, and writable unless it holds a constant.
  std::span<std::byte> bytes() const;
  /// Keeps those bytes alive, unless they are the caller's. Present even if it is empty.
  Bytes as_constant() const { return {owner_, bytes()}; }
  /// Of its first element, without making it dense.
  std::byte* address() const { return bytes_.data(); }

  /// It allocates only to grow, and then the contents are lost. New memory is zero.
  void reshape(const Shape& shape, bool is_fixed = false);
  void assign(const Value& other);
  /// Moves to the caller's memory, of the same size.
  void bind(std::byte* memory) { bytes_ = {memory, bytes_.size()}; }
  /// Leaves the caller's memory, and any that as_constant() still holds. The contents are lost then.
  void detach();

  /// Lays the elements out as if `axis` had the size `room`, until bytes() is called.
  void make_room(int axis, std::int32_t room);
  /// After a kernel has written into that room.
  void grow_to(const Shape& shape);

  /// For a RESOURCE, the variable that it names.
  Value* variable = nullptr;

 private:
  void allocate(std::size_t size);
  /// The bytes from `axis_` on if that had such a size, and how many such runs there are.
  std::size_t run_bytes(std::int32_t size) const;
  std::int64_t runs() const { return element_count(shape_, 0, axis_); }

  DataType type_;
  Shape shape_;
  bool is_fixed_ = false;
  std::span<std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  std::size_t capacity_ = 0;
  int axis_ = 0;
  /// 0 while it is dense.
  mutable std::int32_t room_ = 0;
};

}  // namespace hone
