// `hone codegen`.
#pragma once

#include <filesystem>
#include <string>

#include "codegen/codegen.h"
#include "import/import_options.h"

namespace hone::tools {

struct CodegenRequest {
  std::filesystem::path model;
  /// It is made if it is missing.
  std::filesystem::path folder;
  ImportOptions import;
  codegen::CodeOptions options;
  bool as_json = false;
};

/// "40000", "64K" or "1M", in powers of 1024.
std::size_t parse_byte_count(const std::string& text);

/// Writes PREFIX.h and PREFIX.c, and prints the RAM and the flash that they take.
void run_codegen(const CodegenRequest& request);

}  // namespace hone::tools
