#include "tools/one_compat/config/command_schema.h"

#include <algorithm>

#include "base/split_list.h"
#include "formats/text/text_file.h"

namespace hone::tools {
namespace {

constexpr std::string_view kUnreadable =
    "Hone reads only plain calls of add_argument() in a schema; give the backend's arguments as command=...";

std::string_view key_of(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('-'), name.size()));
}

bool is_literal(const std::string& word) {
  return word.size() > 2 && (word[0] == '"' || word[0] == '\'') && word.find(word[0], 1) == word.size() - 1;
}

}  // namespace

CommandSchema::CommandSchema(const std::filesystem::path& path) {
  std::string statement;
  std::size_t number = 0;
  std::ptrdiff_t open = 0;
  for (std::string line : read_lines(path)) {
    ++number;
    line = line.substr(0, line.find('#'));
    std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
    statement += line;
    open += std::ranges::count(line, '(') - std::ranges::count(line, ')');
    if (open > 0) continue;
    in_context([&] { return fmt::format("{}:{}", path.string(), number); }, [&] { read_statement(statement); });
    statement.clear();
  }
  require(statement.empty() && !program_.empty(), "{}: it is cut short, or has no DriverName", path.string());
}

/// It has no spaces.
void CommandSchema::read_statement(const std::string& statement) {
  constexpr std::string_view kCall = ".add_argument(";
  const std::size_t call = statement.find_first_of(".:=(");
  if (call == std::string::npos || !statement.substr(call).starts_with(kCall) || !statement.ends_with(')')) {
    const auto starts = [&](std::string_view word) { return statement.starts_with(word); };
    require(statement.empty() || starts("from") || starts("import") || starts("return") ||
                statement == "defcommand_schema():" || statement.ends_with("ArgumentParser()"),
            "{}", kUnreadable);
    return;
  }
  Argument argument;
  std::string action;
  const std::size_t first = call + kCall.size();
  for (const std::string& word : split_fields(statement.substr(first, statement.size() - first - 1), ',')) {
    if (is_literal(word)) {
      argument.names.push_back(word.substr(1, word.size() - 2));
    } else if (word.starts_with("action=")) {
      action = word.substr(word.find_last_of("=.") + 1);
    } else {
      require(word.empty() || word == "dtype=bool" || word == "dtype=str", "{}", kUnreadable);
      argument.is_switch |= word == "dtype=bool";
    }
  }
  argument.is_target = action == "TargetOption";
  require(!argument.names.empty() && (argument.is_target || action == "NormalOption" || action == "DriverName"), "{}",
          kUnreadable);
  if (action == "DriverName") {
    program_ = argument.names[0];
  } else {
    arguments_.push_back(std::move(argument));
  }
}

OptionList CommandSchema::options() const {
  OptionList options;
  for (const Argument& argument : arguments_) {
    if (argument.is_target) continue;
    for (const std::string& name : argument.names)
      options.push_back(argument.is_switch ? switch_option(key_of(name), "") : Option{key_of(name)});
  }
  return options;
}

std::vector<std::string> CommandSchema::arguments(const IniSection& section, const std::string& target) const {
  std::vector<std::string> words;
  for (const Argument& argument : arguments_) {
    std::string value = argument.is_target ? target : "";
    for (const std::string& name : argument.names) {
      if (argument.is_target || section.find(key_of(name)) == nullptr) continue;
      require(value.empty(), "it sets {} twice, under two names", argument.names[0]);
      value = section.value_of(key_of(name));
    }
    if (value.empty() || (argument.is_switch && !parse_boolean(value))) continue;
    if (argument.names[0].starts_with('-')) words.push_back(argument.names[0]);
    if (!argument.is_switch) words.push_back(value);
  }
  return words;
}

}  // namespace hone::tools
