#pragma once

#include <vector>

#include "graph/module.h"
#include "tools/package/manifest.h"

namespace hone::tools {

/// One module that does what the wired models do. Their shapes are inferred, and their `source` names them in errors.
/// Fails on a port that does not exist, an input that is fed twice or never, a cycle, or ends that do not match.
Module join_models(std::vector<Module> models, const Wiring& wiring);

}  // namespace hone::tools
