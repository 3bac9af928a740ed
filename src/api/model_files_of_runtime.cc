// What the runtime library has in place of model_files.cc: it imports and writes nothing.

#include "api/model_access.h"
#include "formats/model_file.h"

namespace hone {

Model Model::load(const std::filesystem::path& path) { return ModelAccess::wrap(load_module(path)); }

Model Model::load(std::span<const std::byte> file) { return ModelAccess::wrap(load_module(Bytes::copy_of(file))); }

}  // namespace hone
