#include "runtime/value.h"

#include <algorithm>

#include "base/platform/pages.h"

namespace hone {

Value::Value(const Tensor& tensor) : type_(tensor.type) {
  if (tensor.is_constant() && !tensor.is_variable) {
    shape_ = tensor.shape;
    bytes_ = {const_cast<std::byte*>(tensor.data.data()), tensor.data.size()};
    owner_ = std::make_shared<Bytes>(tensor.data);
  } else {
    reshape(tensor.shape);
  }
  is_fixed_ = !tensor.size_depends_on_data;
}

void Value::reshape(const Shape& shape) {
  if (owner_ && shape == shape_) return;
  if (is_fixed_) fail("a result has shape {}, but the model states {}", to_string(shape), to_string(shape_));
  const std::size_t size = Tensor{.type = type_, .shape = shape}.byte_size();
  if (!owner_ || size > capacity_) {
    // Doubling keeps a loop that appends to a tensor from allocating in every turn.
    const std::size_t capacity = std::max(size, 2 * capacity_);
    const std::shared_ptr<std::byte> memory = allocate_pages(capacity);
    bytes_ = {memory.get(), size};
    owner_ = memory;
    capacity_ = capacity;
  }
  bytes_ = {bytes_.data(), size};
  shape_ = shape;
}

void Value::assign(const Value& other) {
  variable = other.variable;
  if (other.type_ == DataType::kResource) return;
  if (!is_fixed_ && type_ != other.type_) *this = Value(Tensor{.type = other.type_, .size_depends_on_data = true});
  reshape(other.shape_);
  std::copy(other.bytes_.begin(), other.bytes_.end(), bytes_.begin());
}

}  // namespace hone
