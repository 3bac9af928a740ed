// Stages that are all checked before the first one runs.
#pragma once

#include <memory>
#include <vector>

#include "tools/one_compat/config/stage_kinds.h"

namespace hone::tools {

class Build {
 public:
  /// Checks the section's keys and values.
  void add(const StageKind& kind, const IniSection& section, TaskContext context);
  /// For the stages that are added later.
  void set_variable(const IniEntry& variable);

  /// Checks the files of all stages, and then runs them. Files come last, since a misspelt key is the more useful
  /// thing to hear of.
  void run(BuildSettings settings) const;

 private:
  struct Entry {
    std::unique_ptr<Task> task;
    IniSection section;
    std::vector<IniEntry> variables;
  };

  std::vector<Entry> entries_;
  std::vector<IniEntry> variables_;
};

}  // namespace hone::tools
