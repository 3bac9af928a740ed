// UTF-8, on utf8proc.
#pragma once

#include <string>
#include <string_view>

namespace hone::text {

/// Fails, and names the first bad byte, unless it is UTF-8.
void check_utf8(std::string_view text);

/// Of the character that starts valid text.
std::size_t character_size(std::string_view text);

std::string composed(std::string_view text, bool is_compatible);

/// Takes the whole characters off the front of `bytes`, with U+FFFD for what can become none. At the end, all.
std::string take_characters(std::string& bytes, bool is_end);

}  // namespace hone::text
