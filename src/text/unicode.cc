#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/check.h"

namespace hone::text {
namespace {

const utf8proc_uint8_t* units_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// 0 unless it starts with a whole character.
std::size_t valid_size(std::string_view text) {
  utf8proc_int32_t code = 0;
  return std::max<utf8proc_ssize_t>(utf8proc_iterate(units_of(text), std::ssize(text), &code), 0);
}

/// Whether more bytes could make it one character. A second byte's range holds one of these two.
bool is_unfinished(std::string_view start) {
  return start.size() < 4 && std::ranges::any_of(std::string_view("\x80\xBF"), [&](char filler) {
           return valid_size(std::string(start) + std::string(3, filler)) > start.size();
         });
}

}  // namespace

void check_utf8(std::string_view text) {
  for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
    size = valid_size(text.substr(at));
    require(size > 0, "the text is not UTF-8: byte {} is 0x{:02X}", at, static_cast<unsigned char>(text[at]));
  }
}

std::size_t character_size(std::string_view text) { return std::max<std::size_t>(valid_size(text), 1); }

std::string composed(std::string_view text, bool is_compatible) {
  utf8proc_uint8_t* result = nullptr;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  const utf8proc_ssize_t size = utf8proc_map(units_of(text), std::ssize(text), &result, options);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) fail("the text cannot be normalised: {}", utf8proc_errmsg(size));
  return {result, result + size};
}

std::string take_characters(std::string& bytes, bool is_end) {
  std::string whole;
  std::string_view rest = bytes;
  while (!rest.empty() && (is_end || !is_unfinished(rest))) {
    std::size_t size = valid_size(rest);
    whole += size > 0 ? rest.substr(0, size) : "\xEF\xBF\xBD";
    // As Unicode recommends, one for the longest start of a character.
    if (size == 0) {
      for (size = 1; size < rest.size() && is_unfinished(rest.substr(0, size + 1));) ++size;
    }
    rest.remove_prefix(size);
  }
  bytes.erase(0, bytes.size() - rest.size());
  return whole;
}

}  // namespace hone::text
