#include "tools/console.h"

#include <cstdio>
#include <sstream>

#include "base/text.h"

namespace hone::tools {
namespace {

void print_notice(std::string_view kind, std::string_view message) {
  std::fflush(stdout);
  std::string text = fmt::format("{}: ", kind);
  std::istringstream lines{std::string(message)};
  for (std::string line; std::getline(lines, line);) text += printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void print_warning(std::string_view message) { print_notice("warning", message); }
void print_error(std::string_view message) { print_notice("error", message); }

void print_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) print_warning(warning);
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
