// Values as C spells them.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ops/reference/activation.h"
#include "ops/reference/fixed_point.h"

namespace hone::codegen {

/// An expression or an initialiser, with the bytes that it takes in flash.
struct CValue {
  // NOLINTBEGIN(google-explicit-constructor): a layer's fields are written as a plain list.
  template <std::integral T>
  CValue(T value) : text(spell(static_cast<std::int64_t>(value))) {}
  CValue(float value);
  CValue(double value);
  CValue(Multiplier multiplier);
  /// A Range of base.h.
  CValue(const OutputRange& range);
  CValue(Bounds<float> bounds);
  CValue(const std::vector<CValue>& members);
  CValue(std::initializer_list<CValue> members) : CValue(std::vector(members)) {}
  // NOLINTEND(google-explicit-constructor)

  static CValue pointer(std::string text);
  static CValue null() { return pointer("0"); }

  std::string text;
  std::size_t bytes = 4;

 private:
  static std::string spell(std::int64_t value);
};

/// Fails on a type that C lacks.
std::string_view c_type(DataType type);

/// A user's text, such that it can neither end a comment nor upset a compiler.
std::string comment_text(std::string_view text);

/// The arrays of a generated file. Equal ones are stored once.
class Constants {
 public:
  /// Each returns the array's address.
  CValue add(DataType type, const Bytes& data);
  template <class T>
  CValue add(std::vector<T> values) {
    return add(data_type_of<T>(), Bytes(std::move(values)));
  }
  CValue add(std::string_view type, const std::vector<CValue>& values);

  const std::string& definitions() const { return definitions_; }
  std::size_t bytes() const { return bytes_; }

 private:
  CValue define(std::string_view type, std::string body, std::size_t bytes);

  std::map<std::pair<std::string, std::string>, std::size_t> numbers_;
  std::string definitions_;
  std::size_t bytes_ = 0;
};

/// `item(index)` for each index below `count`, with commas, in indented lines.
std::string wrapped_list(std::size_t count, const std::function<std::string(std::size_t)>& item);

}  // namespace hone::codegen
