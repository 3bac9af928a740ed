// A model as C99 for microcontrollers.
//
// Nodes are lowered to layers, each of which a kernel of kernels/ computes row by row. A schedule orders all those
// rows so that few are alive at once, and each row gets a place in one arena for as long as it is needed.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "graph/module.h"

namespace hone::codegen {

/// The first line of both files.
inline constexpr std::string_view kCodeNotice = "/* Written by `hone codegen`. */\n";

struct CodeOptions {
  /// Of the public names, and the stem of the two files.
  std::string prefix = "model";
  bool keep_inputs = false;
  /// With a budget, rows are scattered only if whole tensors do not fit, since their tables cost flash.
  std::optional<std::size_t> max_ram;
};

struct Code {
  std::string header;
  std::string source;
  std::size_t ram_bytes = 0;
  std::size_t weight_bytes = 0;
  /// The weights, the tables, and an estimate of the kernels' code.
  std::size_t flash_bytes = 0;
};

/// Fails unless it is a C identifier that no standard header has.
void check_prefix(const std::string& prefix);

/// Of the first graph, at the shapes that it states. Fails with a list of all the nodes that have no kernel.
Code generate_c(const Module& module, const CodeOptions& options);

}  // namespace hone::codegen
