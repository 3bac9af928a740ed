#include "graph/data_type.h"

#include <algorithm>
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

struct BlockFacts {
  DataType type;
  std::string_view name;
  int elements;
  int bytes;
};

using enum DataType;
constexpr std::array<BlockFacts, 11> kBlockTypes = {{
    {kQ4_0, "Q4_0", 32, 18},
    {kQ4_1, "Q4_1", 32, 20},
    {kQ5_0, "Q5_0", 32, 22},
    {kQ5_1, "Q5_1", 32, 24},
    {kQ8_0, "Q8_0", 32, 34},
    {kQ8_1, "Q8_1", 32, 36},
    {kQ2_K, "Q2_K", 256, 84},
    {kQ3_K, "Q3_K", 256, 110},
    {kQ4_K, "Q4_K", 256, 144},
    {kQ5_K, "Q5_K", 256, 176},
    {kQ6_K, "Q6_K", 256, 210},
}};

const BlockFacts& block_facts(DataType type) {
  return kBlockTypes.at(std::ranges::find(kBlockTypes, type, &BlockFacts::type) - kBlockTypes.begin());
}

}  // namespace

std::optional<DataType> ggml_type(std::uint32_t number) {
  constexpr std::uint64_t kFirstNumber = 32;
  for (const BlockFacts& facts : kBlockTypes) {
    if (static_cast<std::uint64_t>(facts.type) == kFirstNumber + number) return facts.type;
  }
  return std::nullopt;
}

int block_elements(DataType type) { return is_ggml(type) ? block_facts(type).elements : 1; }

std::int64_t stored_bytes(DataType type, std::int64_t elements) {
  if (is_ggml(type)) return elements / block_facts(type).elements * block_facts(type).bytes;
  return (elements * bit_width(type) + 7) / 8;
}

std::string_view type_name(DataType type) {
  return is_ggml(type) ? block_facts(type).name : kTypes.at(static_cast<std::size_t>(type)).name;
}

int bit_width(DataType type) { return is_ggml(type) ? 0 : kTypes.at(static_cast<std::size_t>(type)).bits; }

IntegerRange integer_range(DataType type) {
  return visit_type<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>(type, []<class T>(T) {
    return IntegerRange{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  });
}

}  // namespace hone
