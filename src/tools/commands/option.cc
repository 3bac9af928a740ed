#include "tools/commands/option.h"

namespace hone::tools {

Option switch_option(std::string_view name, std::string_view help, const std::function<void()>& on, char letter) {
  const auto set = [on](Value value) {
    if (parse_boolean(value) && on) on();
  };
  return {name, help, set, letter, Option::Form::kSwitch};
}

void append(OptionList& options, const OptionList& more) { options.insert(options.end(), more.begin(), more.end()); }

bool parse_boolean(std::string_view value) {
  const std::string word = to_lower(value);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  fail("{} is neither True nor False", quote(value));
}

}  // namespace hone::tools
