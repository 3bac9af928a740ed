// The container: typed values under keys, and tensors. Errors name the key or the tensor.
#pragma once

#include <optional>

#include "import/language/named_tensors.h"

namespace hone::language {

inline bool is_gguf(const Bytes& file) { return file.text().starts_with("GGUF"); }

class GgufFile {
 public:
  explicit GgufFile(Bytes file);

  /// Each fails if the key has another type.
  std::optional<double> number(std::string_view key) const;
  std::optional<std::string_view> text(std::string_view key) const;
  /// Empty if the key is missing.
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string_view> texts(std::string_view key) const;

  /// They lie in the file.
  NamedTensors tensors;

 private:
  struct Entry {
    std::uint32_t type;
    bool is_list;
    std::uint64_t count;
    /// Of its first value.
    std::size_t offset;
  };

  const Entry* find(std::string_view key, bool is_text, bool is_list) const;

  Bytes file_;
  std::map<std::string_view, Entry> entries_;
};

}  // namespace hone::language
