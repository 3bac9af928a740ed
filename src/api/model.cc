#include "hone/model.h"

#include "api/model_access.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"

namespace hone {

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::load(const std::filesystem::path& path) { return ModelAccess::wrap(load_module(path)); }

Model Model::load(std::span<const std::byte> file) { return ModelAccess::wrap(load_module(Bytes::copy_of(file))); }

void Model::save(const std::filesystem::path& path) const { save_module(state_->module, path); }

std::vector<std::byte> Model::serialize(Format format) const {
  const Bytes file = in_module(state_->module, [&] { return write_flat(state_->module, format); });
  return {file.view().begin(), file.view().end()};
}

std::vector<TensorInfo> Model::inputs() const {
  return tensor_infos(state_->module.main(), state_->module.main().inputs);
}

std::vector<TensorInfo> Model::outputs() const {
  return tensor_infos(state_->module.main(), state_->module.main().outputs);
}

}  // namespace hone
