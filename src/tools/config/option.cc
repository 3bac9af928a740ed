#include "tools/config/option.h"

#include <algorithm>
#include <charconv>

#include "tools/spelling.h"

namespace hone::tools {

void at_key(const IniSection& section, const IniEntry& entry, const std::function<void()>& body) {
  in_context([&] { return fmt::format("{}: [{}] {}", entry.place, section.name, entry.key); }, body);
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
    at_key(section, entry, [&] {
      require(!entry.value.empty(), "it has no value");
      option->set(entry.value);
    });
  }
}

bool parse_boolean(std::string_view value) {
  const std::string word = to_lower(value);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  fail("{} is neither True nor False", quote(value));
}

float parse_percentile(std::string_view value) {
  float number = 0;
  const char* last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, number);
  require(error == std::errc() && end == last && number >= 0 && number <= 100, "{} is not a number from 0 to 100",
          quote(value));
  return number;
}

void add_unsupported_switches(OptionList& options, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    options.push_back({name, [](const std::string& value) {
                         require(!parse_boolean(value), "this is not supported by Hone; set it to False or remove it");
                       }});
  }
}

void add_unsupported_options(OptionList& options, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    options.push_back({name, [](const std::string&) { fail("this is not supported by Hone; remove it"); }});
  }
}

}  // namespace hone::tools
