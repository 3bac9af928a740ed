#pragma once

#include <set>
#include <string>

#include "codegen/layer.h"

namespace hone::codegen {

struct KernelText {
  std::string text;
  /// About what GCC makes of it for a Cortex-M4 at -O2, with the library's routines that it calls.
  std::size_t code_bytes = 0;
};

/// The files of kernels/ that the forms need, each after those that it includes.
KernelText paste_kernels(const std::set<Form>& forms);

}  // namespace hone::codegen
