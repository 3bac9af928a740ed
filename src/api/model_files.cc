// A Model to and from files of every format.

#include "api/model_access.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "import/open_model.h"
#include "passes/lowering.h"

namespace hone {

Model Model::load(const std::filesystem::path& path) { return ModelAccess::wrap(open_model(path).module); }

Model Model::load(std::span<const std::byte> file) {
  return ModelAccess::wrap(open_model(Bytes::copy_of(file)).module);
}

void Model::save(const std::filesystem::path& path) const {
  save_module(lowered_for({format_for(path)}, state_->module), path);
}

std::vector<std::byte> Model::serialize(Format format) const {
  const Module module = lowered_for({format}, state_->module);
  const Bytes file = in_module(module, [&] { return write_flat(module, format); });
  return {file.view().begin(), file.view().end()};
}

}  // namespace hone
