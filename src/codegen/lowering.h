#pragma once

#include "codegen/layer.h"
#include "graph/module.h"

namespace hone::codegen {

/// The first graph, with its constants folded. Fails with a list of all the nodes that have no kernel.
Lowered lower(const Module& module, bool keeps_inputs);

}  // namespace hone::codegen
