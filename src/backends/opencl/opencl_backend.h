#pragma once

#include "runtime/backend.h"

namespace hone {

/// Fails, with the reason, where there is no OpenCL library or device. OpenCL is not touched before the first call.
const Backend& opencl_backend();

}  // namespace hone
