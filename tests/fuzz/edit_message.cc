#include "edit_message.h"

#include <bit>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "edit_graph.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);  // NOLINT

namespace hone::fuzz {
namespace {

using Kind = protozero::pbf_wire_type;

struct Entry {
  std::uint32_t number = 0;
  Kind kind = Kind::varint;
  std::uint64_t value = 0;
  std::string bytes;
};

/// None if it is no message.
std::vector<Entry> parse(std::string_view message) try {
  std::vector<Entry> fields;
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    Entry& field = fields.emplace_back(Entry{reader.tag(), reader.wire_type()});
    if (field.kind == Kind::varint) field.value = reader.get_uint64();
    if (field.kind == Kind::fixed32) field.value = reader.get_fixed32();
    if (field.kind == Kind::fixed64) field.value = reader.get_fixed64();
    if (field.kind == Kind::length_delimited) field.bytes = reader.get_string();
  }
  return fields;
} catch (const protozero::exception&) {
  return {};
}

std::string encode(const std::vector<Entry>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Entry& field : fields) {
    if (field.kind == Kind::varint) writer.add_uint64(field.number, field.value);
    if (field.kind == Kind::fixed32) writer.add_fixed32(field.number, static_cast<std::uint32_t>(field.value));
    if (field.kind == Kind::fixed64) writer.add_fixed64(field.number, field.value);
    if (field.kind == Kind::length_delimited) writer.add_string(field.number, field.bytes);
  }
  return message;
}

/// Messages hold most of what matters, and names the least.
std::size_t choose(const std::vector<Entry>& fields, Dice& dice) {
  std::vector<std::size_t> lots;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const Entry& field = fields[index];
    const std::size_t count =
        field.kind == Kind::length_delimited ? 1 + std::min<std::size_t>(field.bytes.size() / 4, 40) : 4;
    lots.insert(lots.end(), count, index);
  }
  return dice.pick(lots);
}

/// Text, raw elements, or packed integers.
void edit_leaf(std::string& bytes, Dice& dice) {
  using enum DataType;
  if (bytes.empty() || dice.one_in(4)) {
    bytes = edit_bytes(bytes);
  } else if (bytes.size() % 4 == 0 && !dice.one_in(4)) {
    edit_element(dice.one_of({kInt32, kInt64, kFloat32}), std::as_writable_bytes(std::span(bytes)), dice);
  } else {
    std::string varint;
    protozero::add_varint_to_buffer(&varint, static_cast<std::uint64_t>(dice.integer(1)));
    bytes.replace(dice.below(bytes.size()), dice.one_in(6) ? 0 : 1, varint);
  }
}

void edit_value(Entry& field, Dice& dice) {
  if (field.kind == Kind::fixed32) {
    field.value =
        std::bit_cast<std::uint32_t>(dice.real(std::bit_cast<float>(static_cast<std::uint32_t>(field.value))));
  } else if (field.kind != Kind::length_delimited) {
    field.value = static_cast<std::uint64_t>(dice.integer(static_cast<std::int64_t>(field.value)));
  } else if (parse(field.bytes).empty() || dice.one_in(16)) {
    edit_leaf(field.bytes, dice);
  } else {
    field.bytes = edit_message(field.bytes, {}, dice);
  }
}

}  // namespace

std::string edit_bytes(std::string_view bytes) {
  std::string result(bytes);
  result.resize(bytes.size() + 16);
  result.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(result.data()), bytes.size(), result.size()));
  return result;
}

std::string edit_message(std::string_view message, std::string_view donor, Dice& dice) {
  std::vector<Entry> fields = parse(message);
  if (fields.empty()) return donor.empty() ? edit_bytes(message) : std::string(donor);
  const auto field = fields.begin() + static_cast<std::ptrdiff_t>(choose(fields, dice));
  std::vector<Entry> gifts = parse(donor);
  if (!gifts.empty() && dice.one_in(8)) {
    fields.insert(field, dice.pick(gifts));
    return encode(fields);
  }
  std::erase_if(gifts, [&](const Entry& gift) { return gift.number != field->number || gift.kind != field->kind; });
  if (!gifts.empty()) {
    const Entry& gift = dice.pick(gifts);
    field->value = gift.value;
    field->bytes = dice.one_in(5) ? gift.bytes : edit_message(field->bytes, gift.bytes, dice);
  } else if (dice.one_in(20)) {
    fields.erase(field);
  } else if (dice.one_in(20)) {
    fields.insert(field, Entry(*field));
  } else {
    edit_value(*field, dice);
  }
  return encode(fields);
}

}  // namespace hone::fuzz
