// `--report`: one HTML page that needs nothing else. The facts go in as JSON, and page.js draws them.
#pragma once

#include <filesystem>
#include <string>

#include "tools/compare/compare.h"
#include "tools/inspect/inspection.h"
#include "tools/report/quantization.h"

namespace hone::tools {

/// Fails unless `path` names an HTML file in a folder that exists, so that no work is lost and no model overwritten.
void check_page_path(const std::filesystem::path& path);
void write_page(const std::filesystem::path& path, const std::string& page);

/// `calibrated` is the float model that the report's layers belong to.
std::string format_page(const QuantizationReport& report, const Module& calibrated, const Module& quantized);
/// The report must have its layers.
std::string format_page(const CompareReport& report);
std::string format_page(const Inspection& inspection, const std::string& path);

}  // namespace hone::tools
