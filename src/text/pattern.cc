#include "text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <string>

#include "base/check.h"
#include "base/text.h"

namespace hone::text {
namespace {

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

/// PCRE2's own \s also takes U+180E.
std::string with_unicode_spaces(std::string_view source) {
  std::string result;
  for (std::size_t at = 0; at < source.size();) {
    const std::string_view unit = source.substr(at, source[at] == '\\' ? 2 : 1);
    result += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
    at += unit.size();
  }
  return result;
}

}  // namespace

Pattern::Pattern(std::string_view source) {
  const std::string own = with_unicode_spaces(source);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(own.data()), own.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr) fail("the pattern {} is not supported: {}", quote(source), message_of(error));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  // Where a system forbids it, PCRE2 interprets the pattern.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
}

std::optional<std::string_view> Pattern::find(std::string_view text, std::size_t start) const {
  if (start >= text.size()) return std::nullopt;
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  const int status = pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), start, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) fail("the tokenizer's pattern cannot split the text at byte {}: {}", start, message_of(status));
  const PCRE2_SIZE* range = pcre2_get_ovector_pointer(match.get());
  return text.substr(range[0], range[1] - range[0]);
}

}  // namespace hone::text
