#pragma once

#include <string_view>

#include "runtime/backend.h"

namespace hone {

/// "cpu" or "reference". Fails on any other name, and lists those that there are.
const Backend& find_backend(std::string_view name);

}  // namespace hone
