// The ways in which ONE's users name stages: configs, workflows, and a command's flags.
#pragma once

#include <filesystem>

#include "tools/one_compat/config/build.h"

namespace hone::tools {

/// Adds the stages that a config switches on.
void add_config(Build& build, const std::filesystem::path& path, TaskContext context);

/// Adds the steps and the configs of a workflow file.
void add_workflows(Build& build, const std::filesystem::path& path, const TaskContext& context);

struct StageCommand {
  std::vector<IniEntry> flags;
  /// If given, its section has the options that no flag sets.
  std::filesystem::path config;
  /// By default, the one that has the command's name.
  std::string section;
};

void add_stage_command(Build& build, const StageKind& kind, const StageCommand& command, TaskContext context);

}  // namespace hone::tools
