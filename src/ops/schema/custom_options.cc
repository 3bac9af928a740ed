#include "ops/schema/custom_options.h"

// No text is parsed as a number here, and the support for locales is not header-only.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include "base/check.h"

namespace hone {

CustomOptions::CustomOptions(const Node& node)
    : bytes_(node.custom_options.as<std::uint8_t>().begin(), node.custom_options.as<std::uint8_t>().end()) {
  std::vector<std::uint8_t> visited;
  require(!bytes_.empty() && flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) &&
              flexbuffers::GetRoot(bytes_).IsMap(),
          "its options are damaged: they are no FlexBuffers map");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes_).AsMap();
  require(map.Keys().size() == map.size(), "its options are damaged: keys and values differ in number");
}

double CustomOptions::number(const char* key, std::optional<double> absent) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  if (value.IsNull() && absent) return *absent;
  require(value.IsNumeric() || value.IsBool(), "its option {} is missing or no number", key);
  return value.AsDouble();
}

std::vector<std::int32_t> CustomOptions::integers(const char* key) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  std::vector<std::int32_t> values;
  const auto copy = [&](const auto& list) {
    for (std::size_t index = 0; index < list.size(); ++index) values.push_back(list[index].AsInt32());
  };
  require(value.IsTypedVector() || value.IsUntypedVector(), "its option {} is missing or no list", key);
  if (value.IsTypedVector()) copy(value.AsTypedVector());
  if (value.IsUntypedVector()) copy(value.AsVector());
  return values;
}

std::string CustomOptions::text(const char* key) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  require(value.IsString(), "its option {} is missing or no text", key);
  return value.AsString().str();
}

}  // namespace hone
