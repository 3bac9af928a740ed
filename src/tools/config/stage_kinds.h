// ONE's stages, and the table of options of each.
#pragma once

#include <span>
#include <string_view>

#include "tools/config/option.h"
#include "tools/stage.h"

namespace hone::tools {

struct StageKind {
  /// Of its switch and its section.
  std::string_view name;
  /// Gives `stage` ONE's defaults, and returns the options that fill it in. Null if Hone lacks the stage.
  OptionList (*options)(Stage& stage) = nullptr;

  bool is_importer() const { return name.starts_with("one-import-"); }
};

/// In the order in which they run.
std::span<const StageKind> stage_kinds();

}  // namespace hone::tools
