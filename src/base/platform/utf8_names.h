// Hone's text is UTF-8 on every system. Windows has its names in UTF-16, and takes a plain string for one in a code
// page.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

namespace hone {

/// Elsewhere the bytes pass as they are, whatever they spell.
inline std::filesystem::path utf8_path(std::string_view text) { return std::u8string(text.begin(), text.end()); }

/// Empty if it is not set.
inline std::string environment_variable(std::string_view name) {
#if defined(_WIN32)
  const wchar_t* value = ::_wgetenv(utf8_path(name).c_str());
#else
  const char* value = std::getenv(std::string(name).c_str());  // NOLINT(concurrency-mt-unsafe): Hone sets no variable.
#endif
  return value != nullptr ? std::filesystem::path(value).string() : "";
}

}  // namespace hone
