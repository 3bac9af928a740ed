// One of ONE's stages with its options, whether a config, a workflow or a command's flags gave them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "hone/engine.h"
#include "import/import_options.h"
#include "tools/data/open_data.h"
#include "tools/host.h"
#include "tools/one_compat/config/option.h"

namespace hone::tools {

/// A command of `hone` whose arguments are read.
struct OwnCommand {
  std::filesystem::path model;
  std::function<void()> run;
};

/// What a stage is told from outside its section.
struct TaskContext {
  /// From words such as "codegen", "model.circle", "firmware".
  std::function<OwnCommand(std::vector<std::string> words)> parse_own_command;
  /// Of optimiser options, such as "O1".
  std::vector<std::string> groups;
  /// The only one to run, if the section has several.
  std::string backend;
  std::string target;
  /// For the backend: those that stood among the command's own flags, and those after `--`.
  std::vector<std::string> loose_arguments;
  std::vector<std::string> final_arguments;
  /// What PATH will be when the stage runs.
  std::string search_path;
};

/// The flags of `hone build`.
struct BuildSettings {
  /// For the first stage, over what its section says.
  ImportOptions import;
  DataRequest data;
  std::string target;
  bool check = true;
  EngineOptions engine;
  Host host;
};

/// The files that earlier stages will have written.
class PlannedFiles {
 public:
  void add(const std::filesystem::path& path);
  /// Every path that starts with this text.
  void add_prefix(const std::filesystem::path& prefix);
  /// After another's program, any file may be there.
  void add_any() { prefixes_.emplace_back(); }

  bool has(const std::filesystem::path& path) const;
  /// Fails unless it is there now, or will be.
  void check_input(const std::filesystem::path& path) const;

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> prefixes_;
};

class Task {
 public:
  virtual ~Task() = default;

  /// Gives the task ONE's defaults, and returns the options that fill it in. It must outlive them.
  OptionList options();
  /// Checks the keys and their values.
  virtual void read(const IniSection& section, const TaskContext& context) = 0;
  /// Then the files that they name, and adds those that it will write.
  virtual void check_files(const IniSection& section, PlannedFiles& files) const = 0;
  virtual void run(const BuildSettings& settings) const = 0;

 private:
  virtual OptionList own_options() = 0;
};

}  // namespace hone::tools
