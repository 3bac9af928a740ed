#pragma once

#include "codegen/arena.h"
#include "codegen/codegen.h"

namespace hone::codegen {

/// The header, and the source with its kernels, constants and tables.
Code write_c(Lowered lowered, const Arena& arena, const CodeOptions& options);

}  // namespace hone::codegen
