#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hone {

/// A user's text with control characters escaped, so that a terminal shows them as text.
std::string printable(std::string_view text);

/// The same in single quotes.
std::string quote(std::string_view text);

/// ASCII letters only.
std::string to_lower(std::string_view text);

std::string join(std::span<const std::string> parts, std::string_view separator);

}  // namespace hone
