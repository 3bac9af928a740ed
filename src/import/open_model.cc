#include "import/open_model.h"

#include "formats/model_file.h"

namespace hone {

Imported import_model(const std::filesystem::path& path, const ImportOptions& /*options*/) {
  return {load_module(path)};
}
Imported import_model(const Bytes& file, const ImportOptions& /*options*/) { return {load_module(file)}; }
Imported open_model(const std::filesystem::path& path, const ImportOptions& options) {
  return import_model(path, options);
}
Imported open_model(const Bytes& file, const ImportOptions& options) { return import_model(file, options); }

}  // namespace hone
