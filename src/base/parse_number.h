#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace hone {

/// Takes the number that the text starts with, if one does and it fits T.
template <class T>
std::optional<T> take_number(std::string_view& text) {
  T number{};
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// Nothing unless the whole text is a number that fits T.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  const std::optional<T> number = take_number<T>(text);
  return text.empty() ? number : std::nullopt;
}

}  // namespace hone
