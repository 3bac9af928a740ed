// `hone build`: the configs of ONE's `one-build` and `onecc`.
#pragma once

#include <filesystem>
#include <vector>

#include "hone/engine.h"
#include "tools/config/ini.h"
#include "tools/stage.h"

namespace hone::tools {

struct Config {
  std::vector<IniEntry> environment;
  /// Those that are switched on, in the order in which they run.
  std::vector<Stage> stages;

  /// For the first stage, over what its section says. The name may be empty for the only input.
  void fix_input_shape(const std::string& name, const Shape& shape);
};

/// Checks all that can be known before a stage runs: sections, keys, values, and the files that they name.
Config read_config(const std::filesystem::path& path);

void run_config(const Config& config, const EngineOptions& engine);

}  // namespace hone::tools
