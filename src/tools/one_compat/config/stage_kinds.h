// ONE's stages. Each is a command, a switch and a section of one name.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tools/one_compat/config/task.h"

namespace hone::tools {

struct StageKind {
  std::string_view name;
  std::string_view purpose;
  /// Of the command's arguments.
  std::string_view example;
  std::unique_ptr<Task> (*make)();
  /// Whether the arguments that the command does not know are for its backend.
  bool has_backend = false;

  bool is_importer() const { return name.starts_with("one-import-"); }
};

/// In the order in which they run.
std::span<const StageKind> stage_kinds();
std::vector<std::string_view> stage_names();

/// Fails if there is none, and names the nearest.
const StageKind& find_stage_kind(std::string_view name);

}  // namespace hone::tools
