// Language models from Hugging Face's folders and from GGUF files. Errors of a folder start with a path.
#pragma once

#include <filesystem>

#include "import/import_options.h"

namespace hone::language {

/// Whether it has the config.json of `transformers`, or onnxruntime-genai's.
bool is_model_folder(const std::filesystem::path& folder);
/// The ONNX file that such a folder has in place of safetensors; empty if there is none.
std::filesystem::path onnx_file_of(const std::filesystem::path& folder);
Imported import_folder(const std::filesystem::path& folder);

/// If the module is a decoder, it gets the tokenizer and the context length that lie beside its ONNX file.
void add_text_files(Imported& imported, const std::filesystem::path& onnx_folder);

Imported import_gguf(const Bytes& file);

}  // namespace hone::language
