// Models from files of any format. Errors start with the path.
#pragma once

#include <filesystem>

#include "import/import_options.h"

namespace hone {

/// What import_model() does to a TFLite or Circle model once it is read.
void apply_import_options(Module& module, const ImportOptions& options);

/// A model as its file has it, checked, and with its shapes inferred.
Imported import_model(const std::filesystem::path& path, const ImportOptions& options = {});
Imported import_model(const Bytes& file, const ImportOptions& options = {});

/// A model to run. One that was not TFLite or Circle is optimised too, since importers translate node by node.
Imported open_model(const std::filesystem::path& path, const ImportOptions& options = {});
Imported open_model(const Bytes& file, const ImportOptions& options = {});

}  // namespace hone
