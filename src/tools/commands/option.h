// One declaration of an option serves a key of a config, a flag, the help, and through the flag a keyword of Python.
#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"

namespace hone::tools {

using Value = const std::string&;

struct Option {
  enum class Form {
    kValue,
    /// As a flag it takes no value.
    kSwitch,
    /// Values between commas, for which the flag may be repeated.
    kList,
    /// The flag may be repeated, and the key has its values between spaces.
    kRepeated,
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
  /// What stands for the value in the help.
  std::string_view placeholder = "TEXT";
};

using OptionList = std::vector<Option>;

/// `on` is called if it is True.
Option switch_option(std::string_view name, std::string_view help, const std::function<void()>& on = {},
                     char letter = 0);

void append(OptionList& options, const OptionList& more);

/// true/false, yes/no, on/off or 1/0, in any letter case.
bool parse_boolean(std::string_view value);

template <class T>
T parse_finite(std::string_view value) {
  const std::optional<T> number = parse_number<T>(value);
  require(number && std::isfinite(static_cast<double>(*number)), "{} is not a {}number", quote(value),
          std::is_integral_v<T> ? "whole " : "");
  return *number;
}

inline std::vector<std::string> parse_list(std::string_view value) { return split_fields(value, ','); }

template <class T>
std::vector<T> parse_numbers(Value value) {
  std::vector<T> numbers;
  for (const std::string& item : parse_list(value)) numbers.push_back(parse_finite<T>(item));
  return numbers;
}

}  // namespace hone::tools
