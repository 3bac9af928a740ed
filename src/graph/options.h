// A node's options, as values under typed keys. Operators that have the same option share its key, so code that
// asks for the fused activation or a stride need not know which operator it has.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace hone {

/// The alternatives are the widths that files store. An enumeration is held as its int8_t.
using OptionValue = std::variant<bool, std::int8_t, std::int32_t, std::int64_t, float, std::vector<std::int32_t>,
                                 std::vector<float>, std::string>;

template <class T>
struct OptionKey {
  using Stored = std::conditional_t<std::is_enum_v<T>, std::int8_t, T>;

  std::string_view name;
  /// The value where a file or a node leaves the option out.
  std::conditional_t<std::is_scalar_v<T>, T, std::monostate> absent{};
  /// The names of an enumeration's values, which are then the only valid ones.
  std::span<const std::string_view> choices{};

  T absent_value() const {
    if constexpr (std::is_scalar_v<T>) {
      return absent;
    } else {
      return {};
    }
  }
};

class Options {
 public:
  template <class T>
  T get(const OptionKey<T>& key) const {
    const OptionValue* value = find(key.name);
    return value ? static_cast<T>(std::get<typename OptionKey<T>::Stored>(*value)) : key.absent_value();
  }

  template <class T>
  Options& set(const OptionKey<T>& key, std::type_identity_t<T> value) {
    set(key.name, static_cast<typename OptionKey<T>::Stored>(std::move(value)));
    return *this;
  }

  const OptionValue* find(std::string_view name) const {
    const auto entry = values_.find(name);
    return entry == values_.end() ? nullptr : &entry->second;
  }

  /// `name` is a key's, which lives as long as the program.
  void set(std::string_view name, OptionValue value) { values_[name] = std::move(value); }

  const std::map<std::string_view, OptionValue>& all() const { return values_; }

 private:
  std::map<std::string_view, OptionValue> values_;
};

}  // namespace hone
