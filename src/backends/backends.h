#pragma once

#include <string_view>

#include "graph/module.h"
#include "hone/engine.h"
#include "runtime/session.h"

namespace hone {

/// Fails on an unknown name, and lists those that there are; and on a backend that this machine lacks.
const Backend& find_backend(std::string_view name);

/// With the backends, rules, threads, precision and custom operators of the options. The caller keeps `module` alive.
Session open_session(const Module& module, const EngineOptions& options);

}  // namespace hone
