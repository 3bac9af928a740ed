#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace hone {

/// Nothing unless the whole text is a number that fits T.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

}  // namespace hone
