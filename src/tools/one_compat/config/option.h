// A stage's options as one table, which serves its section of a config, the flags of its command, and the help.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "formats/text/spelling.h"
#include "tools/one_compat/config/ini.h"

namespace hone::tools {

using Value = const std::string&;

struct Option {
  enum class Form {
    kValue,
    /// As a flag it takes no value.
    kSwitch,
    /// Values between commas, for which the flag may be repeated.
    kList,
    /// It has no flag.
    kKeyOnly,
  };

  std::string_view name;
  /// The help leaves out an option for which this is empty.
  std::string_view help;
  /// Takes the value in, or fails with the reason why not. The caller adds the place and the key.
  std::function<void(Value value)> set = [](Value) {};
  /// Of its short flag.
  char letter = 0;
  Form form = Form::kValue;
};

using OptionList = std::vector<Option>;

/// `on` is called if it is True.
Option switch_option(std::string_view name, std::string_view help, const std::function<void()>& on = {},
                     char letter = 0);

void append(OptionList& options, const OptionList& more);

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

/// true/false, yes/no, on/off or 1/0, in any letter case.
bool parse_boolean(std::string_view value);

float parse_percentile(std::string_view value);

}  // namespace hone::tools
