#pragma once

// NOGDI, since wingdi.h defines ERROR and other plain words.
#define NOGDI
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <array>
#include <filesystem>
#include <string>

namespace hone {

/// In UTF-8, whatever the user's code page is.
inline std::string last_system_error() {
  std::array<wchar_t, 512> text{};
  const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  ::FormatMessageW(flags, nullptr, ::GetLastError(), 0, text.data(), text.size(), nullptr);
  const std::string message = std::filesystem::path(text.data()).string();
  return message.substr(0, message.find_last_not_of(". ") + 1);
}

}  // namespace hone
