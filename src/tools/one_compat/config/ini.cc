#include "tools/one_compat/config/ini.h"

#include <ini.h>

#include <algorithm>
#include <map>

#include "base/check.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/text/spelling.h"
#include "formats/text/text_file.h"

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

void end_key_at_last_equals(Parse::Key& key, const std::string& line) {
  const std::size_t equals = key.value.rfind('=');
  if (equals == std::string::npos) return;
  key.key = std::string(trimmed(key.key + line.at(line.find_first_of("=:")) + key.value.substr(0, equals)));
  key.value = std::string(trimmed(key.value.substr(equals + 1)));
}

}  // namespace

const IniEntry* IniSection::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries, key, &IniEntry::key);
  return entry == entries.end() || entry->value.empty() ? nullptr : &*entry;
}

std::string IniSection::value_of(std::string_view key) const { return find(key) == nullptr ? "" : find(key)->value; }

void IniSection::set(const IniEntry& entry) {
  std::erase_if(entries, [&](const IniEntry& other) { return other.key == entry.key; });
  entries.push_back(entry);
}

std::vector<IniSection> read_ini(const std::filesystem::path& path, IniKeys keys) {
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
  std::map<std::string, std::size_t> positions;
  std::map<std::pair<std::string, std::string>, std::size_t> lines;
  for (Parse::Key& key : parse.keys) {
    require(key.heading_line != 0, "{}: {} stands before any [section]", place(key.line), quote(key.key));
    if (keys == IniKeys::kMayHoldColons) end_key_at_last_equals(key, parse.lines[key.line - 1]);
    const auto [position, is_new] = positions.emplace(key.section, sections.size());
    if (is_new) sections.push_back({key.section, place(key.heading_line), {}});
    if (const auto [earlier, is_first] = lines.emplace(std::pair(key.section, key.key), key.line); !is_first) {
      fail("{}: [{}] sets {} again, after {}", place(key.line), key.section, quote(key.key), place(earlier->second));
    }
    sections[position->second].entries.push_back({key.key, key.value, place(key.line)});
  }
  return sections;
}

const IniSection* find_section(std::span<const IniSection> sections, std::string_view name) {
  const auto section = std::ranges::find(sections, name, &IniSection::name);
  return section == sections.end() ? nullptr : &*section;
}

void check_section_names(std::span<const IniSection> sections, const std::vector<std::string_view>& names) {
  for (const IniSection& section : sections) {
    if (std::ranges::find(names, section.name) != names.end()) continue;
    fail("{}: there is no section [{}]; did you mean [{}]?", section.place, section.name,
         nearest_name(section.name, names));
  }
}

}  // namespace hone::tools
