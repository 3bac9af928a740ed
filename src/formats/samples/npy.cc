#include "formats/samples/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

#include "base/arithmetic.h"
#include "base/parse_number.h"
#include "base/platform/pages.h"
#include "base/text.h"
#include "graph/data_type.h"
#include "graph/shape.h"

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLengthOffset = 8;
constexpr std::size_t kDataAlignment = 64;

struct TypeCode {
  std::string_view code;
  DataType type;
};

constexpr std::array<TypeCode, 12> kTypeCodes = {{
    {"b1", DataType::kBool},
    {"i1", DataType::kInt8},
    {"i2", DataType::kInt16},
    {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},
    {"u1", DataType::kUInt8},
    {"u2", DataType::kUInt16},
    {"u4", DataType::kUInt32},
    {"u8", DataType::kUInt64},
    {"f2", DataType::kFloat16},
    {"f4", DataType::kFloat32},
    {"f8", DataType::kFloat64},
}};

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The header is a Python dictionary. Returns it from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t start = header.find(key);
  require(start != std::string_view::npos, "the .npy header has no '{}'", key);
  return skip(skip(skip(header.substr(start + key.size()), "'\""), " "), ": ");
}

/// Such as "<f4".
std::string_view parse_descr(std::string_view value) {
  require(value.starts_with('\'') || value.starts_with('"'), "it holds records, not numbers");
  return value.substr(1, value.find(value[0], 1) - 1);
}

DataType parse_type(std::string_view descr) {
  for (const TypeCode& known : kTypeCodes) {
    if (skip(descr, "<>|=") == known.code) return known.type;
  }
  fail("its element type {} is not supported; booleans, integers and floats are", quote(descr));
}

Shape parse_shape(std::string_view value) {
  require(value.starts_with('('), "the .npy header has a damaged shape");
  Shape shape;
  // Python 2 wrote an L after each size.
  for (value = skip(value, "( "); !value.starts_with(')'); value = skip(value, "L, ")) {
    shape.push_back(take_number<std::int32_t>(value).value_or(-1));
    require(shape.back() >= 0, "the .npy header has a damaged shape");
  }
  return shape;
}

}  // namespace

bool NpyArray::has_magic(const Bytes& file) { return file.text().starts_with(kMagic); }

NpyArray::NpyArray(const Bytes& file)
    : NpyArray(file.size(), [file](std::size_t offset, std::size_t size) {
        // The system maps whole runs of pages, so more than the last part may be in memory.
        const std::size_t behind = std::min(offset, size + kHugePageBytes);
        file.slice(offset - behind, behind).release_pages();
        return file.slice(offset, size);
      }) {}

NpyArray::NpyArray(std::size_t file_size, Reader reader) : reader_(std::move(reader)) {
  constexpr std::size_t kMostHeaderBytes = 1 << 20;
  const Bytes head = reader_(0, std::min(file_size, kLengthOffset + sizeof(std::uint32_t)));
  require(has_magic(head), "not a .npy file; save the array with numpy.save()");
  require(head.size() == kLengthOffset + sizeof(std::uint32_t), "the .npy file is truncated");
  const int version = head.as<std::uint8_t>()[kMagic.size()];
  require(version >= 1 && version <= 3, ".npy version {} is not supported; 1 to 3 are", version);
  const std::size_t length_size = version == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, head.data() + kLengthOffset, length_size);
  const std::size_t start = kLengthOffset + length_size;
  require(length <= file_size - start, "the .npy file is truncated");
  require(length <= kMostHeaderBytes, "the .npy header is damaged");

  const Bytes header_bytes = reader_(start, length);
  const std::string_view header = header_bytes.text();
  const std::string_view descr = parse_descr(value_of(header, "descr"));
  type_ = parse_type(descr);
  swapped_ = descr.starts_with('>');
  fortran_order_ = value_of(header, "fortran_order").starts_with("True");
  shape_ = parse_shape(value_of(header, "shape"));
  data_offset_ = start + length;
  const std::size_t data_size = file_size - data_offset_;

  // In a double, which cannot wrap round.
  auto needed = static_cast<double>(element_size(type_));
  for (const std::int32_t size : shape_) needed *= size;
  require(needed <= static_cast<double>(data_size),
          "the .npy file is truncated: {} {} needs {:.0f} bytes of data, and it has {}", type_name(type_),
          to_string(shape_), needed, data_size);
  if (fortran_order_) fortran_data_ = reader_(data_offset_, data_size);
}

std::size_t NpyArray::fortran_position(std::size_t element) const {
  std::size_t position = 0;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    position = position * shape_[axis] + element % shape_[axis];
    element /= shape_[axis];
  }
  return position;
}

std::vector<std::byte> NpyArray::read(std::size_t first, std::size_t count) const {
  const std::size_t width = element_size(type_);
  const Bytes data = fortran_order_ ? fortran_data_ : reader_(data_offset_ + first * width, count * width);
  std::vector<std::byte> elements(data.data(), data.data() + count * width);
  for (std::size_t index = 0; (fortran_order_ || swapped_) && index < count; ++index) {
    const std::size_t position = fortran_order_ ? fortran_position(first + index) : index;
    std::byte* element = &elements[index * width];
    std::memcpy(element, data.data() + position * width, width);
    if (swapped_) std::reverse(element, element + width);
  }
  data.check_unchanged();
  return elements;
}

std::vector<std::byte> encode_npy(DataType type, const Shape& shape, std::span<const std::byte> data) {
  const auto* known = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  require(known != kTypeCodes.end(), "a .npy file cannot hold {}", type_name(type));
  std::string sizes;
  for (const std::int32_t size : shape) sizes += fmt::format("{},", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                   element_size(type) == 1 ? '|' : '<', known->code, sizes);
  const std::size_t start = kLengthOffset + 2;
  header.resize(round_up(start + header.size() + 1, kDataAlignment) - start, ' ');
  header.back() = '\n';

  std::string head(kMagic);
  head += {1, 0, static_cast<char>(header.size() & 0xFFU), static_cast<char>(header.size() >> 8U)};
  head += header;
  std::vector<std::byte> file(head.size() + data.size());
  std::memcpy(file.data(), head.data(), head.size());
  std::copy(data.begin(), data.end(), file.data() + head.size());
  return file;
}

}  // namespace hone
