#pragma once

#include <filesystem>
#include <optional>

#include "import/import_options.h"

namespace hone {

/// Whether the file starts as an ONNX model does.
bool is_onnx(const Bytes& file);

/// External data is looked for in `folder`. Shapes are not inferred yet.
Imported import_onnx(const Bytes& file, const std::optional<std::filesystem::path>& folder,
                     const ImportOptions& options);

}  // namespace hone
