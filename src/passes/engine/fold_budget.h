#pragma once

#include <cstdint>

#include "ops/schema/node_view.h"

namespace hone {

/// Keeps the memory and the time of folding in proportion to a model's own constants, so that a small file cannot
/// make loading long or large. What is not folded is left to the run, whose memory has a limit.
class FoldBudget {
 public:
  /// For a constant that the model brings.
  void earn(const Tensor& constant);
  /// Whether the node may be folded; if so, it is paid for.
  bool spend(const NodeView& node);

 private:
  std::uint64_t bytes_ = std::uint64_t{16} << 20;
  std::uint64_t multiply_adds_ = std::uint64_t{1} << 30;
};

}  // namespace hone
