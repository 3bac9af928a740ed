#include "import/language/gguf_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"
#include "base/text.h"

namespace hone::language {
namespace {

constexpr std::uint32_t kTextType = 8;
constexpr std::uint32_t kListType = 9;

class GgufCursor {
 public:
  explicit GgufCursor(std::string_view file, std::size_t offset = 0) : file_(file), offset_(offset) {}

  std::size_t offset() const { return offset_; }

  std::string_view take(std::uint64_t size) {
    require(size <= file_.size() - offset_, "the file is truncated: it ends in its header, after {} bytes",
            file_.size());
    return file_.substr(std::exchange(offset_, offset_ + size), size);
  }
  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }
  std::string_view text() { return take(read<std::uint64_t>()); }

  double number(std::uint32_t type) {
    switch (type) {
      case 0:
      case 7:
        return read<std::uint8_t>();
      case 1:
        return read<std::int8_t>();
      case 2:
        return read<std::uint16_t>();
      case 3:
        return read<std::int16_t>();
      case 4:
        return read<std::uint32_t>();
      case 5:
        return read<std::int32_t>();
      case 6:
        return read<float>();
      case 10:
        return static_cast<double>(read<std::uint64_t>());
      case 11:
        return static_cast<double>(read<std::int64_t>());
      case 12:
        return read<double>();
      default:
        fail("its type {} is not supported", type);
    }
  }

 private:
  std::string_view file_;
  std::size_t offset_;
};

DataType tensor_type(std::uint32_t number) {
  if (number == 0) return DataType::kFloat32;
  if (number == 1) return DataType::kFloat16;
  if (number == 30) return DataType::kBFloat16;
  if (const std::optional<DataType> blocks = ggml_type(number)) return *blocks;
  constexpr std::uint32_t kFirstNamed = 15;
  constexpr std::array kNames = {"Q8_K",       "IQ2_XXS",    "IQ2_XS",     "IQ3_XXS",  "IQ1_S",    "IQ4_NL", "IQ3_S",
                                 "IQ2_S",      "IQ4_XS",     "I8",         "I16",      "I32",      "I64",    "F64",
                                 "IQ1_M",      "",           "Q4_0_4_4",   "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",  "TQ2_0",
                                 "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4"};
  fail("its type {} is not supported; F32, F16, BF16, Q8_0, Q4_0 to Q5_1, and Q2_K to Q6_K are",
       number - kFirstNamed < kNames.size() ? kNames.at(number - kFirstNamed) : std::to_string(number));
}

/// Gives the offset of its data.
std::uint64_t read_tensor_info(GgufCursor& cursor, Tensor& tensor) {
  const auto rank = cursor.read<std::uint32_t>();
  require(rank >= 1 && rank <= 4, "it has rank {}", rank);
  for (std::uint32_t axis = 0; axis < rank; ++axis)
    tensor.shape.insert(tensor.shape.begin(), to_size(cursor.read<std::int64_t>()));
  tensor.type = tensor_type(cursor.read<std::uint32_t>());
  require(tensor.shape.back() % block_elements(tensor.type) == 0, "its rows of {} do not divide into blocks of {}",
          tensor.shape.back(), type_name(tensor.type));
  return cursor.read<std::uint64_t>();
}

}  // namespace

GgufFile::GgufFile(Bytes file) : file_(std::move(file)) {
  GgufCursor cursor(file_.text());
  cursor.take(4);
  const auto version = cursor.read<std::uint32_t>();
  require(version == 2 || version == 3, "GGUF version {} is not supported; 2 and 3 are, in little-endian order",
          version);
  const auto tensor_count = cursor.read<std::uint64_t>();
  for (auto left = cursor.read<std::uint64_t>(); left > 0; --left) {
    const std::string_view key = cursor.text();
    in_context([&] { return "key " + quote(key.substr(0, 200)); },
               [&] {
                 Entry entry{cursor.read<std::uint32_t>(), false, 1, 0};
                 if (entry.type == kListType)
                   entry = {cursor.read<std::uint32_t>(), true, cursor.read<std::uint64_t>(), 0};
                 entry.offset = cursor.offset();
                 for (std::uint64_t index = 0; index < entry.count; ++index)
                   entry.type == kTextType ? static_cast<void>(cursor.text())
                                           : static_cast<void>(cursor.number(entry.type));
                 require(entries_.emplace(key, entry).second, "it is there twice");
               });
  }
  const auto in_tensor = [](const Tensor& tensor, const auto& body) {
    in_context([&] { return "tensor " + quote(tensor.name.substr(0, 200)); }, body);
  };
  std::vector<std::pair<Tensor, std::uint64_t>> listed;
  while (listed.size() < tensor_count) {
    Tensor tensor{.name = std::string(cursor.text())};
    std::uint64_t offset = 0;
    in_tensor(tensor, [&] { offset = read_tensor_info(cursor, tensor); });
    listed.emplace_back(std::move(tensor), offset);
  }
  const double alignment = number("general.alignment").value_or(32);
  require(alignment >= 1 && alignment <= 1 << 20, "key 'general.alignment': {} is out of range", alignment);
  const auto start = round_up<std::uint64_t>(cursor.offset(), static_cast<std::uint64_t>(alignment));
  for (auto& entry : listed) {
    in_tensor(entry.first, [&] {
      Tensor& tensor = entry.first;
      tensor.data = tensor_data(file_, start + std::min<std::uint64_t>(entry.second, file_.size()), tensor);
      require(tensors.emplace(tensor.name, tensor).second, "it is there twice");
    });
  }
}

const GgufFile::Entry* GgufFile::find(std::string_view key, bool is_text, bool is_list) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  require(entry.is_list == is_list && (entry.count == 0 || (entry.type == kTextType) == is_text),
          "key {}: it must be {} {}{}", quote(key), is_list ? "a list of" : "one", is_text ? "string" : "number",
          is_list ? "s" : "");
  return &entry;
}

std::optional<double> GgufFile::number(std::string_view key) const {
  const Entry* entry = find(key, false, false);
  return entry != nullptr ? std::optional(GgufCursor(file_.text(), entry->offset).number(entry->type)) : std::nullopt;
}

std::optional<std::string_view> GgufFile::text(std::string_view key) const {
  const Entry* entry = find(key, true, false);
  return entry != nullptr ? std::optional(GgufCursor(file_.text(), entry->offset).text()) : std::nullopt;
}

std::vector<double> GgufFile::numbers(std::string_view key) const {
  const Entry* entry = find(key, false, true);
  if (entry == nullptr) return {};
  GgufCursor cursor(file_.text(), entry->offset);
  std::vector<double> values(entry->count);
  for (double& value : values) value = cursor.number(entry->type);
  return values;
}

std::vector<std::string_view> GgufFile::texts(std::string_view key) const {
  const Entry* entry = find(key, true, true);
  if (entry == nullptr) return {};
  GgufCursor cursor(file_.text(), entry->offset);
  std::vector<std::string_view> values(entry->count);
  for (std::string_view& value : values) value = cursor.text();
  return values;
}

}  // namespace hone::language
