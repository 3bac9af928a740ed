#pragma once

#include <span>
#include <string_view>

namespace hone::tools {

/// The name that the fewest edits turn `word` into, whatever the letter case. `names` is not empty.
std::string_view nearest_name(std::string_view word, std::span<const std::string_view> names);

}  // namespace hone::tools
