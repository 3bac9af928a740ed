// Cached attention to and from files, which hold it as a STABLEHLO_COMPOSITE: Hone knows that by its name, and other
// runtimes call the graph that spells it out.
#pragma once

#include "graph/module.h"

namespace hone {

/// Both say whether there was any.
bool lower_cached_attention(Module& module);
bool raise_cached_attention(Module& module);

bool has_attention_composites(const Module& module);
/// In either form.
bool has_cached_attention(const Module& module);

}  // namespace hone
