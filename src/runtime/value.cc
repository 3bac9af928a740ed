#include "runtime/value.h"

#include <algorithm>
#include <cstring>

#include "base/platform/pages.h"

namespace hone {

Value::Value(const Tensor& constant)
    : type_(constant.type),
      shape_(constant.shape),
      is_fixed_(true),
      bytes_(const_cast<std::byte*>(constant.data.data()), constant.data.size()) {
  owner_ = {std::make_shared<Bytes>(constant.data), bytes_.data()};
}

void Value::allocate(std::size_t size) {
  // Doubling keeps a tensor that grows from allocating each time. Pages that are never touched cost nothing.
  const std::size_t capacity = size > capacity_ ? std::max(size, 2 * capacity_) : capacity_;
  const std::shared_ptr<std::byte> memory = allocate_pages(capacity);
  bytes_ = {memory.get(), bytes_.size()};
  owner_ = memory;
  capacity_ = capacity;
}

void Value::reshape(const Shape& shape, bool is_fixed) {
  is_fixed_ = is_fixed;
  if (owner_ && shape == shape_) return;
  const std::size_t size = addressable((element_count(shape) * bit_width(type_) + 7) / 8);
  if (!owner_ || size > capacity_ || bytes_.data() != owner_.get()) allocate(size);
  bytes_ = {bytes_.data(), size};
  shape_ = shape;
  room_ = 0;
}

void Value::assign(const Value& other) {
  variable = other.variable;
  if (other.type_ == DataType::kResource || &other == this) return;
  if (is_fixed_ && shape_ != other.shape_)
    fail("a result has shape {}, but the model states {}", to_string(other.shape_), to_string(shape_));
  if (type_ != other.type_) *this = Value(other.type_);
  reshape(other.shape_, is_fixed_);
  room_ = 0;
  std::ranges::copy(other.bytes(), bytes_.begin());
}

void Value::detach() {
  if (bytes_.data() == owner_.get() && owner_.use_count() == 1) return;
  allocate(bytes_.size());
  room_ = 0;
}

std::size_t Value::run_bytes(std::int32_t size) const {
  return size * element_count(shape_, axis_ + 1, rank_of(shape_)) * element_size(type_);
}

std::span<std::byte> Value::bytes() const {
  if (room_ == 0) return bytes_;
  const std::size_t length = run_bytes(shape_[axis_]);
  const std::size_t stride = run_bytes(std::exchange(room_, 0));
  for (std::int64_t run = 1; run < runs(); ++run)
    std::memmove(address() + run * length, address() + run * stride, length);
  return bytes_;
}

void Value::make_room(int axis, std::int32_t room) {
  if (axis == axis_ && room == room_) return;
  const Bytes dense = as_constant();
  axis_ = axis;
  const std::size_t length = run_bytes(shape_[axis]);
  const std::size_t stride = run_bytes(room);
  if (runs() * stride > capacity_) allocate(runs() * stride);
  for (std::int64_t run = runs() - 1; run >= 0; --run) {
    if (address() + run * stride != dense.data() + run * length)
      std::memmove(address() + run * stride, dense.data() + run * length, length);
  }
  room_ = room;
}

void Value::grow_to(const Shape& shape) {
  shape_ = shape;
  bytes_ = {address(), static_cast<std::size_t>(runs() * run_bytes(shape[axis_]))};
}

}  // namespace hone
