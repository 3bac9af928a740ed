#include "formats/text/text_file.h"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <string_view>

#include "base/check.h"
#include "base/platform/file.h"
#include "base/split_list.h"

namespace hone {

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

std::string_view as_text(const Bytes& file) {
  require(file.text().find('\0') == std::string_view::npos, "is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  return without_byte_order_mark(file.text());
}

std::string with_plain_line_ends(const Bytes& file) {
  std::string text;
  char before = 0;
  for (const char letter : as_text(file)) {
    if (std::exchange(before, letter) != '\r' || letter != '\n') text += letter == '\r' ? '\n' : letter;
  }
  return text;
}

std::vector<std::string> split_lines(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string read_text(const std::filesystem::path& path) {
  const Bytes file = map_file(path);
  std::string text = in_context([&] { return path.string(); }, [&] { return with_plain_line_ends(file); });
  file.check_unchanged();
  return text;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) { return split_lines(read_text(path)); }

std::vector<std::string> split_words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::vector<std::string> split_quoted(std::string_view text) {
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
  std::vector<std::string> words;
  while (!(text = trimmed(text)).empty()) {
    const bool is_quoted = text[0] == '"' || text[0] == '\'';
    std::size_t size = is_quoted ? 2 : 1;
    const auto is_closed = [&] { return !is_quoted || text[size - 1] == text[0]; };
    while (size < text.size() && !(is_space(text[size]) && is_closed())) ++size;
    require(size <= text.size() && is_closed(), "a quote is not closed");
    words.emplace_back(is_quoted ? text.substr(1, size - 2) : text.substr(0, size));
    text.remove_prefix(size);
  }
  return words;
}

}  // namespace hone
