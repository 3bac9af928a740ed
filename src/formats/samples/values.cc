#include "formats/samples/values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/float16.h"
#include "ops/reference/activation.h"

namespace hone {
namespace {

/// Up to here a double holds every integer.
constexpr double kLargestExactInteger = 0x1p53 - 1;

/// visit_number_type(), and the types that only data files and a model's edges have.
template <class Visitor>
void visit_stored_type(DataType type, const Visitor& visitor) {
  if (type == DataType::kFloat64) return visitor(double{});
  if (type == DataType::kUInt16) return visitor(std::uint16_t{});
  if (type == DataType::kUInt32) return visitor(std::uint32_t{});
  if (type == DataType::kUInt64) return visitor(std::uint64_t{});
  visit_number_type(type == DataType::kBool ? DataType::kUInt8 : type, visitor);
}

bool is_half(DataType type) { return type == DataType::kFloat16 || type == DataType::kBFloat16; }

float from_half(std::uint16_t bits, DataType type) {
  return type == DataType::kFloat16 ? float16_to_float(bits) : bfloat16_to_float(bits);
}

std::uint16_t to_half(float value, DataType type) {
  return type == DataType::kFloat16 ? float_to_float16(value) : float_to_bfloat16(value);
}

template <class T>
bool can_hold(double value) {
  if constexpr (std::is_integral_v<T>) {
    return value == std::trunc(value) && std::abs(value) <= kLargestExactInteger &&
           value >= static_cast<double>(std::numeric_limits<T>::min()) &&
           value <= static_cast<double>(std::numeric_limits<T>::max());
  }
  return true;
}

/// The position of an element's scale and zero point.
class ChannelOf {
 public:
  explicit ChannelOf(const Tensor& tensor) : channels_(tensor.quantization.scales.size()) {
    if (channels_ > 1) run_ = element_count(tensor.shape, tensor.quantization.axis + 1, rank_of(tensor.shape));
  }
  std::size_t operator()(std::size_t element) const { return element / run_ % channels_; }

 private:
  std::size_t channels_;
  std::size_t run_ = 1;
};

}  // namespace

std::vector<double> stored_values(DataType type, std::span<const std::byte> data) {
  std::vector<double> values;
  visit_stored_type(is_half(type) ? DataType::kUInt16 : type, [&]<class T>(T element) {
    values.resize(data.size() / sizeof(T));
    for (std::size_t index = 0; index < values.size(); ++index) {
      std::memcpy(&element, &data[index * sizeof(T)], sizeof(T));
      values[index] = static_cast<double>(element);
    }
  });
  if (is_half(type)) {
    for (double& value : values) value = from_half(static_cast<std::uint16_t>(value), type);
  }
  return values;
}

std::vector<double> real_values(const Tensor& tensor, std::span<const std::byte> data) {
  std::vector<double> values = stored_values(tensor.type, data);
  if (!holds_quantized_values(tensor)) return values;
  const ChannelOf channel_of(tensor);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::size_t channel = channel_of(index);
    values[index] -= static_cast<double>(tensor.quantization.zero_points[channel]);
    values[index] *= tensor.quantization.scales[channel];
  }
  return values;
}

void store_values(std::span<const double> values, DataType type, std::span<std::byte> data) {
  if (is_half(type)) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const std::uint16_t half = to_half(static_cast<float>(values[index]), type);
      require(std::isinf(from_half(half, type)) == std::isinf(values[index]), "element {} is {}, which {} cannot hold",
              index, values[index], type_name(type));
      std::memcpy(&data[index * sizeof half], &half, sizeof half);
    }
    return;
  }
  visit_stored_type(type, [&]<class T>(T element) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      const double value = values[index];
      if (!(type == DataType::kBool ? can_hold<bool>(value) : can_hold<T>(value))) {
        fail("element {} is {}, which {} cannot hold", index, value, type_name(type));
      }
      element = static_cast<T>(value);
      std::memcpy(&data[index * sizeof(T)], &element, sizeof(T));
    }
  });
}

void store_real_values(std::span<const double> values, const Tensor& tensor, std::span<std::byte> data) {
  if (!holds_quantized_values(tensor)) return store_values(values, tensor.type, data);
  const ChannelOf channel_of(tensor);
  const IntegerRange range = integer_range(tensor.type);
  std::vector<double> steps(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    require(!std::isnan(values[index]), "element {} is NaN, which cannot be quantised", index);
    const std::size_t channel = channel_of(index);
    steps[index] = quantize_value(static_cast<float>(values[index]), tensor.quantization.scales[channel],
                                  static_cast<std::int32_t>(tensor.quantization.zero_points[channel]), range);
  }
  store_values(steps, tensor.type, data);
}

void cast_values(DataType from, std::span<const std::byte> source, DataType to, std::span<std::byte> target) {
  if (from != to) return store_values(stored_values(from, source), to, target);
  std::copy(source.begin(), source.end(), target.begin());
}

}  // namespace hone
