// Some metadata holds the numbers of tensors or nodes, such as TFLite Micro's offline memory plan. After a rewrite it
// would be read as facts about other tensors, so it goes; a model runs without it.
#pragma once

#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

bool refers_by_number(const Metadata& entry);

/// Returns a warning for each entry that it drops.
std::vector<std::string> drop_numbered_metadata(Module& module);

}  // namespace hone
