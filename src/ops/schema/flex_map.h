// FlexBuffers maps: the options of custom operators and composites, and Hone's own metadata.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"

namespace hone {

class FlexMap {
 public:
  /// Fails if the bytes are none.
  explicit FlexMap(std::span<const std::byte> bytes);

  /// A number or a truth value. Fails if the key has another type, or is missing and has no `absent` value.
  double number(const char* key, std::optional<double> absent = std::nullopt) const;
  /// These fail if the key is missing or has another type.
  std::vector<std::int32_t> integers(const char* key) const;
  std::string text(const char* key) const;
  template <class T>
  std::vector<T> blob(const char* key) const {
    const std::span<const std::uint8_t> bytes = blob_bytes(key);
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  std::span<const std::uint8_t> blob_bytes(const char* key) const;

  /// A copy is aligned, which the verifier needs.
  std::vector<std::uint8_t> bytes_;
};

class FlexWriter {
 public:
  /// A whole one is stored as an integer.
  FlexWriter& number(const std::string& key, double value) { return set(key, value); }
  FlexWriter& text(const std::string& key, std::string value) { return set(key, std::move(value)); }
  template <class T>
  FlexWriter& blob(const std::string& key, const std::vector<T>& values) {
    return set(key, Bytes(values));
  }

  Bytes finish() const;

 private:
  using Entry = std::variant<double, std::string, Bytes>;

  FlexWriter& set(const std::string& key, Entry entry) {
    entries_[key] = std::move(entry);
    return *this;
  }

  std::map<std::string, Entry> entries_;
};

}  // namespace hone
