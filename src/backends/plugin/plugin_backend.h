// A vendor's backend, behind the C interface of hone/backend_plugin.h.
#pragma once

#include <filesystem>

#include "runtime/backend.h"

namespace hone {

/// Loads the library once, for good. Fails if it is no plug-in, is of a later version, or finds no device.
const Backend& plugin_backend(const std::filesystem::path& library);

}  // namespace hone
