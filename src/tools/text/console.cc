#include "tools/text/console.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <sstream>

#include "base/check.h"
#include "base/platform/process.h"
#include "base/text.h"
#include "tools/text/listener.h"

namespace hone::tools {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

/// The step whose bar is on the terminal; empty if none is.
std::string shown_step;

void print_notice(std::string_view kind, std::string_view message) {
  clear_progress();
  std::fflush(stdout);
  std::string text = fmt::format("{}: ", kind);
  std::istringstream lines{std::string(message)};
  for (std::string line; std::getline(lines, line);) text += printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void print_result(std::string_view text) {
  if (listener != nullptr) return listener->print(text);
  clear_progress();
  fmt::print("{}", text);
}

void print_warning(std::string_view message) {
  if (listener != nullptr) return listener->warn(message);
  print_notice("warning", message);
}

void print_error(std::string_view message) { print_notice("error", message); }

void print_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) print_warning(warning);
}

void show_progress(std::string_view step, std::int64_t done, std::int64_t total) {
  constexpr int kWidth = 24;
  constexpr std::chrono::milliseconds kInterval(100);
  static const bool is_terminal = errors_go_to_terminal();
  static std::chrono::steady_clock::time_point last;
  const auto now = std::chrono::steady_clock::now();
  if (!is_terminal || (step == shown_step && now - last < kInterval)) return;
  last = now;
  shown_step = step;
  const std::string bar = total <= 0
                              ? std::to_string(done)
                              : fmt::format("[{:<{}}] {}/{}", std::string(kWidth * std::min(done, total) / total, '#'),
                                            kWidth, done, total);
  std::fflush(stdout);
  std::fputs(fmt::format("{}  {} {}", kEraseLine, step, bar).c_str(), stderr);
}

void clear_progress() {
  if (!shown_step.empty()) std::fputs(kEraseLine, stderr);
  shown_step.clear();
}

Module with_warnings(Imported imported) {
  print_warnings(imported.warnings);
  return std::move(imported.module);
}

std::string format_bytes(std::size_t bytes) {
  constexpr std::string_view kUnits = "BKMGT";
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f}{}", amount, kUnits[unit]);
}

std::string format_type(DataType type, const Shape& shape) {
  return fmt::format("{} {}", type_name(type), to_string(shape));
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace hone::tools
