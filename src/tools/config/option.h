// The options of a config's section, as a table.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "tools/config/ini.h"

namespace hone::tools {

struct Option {
  std::string_view name;
  /// Takes the value in, or fails with the reason why not. The caller adds the place and the key.
  std::function<void(const std::string& value)> set;
};

using OptionList = std::vector<Option>;

/// Sets each of the section's keys. Fails on one that is not in the table, and names the nearest that is.
void apply_options(const IniSection& section, std::span<const Option> options);

/// Runs `body`, and names the key and its place in an error that it raises.
void at_key(const IniSection& section, const IniEntry& entry, const std::function<void()>& body);

/// true/false, yes/no, on/off or 1/0, in any letter case.
bool parse_boolean(std::string_view value);

float parse_percentile(std::string_view value);

/// What the one of `choices` that `value` names, in any letter case, stands for.
template <class T>
T parse_choice(std::string_view value, std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::vector<std::string> names;
  for (const auto& [name, meaning] : choices) {
    if (to_lower(value) == name) return meaning;
    names.push_back(quote(name));
  }
  fail("{} is not supported; {} {}", quote(value), join(names, ", "), names.size() == 1 ? "is" : "are");
}

/// Switches of ONE for what Hone does not do: each may be off, but not on.
void add_unsupported_switches(OptionList& options, std::initializer_list<std::string_view> names);

/// Options of ONE that Hone refuses whatever their value.
void add_unsupported_options(OptionList& options, std::initializer_list<std::string_view> names);

}  // namespace hone::tools
