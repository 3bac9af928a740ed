// One model file to another. `hone convert` and `hone quantize` are one stage each, and a config lists several.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hone/compiler.h"
#include "hone/engine.h"
#include "passes/optimize.h"

namespace hone::tools {

struct Stage {
  std::string name;
  std::filesystem::path input;
  std::filesystem::path output;
  std::vector<PassChoice> passes;
  std::optional<QuantizeOptions> quantization;
  /// The calibration samples, as match_input_files() takes them. If there are none, seeded random ones serve.
  std::vector<std::string> data;
};

/// Fails unless `path` names a format and lies in a folder that exists.
void check_output_path(const std::filesystem::path& path);

/// Optimises, quantises and writes the model, then prints its size, its operators and how far its outputs moved.
void run_stage(const Stage& stage, const EngineOptions& engine);

}  // namespace hone::tools
