#include "import/protobuf.h"

#include "base/check.h"

namespace hone {
namespace {

using WireType = protozero::pbf_wire_type;

template <class Range, class T>
void append(const Range& packed, std::vector<T>& values) {
  for (const T value : packed) values.push_back(value);
}

}  // namespace

protozero::pbf_reader Field::expect(WireType kind) const {
  require(reader_.wire_type() == kind, "the file is damaged: field {} of a message has the wrong type", reader_.tag());
  return reader_;
}

std::int64_t Field::integer() const { return expect(WireType::varint).get_int64(); }

float Field::real() const { return expect(WireType::fixed32).get_float(); }

std::uint32_t Field::fixed() const { return expect(WireType::fixed32).get_fixed32(); }

std::string_view Field::bytes() const {
  const protozero::data_view view = expect(WireType::length_delimited).get_view();
  return {view.data(), view.size()};
}

void Field::append_to(std::vector<std::int64_t>& values) const {
  if (reader_.wire_type() == WireType::varint) return values.push_back(integer());
  append(expect(WireType::length_delimited).get_packed_int64(), values);
}

void Field::append_to(std::vector<float>& values) const {
  if (reader_.wire_type() == WireType::fixed32) return values.push_back(real());
  append(expect(WireType::length_delimited).get_packed_float(), values);
}

void Field::append_to(std::vector<double>& values) const {
  if (reader_.wire_type() == WireType::fixed64) return values.push_back(expect(WireType::fixed64).get_double());
  append(expect(WireType::length_delimited).get_packed_double(), values);
}

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next(); reader.skip())
      visit(Field(reader));
  } catch (const protozero::exception& error) {
    fail("the file is damaged or cut short ({})", error.what());
  }
}

std::optional<std::string_view> find_field(std::string_view message, std::uint32_t number) {
  std::optional<std::string_view> found;
  for_each_field(message, [&](const Field& field) {
    if (field.is(number)) found = field.bytes();
  });
  return found;
}

}  // namespace hone
