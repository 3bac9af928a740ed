#include "graph/data_type.h"

#include <array>
#include <limits>

namespace hone {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

constexpr std::array<TypeFacts, kDataTypeCount> kTypes = {{
    {"FLOAT32", 32}, {"FLOAT16", 16},     {"INT32", 32},  {"UINT8", 8},      {"INT64", 64},
    {"STRING", 0},   {"BOOL", 8},         {"INT16", 16},  {"COMPLEX64", 64}, {"INT8", 8},
    {"FLOAT64", 64}, {"COMPLEX128", 128}, {"UINT64", 64}, {"RESOURCE", 0},   {"VARIANT", 0},
    {"UINT32", 32},  {"UINT16", 16},      {"INT4", 4},    {"BFLOAT16", 16},
}};

}  // namespace

std::string_view type_name(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).name; }

int bit_width(DataType type) { return kTypes.at(static_cast<std::size_t>(type)).bits; }

IntegerRange integer_range(DataType type) {
  return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>(type, []<class T>(T) {
    return IntegerRange{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  });
}

}  // namespace hone
