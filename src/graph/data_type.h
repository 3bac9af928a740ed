#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "base/check.h"
#include "hone/types.h"

namespace hone {

/// Of those that TFLite files have.
inline constexpr int kDataTypeCount = static_cast<int>(DataType::kBFloat16) + 1;

inline bool is_ggml(DataType type) { return static_cast<int>(type) >= kDataTypeCount; }
/// By its number in GGUF files; nothing unless it is a type of blocks that Hone has.
std::optional<DataType> ggml_type(std::uint32_t number);
/// The elements of one of GGML's blocks; 1 for any other type.
int block_elements(DataType type);
std::int64_t stored_bytes(DataType type, std::int64_t elements);

/// As the file formats spell it: "FLOAT32".
std::string_view type_name(DataType type);

/// 0 for strings, resources, variants and GGML's blocks, whose elements have no size of their own.
int bit_width(DataType type);

inline std::size_t element_size(DataType type) { return static_cast<std::size_t>(bit_width(type)) / 8; }

inline bool is_float(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16 || type == DataType::kFloat64 ||
         type == DataType::kBFloat16;
}

inline bool is_8_bit(DataType type) { return type == DataType::kInt8 || type == DataType::kUInt8; }

struct IntegerRange {
  std::int32_t lowest;
  std::int32_t highest;
};

/// For the integer types up to INT32.
IntegerRange integer_range(DataType type);

template <class T>
constexpr DataType data_type_of() {
  if constexpr (std::is_same_v<T, float>) return DataType::kFloat32;
  if constexpr (std::is_same_v<T, std::int8_t>) return DataType::kInt8;
  if constexpr (std::is_same_v<T, std::uint8_t>) return DataType::kUInt8;
  if constexpr (std::is_same_v<T, std::int16_t>) return DataType::kInt16;
  if constexpr (std::is_same_v<T, std::int32_t>) return DataType::kInt32;
  if constexpr (std::is_same_v<T, std::int64_t>) return DataType::kInt64;
  if constexpr (std::is_same_v<T, std::uint16_t>) return DataType::kUInt16;
  if constexpr (std::is_same_v<T, std::uint32_t>) return DataType::kUInt32;
  if constexpr (std::is_same_v<T, std::uint64_t>) return DataType::kUInt64;
  if constexpr (std::is_same_v<T, double>) return DataType::kFloat64;
  if constexpr (std::is_same_v<T, bool>) return DataType::kBool;
}

/// Calls `visitor(T{})` for the one of the listed C++ types that `type` stands for.
template <class T, class... Rest, class Visitor>
decltype(auto) visit_type(DataType type, const Visitor& visitor) {
  if (type == data_type_of<T>()) return visitor(T{});
  if constexpr (sizeof...(Rest) > 0) {
    return visit_type<Rest...>(type, visitor);
  } else {
    fail("type {} is not supported here", type_name(type));
  }
}

template <class Visitor>
decltype(auto) visit_number_type(DataType type, const Visitor& visitor) {
  return visit_type<float, std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t>(type, visitor);
}

}  // namespace hone
