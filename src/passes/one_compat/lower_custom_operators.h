#pragma once

#include <functional>
#include <optional>

#include "graph/module.h"

namespace hone {

/// A copy in which the TensorFlow operators that ONE leaves as custom ones are builtins; nothing if there are none.
/// Only for running: a written file keeps them as they are.
std::optional<Module> lower_custom_operators(const Module& module, const std::function<bool(const Node&)>& is_exempt);

}  // namespace hone
