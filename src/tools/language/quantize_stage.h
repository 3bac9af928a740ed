// `hone quantize` on a language model: its data is text, and its check is of the next token.
#pragma once

#include "tools/commands/stage.h"

namespace hone::tools {

/// A decoder with no cached attention may be given samples of its inputs instead, as any other model.
bool is_language_stage(const Stage& stage, const Module& module);

/// Gives the file, and fills in the report's settings, text scores and warnings. If the answers are ruined, it fails.
Bytes quantize_language_model(const Stage& stage, const Module& module, const EngineOptions& engine, const Host& host,
                              QuantizationReport& report);

std::string format_text_check(const QuantizationReport& report);

}  // namespace hone::tools
