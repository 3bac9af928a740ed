// Raising errors, and adding "where" to them on the way up.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "hone/error.h"

namespace hone {

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

/// The arguments are evaluated either way: where they cost something, write `if (...) fail(...)`.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) throw_error(format, fmt::make_format_args(arguments...));
}

/// Runs `body`, and puts "`where()`: " in front of an error that it raises.
template <class Where, class Body>
decltype(auto) in_context(const Where& where, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    const std::string place = where();
    if (place.empty()) throw;
    fail("{}: {}", place, error.what());
  }
}

}  // namespace hone
