#include "tools/one_compat/config/build.h"

#include "base/platform/utf8_names.h"

namespace hone::tools {

void Build::add(const StageKind& kind, const IniSection& section, TaskContext context) {
  if (const std::string path = environment_variable("PATH"); !path.empty()) context.search_path = path;
  for (const IniEntry& variable : variables_) {
    if (variable.key == "PATH") context.search_path = variable.value;
  }
  entries_.push_back({kind.make(), section, variables_});
  entries_.back().task->read(section, context);
}

void Build::set_variable(const IniEntry& variable) {
  require(!variable.key.empty(), "{}: the variable has no name", variable.place);
  variables_.push_back(variable);
}

void Build::run(BuildSettings settings) const {
  PlannedFiles files;
  for (const Entry& entry : entries_) entry.task->check_files(entry.section, files);
  for (const Entry& entry : entries_) {
    for (const IniEntry& variable : entry.variables) ::setenv(variable.key.c_str(), variable.value.c_str(), 1);
    entry.task->run(settings);
    settings.import = {};
  }
}

}  // namespace hone::tools
