#include "ops/schema/flex_map.h"

// No text is parsed as a number here, and the support for locales is not header-only.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "base/check.h"

namespace hone {

FlexMap::FlexMap(std::span<const std::byte> bytes)
    : bytes_(reinterpret_cast<const std::uint8_t*>(bytes.data()),
             reinterpret_cast<const std::uint8_t*>(bytes.data()) + bytes.size()) {
  std::vector<std::uint8_t> visited;
  require(!bytes_.empty() && flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) &&
              flexbuffers::GetRoot(bytes_).IsMap(),
          "its options are damaged: they are no FlexBuffers map");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes_).AsMap();
  require(map.Keys().size() == map.size(), "its options are damaged: keys and values differ in number");
}

double FlexMap::number(const char* key, std::optional<double> absent) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  if (value.IsNull() && absent) return *absent;
  require(value.IsNumeric() || value.IsBool(), "its option {} is missing or no number", key);
  return value.AsDouble();
}

std::vector<std::int32_t> FlexMap::integers(const char* key) const {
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

std::string FlexMap::text(const char* key) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  require(value.IsString(), "its option {} is missing or no text", key);
  return value.AsString().str();
}

std::span<const std::uint8_t> FlexMap::blob_bytes(const char* key) const {
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes_).AsMap()[key];
  require(value.IsBlob(), "its option {} is missing or no blob", key);
  return {value.AsBlob().data(), value.AsBlob().size()};
}

Bytes FlexWriter::finish() const {
  flexbuffers::Builder builder;
  const std::size_t start = builder.StartMap();
  for (const auto& [key, entry] : entries_) {
    builder.Key(key);
    if (const auto* text = std::get_if<std::string>(&entry)) builder.String(*text);
    if (const auto* bytes = std::get_if<Bytes>(&entry))
      builder.Blob(bytes->size() > 0 ? static_cast<const void*>(bytes->data()) : "", bytes->size());
    if (const auto* number = std::get_if<double>(&entry))
      std::abs(*number) < 0x1p53 && std::trunc(*number) == *number ? builder.Int(static_cast<std::int64_t>(*number))
                                                                   : builder.Double(*number);
  }
  builder.EndMap(start);
  builder.Finish();
  return Bytes(builder.GetBuffer());
}

}  // namespace hone
