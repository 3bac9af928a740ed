#include "codegen/c_text.h"

#include <cmath>
#include <limits>

#include "base/arithmetic.h"

namespace hone::codegen {
namespace {

template <class Real>
std::string spell_real(Real value, std::string_view suffix) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  const std::string digits = fmt::format("{}", value);
  return fmt::format("{}{}{}", digits, digits.find_first_of(".e") == std::string::npos ? ".0" : "", suffix);
}

}  // namespace

std::string CValue::spell(std::int64_t value) {
  return value == std::numeric_limits<std::int64_t>::min() ? "INT64_MIN" : std::to_string(value);
}

CValue::CValue(float value) : text(spell_real(value, "f")) {}
CValue::CValue(double value) : text(spell_real(value, "")), bytes(8) {}
CValue::CValue(Multiplier multiplier) : CValue({multiplier.mantissa, multiplier.exponent}) {}
CValue::CValue(Bounds<float> bounds) : CValue({bounds.low, bounds.high}) {}

CValue::CValue(const OutputRange& range)
    : CValue({range.zero_point, saturate(std::int64_t{range.bounds.low} - range.zero_point),
              saturate(std::int64_t{range.bounds.high} - range.zero_point)}) {}

CValue::CValue(const std::vector<CValue>& members) : text("{"), bytes(0) {
  for (const CValue& member : members) {
    text += (bytes > 0 ? ", " : "") + member.text;
    bytes += member.bytes;
  }
  text += "}";
}

CValue CValue::pointer(std::string text) {
  CValue value(0);
  value.text = std::move(text);
  return value;
}

std::string_view c_type(DataType type) {
  static const std::map<DataType, std::string_view> names = {
      {DataType::kFloat32, "float"},   {DataType::kFloat64, "double"}, {DataType::kInt8, "int8_t"},
      {DataType::kUInt8, "uint8_t"},   {DataType::kBool, "uint8_t"},   {DataType::kInt16, "int16_t"},
      {DataType::kUInt16, "uint16_t"}, {DataType::kInt32, "int32_t"},  {DataType::kUInt32, "uint32_t"},
      {DataType::kInt64, "int64_t"}};
  require(names.contains(type), "C has no type {}", type_name(type));
  return names.at(type);
}

std::string comment_text(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  std::string result(text.substr(0, kLongest));
  for (char& letter : result) {
    if (letter < ' ' || letter > '~' || letter == '*' || letter == '?' || letter == '\\') letter = '_';
  }
  return "'" + result + (text.size() > kLongest ? "...'" : "'");
}

std::string wrapped_list(std::size_t count, const std::function<std::string(std::size_t)>& item) {
  constexpr std::size_t kWidth = 116;
  std::string text;
  std::size_t column = kWidth;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string next = " " + item(index) + ",";
    if (column + next.size() > kWidth) {
      text += "\n ";
      column = 0;
    }
    text += next;
    column += next.size();
  }
  return text + "\n";
}

CValue Constants::add(DataType type, const Bytes& data) {
  const std::string_view name = c_type(type);
  return visit_type<float, double, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                    std::int64_t>(type == DataType::kBool ? DataType::kUInt8 : type, [&]<class T>(T) {
    const std::span<const T> values = data.as<T>();
    return define(name, wrapped_list(values.size(), [&](std::size_t at) { return CValue(values[at]).text; }),
                  data.size());
  });
}

CValue Constants::add(std::string_view type, const std::vector<CValue>& values) {
  return define(type, wrapped_list(values.size(), [&](std::size_t at) { return values[at].text; }),
                CValue(values).bytes);
}

CValue Constants::define(std::string_view type, std::string body, std::size_t bytes) {
  const auto [entry, is_new] = numbers_.try_emplace({std::string(type), std::move(body)}, numbers_.size());
  if (is_new) {
    definitions_ +=
        fmt::format("static ALIGNED const {} data_{}[] = {{{}}};\n", type, entry->second, entry->first.second);
    bytes_ += round_up<std::size_t>(bytes, 16);
  }
  return CValue::pointer(fmt::format("data_{}", entry->second));
}

}  // namespace hone::codegen
