// Tokenizers from tokenizer.json and from GGUF. Each gives nothing where there is none, and refuses by name what is no
// byte-level or SentencePiece BPE.
#pragma once

#include <filesystem>
#include <optional>

#include "formats/language/vocabulary.h"
#include "import/language/gguf_file.h"

namespace hone::language {

/// With the first and last tokens and the chat template from the files beside it.
std::optional<Vocabulary> read_tokenizer_files(const std::filesystem::path& folder);
/// The text of tokenizer.json alone.
Vocabulary parse_tokenizer_json(std::string_view text);

std::optional<Vocabulary> read_tokenizer_keys(const GgufFile& file, std::vector<std::string>& warnings);

}  // namespace hone::language
