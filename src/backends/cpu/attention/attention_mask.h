// The mask of an attention, as floats for one panel of queries at a time.
#pragma once

#include "backends/cpu/layers/layer.h"
#include "passes/fusion/attention.h"

namespace hone::cpu {

struct PanelMask {
  /// As a QueryPanelCall takes them; null if the mask changes no score.
  const float* values = nullptr;
  bool is_shared = true;
  /// No query of the panel sees a key outside.
  Interval visible;
};

/// `room` holds mask_floats().
PanelMask mask_of_panel(const Attention& layer, const Band& band, Interval queries, float* room,
                        const KernelTable& kernels);

inline std::int64_t mask_floats(const Attention& layer, int panel_queries) {
  return layer.mask.starts.empty() ? 0
                                   : std::int64_t{layer.keys} * (layer.mask.row_stride == 0 ? 1 : 2 * panel_queries);
}

}  // namespace hone::cpu
