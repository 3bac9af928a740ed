#include "tools/one_compat/config/option.h"

#include <algorithm>

#include "base/parse_number.h"
#include "base/platform/utf8_names.h"
#include "formats/text/spelling.h"

namespace hone::tools {

void at_key(const IniSection& section, const IniEntry& entry, const std::function<void()>& body) {
  const auto place = [&] {
    if (entry.place.empty()) return (entry.key.size() == 1 ? "-" : "--") + entry.key;
    return fmt::format("{}: [{}] {}", entry.place, section.name, entry.key);
  };
  in_context(place, body);
}

void check_key(const IniSection& section, std::string_view key, const std::function<void(Value)>& check) {
  const IniEntry* entry = section.find(key);
  if (entry == nullptr) fail("{} needs the option '{}'", describe_section(section), key);
  at_key(section, *entry, [&] { check(entry->value); });
}

std::string describe_section(const IniSection& section) {
  return section.place.empty() ? section.name : fmt::format("{}: [{}]", section.place, section.name);
}

std::string parse_path(std::string path) {
  if (path.size() > 2 && path.front() == '"' && path.back() == '"') path = path.substr(1, path.size() - 2);
  std::ranges::replace(path, '\\', '/');
  const std::string home = environment_variable("HOME");
  return !home.empty() && path.starts_with("~/") ? home + path.substr(1) : path;
}

void apply_options(const IniSection& section, std::span<const Option> options) {
  for (const IniEntry& entry : section.entries) {
    const auto option = std::ranges::find(options, entry.key, &Option::name);
    if (option == options.end()) {
      std::vector<std::string_view> names(options.size());
      std::ranges::transform(options, names.begin(), &Option::name);
      fail("{}: [{}] has no option {}; did you mean '{}'?", entry.place, section.name, quote(entry.key),
           nearest_name(entry.key, names));
    }
    const bool is_repeated = option->form == Option::Form::kRepeated;
    for (Value value : is_repeated ? split_list(entry.value, ' ') : std::vector{entry.value}) {
      if (!value.empty()) at_key(section, entry, [&] { option->set(value); });
    }
  }
}

float parse_percentile(std::string_view value) {
  const float number = parse_number<float>(value).value_or(-1);
  require(number >= 0 && number <= 100, "{} is not a number from 0 to 100", quote(value));
  return number;
}

}  // namespace hone::tools
