// ONE's command schemas: a vendor's Python file that turns the keys of a section into a program's arguments.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/one_compat/config/option.h"

namespace hone::tools {

class CommandSchema {
 public:
  /// The file is read, not run. Fails on a statement that does anything but declare an argument with literals.
  explicit CommandSchema(const std::filesystem::path& path);

  const std::string& program() const { return program_; }
  /// They refer to this schema.
  OptionList options() const;
  std::vector<std::string> arguments(const IniSection& section, const std::string& target) const;

 private:
  struct Argument {
    /// Flags, of which the first is used; or the names of a positional argument.
    std::vector<std::string> names;
    bool is_target = false;
    bool is_switch = false;
  };

  void read_statement(const std::string& statement);

  std::string program_;
  std::vector<Argument> arguments_;
};

}  // namespace hone::tools
