// `hone generate`
#pragma once

#include <filesystem>
#include <optional>

#include "hone/text.h"

namespace hone::tools {

struct GenerateRequest {
  std::filesystem::path model;
  std::optional<std::string> prompt;
  std::filesystem::path prompt_file;
  bool is_chat = false;
  std::optional<std::string> system;
  GenerateOptions options;
  bool as_json = false;
  EngineOptions engine;
};

/// Prints each answer as it comes. A chat then reads its further turns from standard input, a line each.
void run_generate(const GenerateRequest& request);

}  // namespace hone::tools
