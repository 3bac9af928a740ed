// `hone run`
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hone/engine.h"
#include "import/import_options.h"
#include "tools/data/image_options.h"

namespace hone::tools {

struct RunRequest {
  std::filesystem::path model;
  ImportOptions import;
  /// As match_input_files() takes them.
  std::vector<std::string> inputs;
  ImageOptions images;
  /// These two may be empty.
  std::filesystem::path output_folder;
  std::filesystem::path labels;
  EngineOptions engine;
};

void run_model(const RunRequest& request);

}  // namespace hone::tools
