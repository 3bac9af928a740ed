#include "tools/config/ini.h"

#include <ini.h>

#include <algorithm>

#include "base/check.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace hone::tools {
namespace {

constexpr std::size_t kMaxLineLength = 16384;

/// Feeds inih one line at a time, so that it is known which line a key came from.
struct Parse {
  struct Key {
    std::string section;
    std::string key;
    std::string value;
    std::size_t line;
    std::size_t heading_line;
  };

  std::vector<std::string> lines;
  std::size_t line = 0;
  std::size_t heading_line = 0;
  std::vector<Key> keys;

  static char* next_line(char* buffer, int size, void* self) {
    Parse& parse = *static_cast<Parse*>(self);
    if (parse.line == parse.lines.size()) return nullptr;
    const std::string& text = parse.lines[parse.line++];
    if (const std::size_t first = text.find_first_not_of(" \t"); first != std::string::npos && text[first] == '[') {
      parse.heading_line = parse.line;
    }
    buffer[text.copy(buffer, size - 1)] = '\0';
    return buffer;
  }

  static int add_key(void* self, const char* section, const char* key, const char* value) {
    Parse& parse = *static_cast<Parse*>(self);
    parse.keys.push_back({section, key, value, parse.line, parse.heading_line});
    return 1;
  }
};

void configure_inih() {
  static std::string comment_marks = ";#";
  // By default inih cuts long lines, and joins an indented key to the line before.
  ini_max_line = kMaxLineLength + 3;
  ini_allow_multiline = false;
  ini_inline_comment_prefixes = comment_marks.data();
}

}  // namespace

const IniEntry* IniSection::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries, key, &IniEntry::key);
  return entry == entries.end() ? nullptr : &*entry;
}

std::vector<IniSection> read_ini(const std::filesystem::path& path) {
  const auto place = [&](std::size_t line) { return fmt::format("{}:{}", path.string(), line); };
  Parse parse{.lines = read_lines(path)};
  for (std::size_t index = 0; index < parse.lines.size(); ++index) {
    if (parse.lines[index].size() > kMaxLineLength) fail("{}: the line is too long", place(index + 1));
  }
  configure_inih();
  const int bad_line = ini_parse_stream(Parse::next_line, &parse, Parse::add_key, &parse);
  if (bad_line != 0) {
    fail("{}: {} is neither a [section] nor a key=value", place(bad_line), quote(parse.lines.at(bad_line - 1)));
  }

  std::vector<IniSection> sections;
  for (const Parse::Key& key : parse.keys) {
    require(key.heading_line != 0, "{}: {} stands before any [section]", place(key.line), quote(key.key));
    auto section = std::ranges::find(sections, key.section, &IniSection::name);
    if (section == sections.end()) section = sections.insert(section, {key.section, place(key.heading_line), {}});
    if (const IniEntry* earlier = section->find(key.key)) {
      fail("{}: [{}] sets {} again, after {}", place(key.line), key.section, quote(key.key), earlier->place);
    }
    section->entries.push_back({key.key, key.value, place(key.line)});
  }
  return sections;
}

}  // namespace hone::tools
