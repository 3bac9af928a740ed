// TensorProto: its element types, and the three places where its elements may be.

#include <algorithm>
#include <array>
#include <cstring>

#include "base/parse_number.h"
#include "base/platform/file.h"
#include "base/text.h"
#include "import/onnx/proto.h"
#include "import/protobuf.h"

namespace hone::onnx {
namespace {

struct ElementType {
  std::string_view name;
  /// Nothing if TFLite lacks it.
  std::optional<DataType> type;
  /// Where constants can be read, by widening them to `type`.
  int packed_bits = 0;
};

using enum DataType;

/// By ONNX's codes.
constexpr std::array<ElementType, 27> kElementTypes = {{
    {"UNDEFINED"},         {"FLOAT", kFloat32},     {"UINT8", kUInt8},   {"INT8", kInt8},     {"UINT16", kUInt16},
    {"INT16", kInt16},     {"INT32", kInt32},       {"INT64", kInt64},   {"STRING"},          {"BOOL", kBool},
    {"FLOAT16", kFloat16}, {"DOUBLE", kFloat64},    {"UINT32", kUInt32}, {"UINT64", kUInt64}, {"COMPLEX64"},
    {"COMPLEX128"},        {"BFLOAT16", kBFloat16}, {"FLOAT8E4M3FN"},    {"FLOAT8E4M3FNUZ"},  {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},    {"UINT4", kUInt8, 4},    {"INT4", kInt8, 4},  {"FLOAT4E2M1"},      {"FLOAT8E8M0"},
    {"UINT2", kUInt8, 2},  {"INT2", kInt8, 2},
}};

ElementType find_type(std::int64_t code) {
  require(code >= 0 && code < std::ssize(kElementTypes),
          "element type {} is newer than Hone; export the model in float32", code);
  return kElementTypes[code];
}

/// The low bytes of each.
Bytes narrow_integers(const std::vector<std::int64_t>& values, std::size_t width) {
  std::vector<std::byte> bytes(values.size() * width);
  for (std::size_t index = 0; index < values.size(); ++index) std::memcpy(&bytes[index * width], &values[index], width);
  return Bytes(std::move(bytes));
}

Bytes widen_bits(const Bytes& packed, std::int64_t count, int bits, bool is_signed) {
  std::vector<std::int8_t> values(count);
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const int field = (packed.as<std::uint8_t>()[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
    values[index] = static_cast<std::int8_t>((field ^ sign) - sign);
  }
  return Bytes(std::move(values));
}

std::size_t parse_count(std::string_view text, std::string_view key) {
  const auto value = parse_number<std::size_t>(text);
  require(value.has_value(), "its {} {} is not a number", key, quote(text));
  return *value;
}

}  // namespace

DataType element_type(std::int64_t code) {
  const ElementType found = find_type(code);
  if (!found.type || found.packed_bits != 0)
    fail("type {} is not supported{}", found.name,
         found.name.starts_with("FLOAT") ? "; export the model in float32 or float16" : "");
  return *found.type;
}

Bytes TensorStore::external_data(const std::map<std::string_view, std::string_view>& keys) {
  require(keys.contains("location"), "its external data has no location");
  const std::string_view location = keys.at("location");
  if (!folder_) fail("its data is in the file {}, so the model must be loaded by its path", quote(location));
  if (!external_files_.contains(location)) {
    // Judged by its name, since model caches keep each file as a link to somewhere else.
    const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
    require(relative.is_relative() && !relative.empty() && *relative.begin() != ".." &&
                location.find('\0') == std::string_view::npos,
            "its external data {} lies outside the model's folder", quote(location));
    external_files_[location] = map_file(*folder_ / relative);
  }
  const Bytes& file = external_files_.at(location);
  const std::size_t offset = keys.contains("offset") ? parse_count(keys.at("offset"), "offset") : 0;
  require(offset <= file.size(), "its data starts past the end of {}", quote(location));
  const std::size_t length = keys.contains("length") ? parse_count(keys.at("length"), "length") : file.size() - offset;
  require(length <= file.size() - offset, "its data runs past the end of {}", quote(location));
  return file.slice(offset, length);
}

Tensor TensorStore::decode(std::string_view message) {
  enum {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kInt32Data = 5,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUInt64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
    kEntryKey = 1
  };
  Tensor tensor;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::map<std::string_view, std::string_view> external;
  std::int64_t code = 0;
  bool is_external = false;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kDims)) field.append_to(sizes);
    if (field.is(kDataType)) code = field.integer();
    if (field.is(kFloatData)) field.append_to(floats);
    if (field.is(kInt32Data, kInt64Data, kUInt64Data)) field.append_to(integers);
    if (field.is(kName)) tensor.name = field.bytes();
    if (field.is(kRawData)) {
      const std::span raw = std::as_bytes(std::span(field.bytes()));
      tensor.data = file_.slice(raw.data() - file_.data(), raw.size());
    }
    if (field.is(kDoubleData)) field.append_to(doubles);
    if (field.is(kExternalData)) {
      std::array<std::string_view, 2> pair;
      for_each_field(field.bytes(), [&](const Field& part) { pair[part.is(kEntryKey) ? 0 : 1] = part.bytes(); });
      external[pair[0]] = pair[1];
    }
    if (field.is(kDataLocation)) is_external = field.integer() == 1;
  });

  in_context([&] { return "tensor " + quote(tensor.name); },
             [&] {
               const ElementType stored = find_type(code);
               tensor.type = stored.packed_bits != 0 ? stored.type.value_or(kInt8) : element_type(code);
               require(std::ssize(sizes) <= kMaxRank, "it has rank {}; the limit is {}", sizes.size(), kMaxRank);
               for (const std::int64_t size : sizes) tensor.shape.push_back(to_size(size));
               const std::size_t width = element_size(tensor.type);
               if (is_external) tensor.data = external_data(external);
               if (tensor.data.present()) {
                 read_.push_back(tensor.data);
               } else if (tensor.type == kFloat32) {
                 tensor.data = Bytes(std::move(floats));
               } else {
                 tensor.data = tensor.type == kFloat64 ? Bytes(std::move(doubles)) : narrow_integers(integers, width);
               }
               const std::size_t needed =
                   stored.packed_bits != 0 ? (tensor.elements() * stored.packed_bits + 7) / 8 : tensor.byte_size();
               require(tensor.data.size() == needed, "it has {} bytes, and its shape {} needs {}", tensor.data.size(),
                       to_string(tensor.shape), needed);
               if (stored.packed_bits != 0) {
                 tensor.data = widen_bits(tensor.data, tensor.elements(), stored.packed_bits, tensor.type == kInt8);
                 tensor.annotations.set(WidenedBits{});
               } else if (tensor.type == kBool) {
                 std::vector<std::uint8_t> truths(needed);
                 std::ranges::transform(tensor.data.view(), truths.begin(),
                                        [](std::byte byte) { return byte != std::byte{0}; });
                 tensor.data = Bytes(std::move(truths));
               } else {
                 tensor.data = tensor.data.aligned(width);
               }
             });
  return tensor;
}

std::size_t TensorStore::external_bytes() const {
  std::size_t total = 0;
  for (const auto& [location, file] : external_files_) total += file.size();
  return total;
}

void TensorStore::release_pages() {
  for (const Bytes& bytes : std::exchange(read_, {})) {
    bytes.check_unchanged();
    bytes.release_pages();
  }
}

}  // namespace hone::onnx
