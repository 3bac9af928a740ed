// A text file as windows of tokens, for calibration and for perplexity.
#pragma once

#include <filesystem>

#include "hone/text.h"
#include "quantize/language/staged_run.h"

namespace hone::tools {

/// Consecutive windows of so many tokens; a shorter text is one. Each starts with the model's first token, if it wants
/// one, in place of its own. Errors start with the path.
language::Windows read_windows(const std::filesystem::path& path, const Tokenizer& tokenizer, std::size_t size);

}  // namespace hone::tools
