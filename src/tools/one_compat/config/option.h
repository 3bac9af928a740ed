// Sets options from a section of a config.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "formats/text/spelling.h"
#include "tools/commands/option.h"
#include "tools/one_compat/config/ini.h"

namespace hone::tools {

/// Sets each of the section's keys. Fails on one that is not in the table, and names the nearest that is.
void apply_options(const IniSection& section, std::span<const Option> options);

/// Runs `body`, and names the key and its place in an error that it raises.
void at_key(const IniSection& section, const IniEntry& entry, const std::function<void()>& body);

/// Runs `check` on the value of a key that the section must have.
void check_key(
    const IniSection& section, std::string_view key, const std::function<void(Value)>& check = [](Value) {});

/// "build.cfg:14: [one-pack]", or just the name if all its keys are flags.
std::string describe_section(const IniSection& section);

/// Without quotes round it, with `/` for the `\` of Windows, and with a leading `~/` as the home folder.
std::string parse_path(std::string path);

float parse_percentile(std::string_view value);

}  // namespace hone::tools
