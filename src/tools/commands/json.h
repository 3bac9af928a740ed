// What --json prints. docs/commands.md lists the keys, which programs rely on.
#pragma once

#include <string>

#include "codegen/codegen.h"
#include "tools/bench/measure.h"
#include "tools/compare/compare.h"
#include "tools/evaluate/evaluate.h"
#include "tools/inspect/inspection.h"
#include "tools/inspect/placement.h"
#include "tools/language/perplexity.h"
#include "tools/report/quantization.h"

namespace hone::tools {

std::string format_json(const Inspection& inspection);
std::string format_json(std::span<const BackendStatus> backends);
std::string format_json(const codegen::Code& code, const std::filesystem::path& header,
                        const std::filesystem::path& source);
std::string format_json(const std::filesystem::path& package, const std::vector<std::string>& models);
std::string format_json(const Benchmark& benchmark);
std::string format_json(const CompareReport& report);
std::string format_json(const Evaluation& evaluation);
std::string format_json(const TextEvaluation& evaluation);
std::string format_json(const QuantizationReport& report);

}  // namespace hone::tools
