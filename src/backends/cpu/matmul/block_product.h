// FULLY_CONNECTED layers with blockwise or 16-bit weights that read one input, as one step. Each task normalises and
// quantises the rows that it needs by itself, so that threads meet once for all of it.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/packing/block_panels.h"
#include "ops/families/run_only.h"
#include "runtime/step.h"

namespace hone::cpu {

/// The step reads the rows, and then an addend if it has one. It writes an output for each of `layers`.
struct BlockProducts {
  int rows = 0;
  /// Of the rows; may be null.
  std::shared_ptr<const LayerNorm> norm;
  /// All take their inputs in one form.
  std::vector<const BlockPanels*> layers;
  /// These go with a single layer: it is multiplied by the swish of another, and has a tensor of its shape added.
  const BlockPanels* gate = nullptr;
  bool has_addend = false;
};

/// Gives the step its tasks.
void schedule_block_products(BlockProducts products, const KernelTable& kernels, int threads, Step& step);

}  // namespace hone::cpu
