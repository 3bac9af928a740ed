// Reading protobuf messages field by field. A field of the wrong kind, or a damaged one, is an Error.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace hone {

/// One field of a message. Each call checks how it is stored; none needs to be made.
class Field {
 public:
  explicit Field(const protozero::pbf_reader& reader) : reader_(reader) {}

  /// Whether it has one of the field numbers.
  bool is(auto... numbers) const { return ((reader_.tag() == static_cast<std::uint32_t>(numbers)) || ...); }

  /// Any varint: an integer, an enumeration or a bool.
  std::int64_t integer() const;
  float real() const;
  std::uint32_t fixed() const;
  /// A string, or a message. It points into the outer one.
  std::string_view bytes() const;

  /// One value of a repeated field, or a packed run of them.
  void append_to(std::vector<std::int64_t>& values) const;
  void append_to(std::vector<float>& values) const;
  void append_to(std::vector<double>& values) const;

 private:
  protozero::pbf_reader expect(protozero::pbf_wire_type kind) const;

  protozero::pbf_reader reader_;
};

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit);

/// The last field of that number, which must be a string or a message.
std::optional<std::string_view> find_field(std::string_view message, std::uint32_t number);

}  // namespace hone
