// One model file to another. `hone convert` and `hone quantize` are one stage each, and a config lists several.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hone/compiler.h"
#include "hone/engine.h"
#include "import/import_options.h"
#include "passes/optimize.h"

namespace hone::tools {

struct Stage {
  std::string name;
  std::filesystem::path input;
  std::filesystem::path output;
  ImportOptions import;
  std::vector<PassChoice> passes;
  std::optional<QuantizeOptions> quantization;
  /// A file of layers, which come before those of `quantization`.
  std::filesystem::path quant_config;
  /// Changes a model that is quantised already, in place of `quantization`. Returns warnings.
  std::function<std::vector<std::string>(Module&)> edit;
  /// Samples for the check and for calibration, as match_input_files() takes them. Without any, drawn ones serve.
  std::vector<std::string> data;
  /// Whether to prove that the passes kept the answers.
  bool check = true;
};

/// Fails unless `path` names a format and lies in a folder that exists.
void check_output_path(const std::filesystem::path& path);

/// Imports, optimises, quantises and writes the model, then prints its size, its operators and how far its outputs
/// moved. If the passes moved them, it fails and writes nothing.
void run_stage(const Stage& stage, const EngineOptions& engine);

}  // namespace hone::tools
