// Words that a user types.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/text.h"

namespace hone {

/// The name that the fewest edits turn `word` into, whatever the letter case. `names` is not empty.
std::string_view nearest_name(std::string_view word, std::span<const std::string_view> names);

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

}  // namespace hone
