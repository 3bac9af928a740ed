#pragma once

#include "tools/host.h"

namespace hone::tools {

/// If a thread sets this, the host gets the results and warnings that it would print.
inline thread_local const Host* listener = nullptr;

}  // namespace hone::tools
