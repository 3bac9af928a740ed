// From the results that are wanted back to the steps that make them. A node that a later step reads through, or does
// the work of, is never asked for.
#pragma once

#include <span>
#include <vector>

#include "runtime/backend.h"

namespace hone {

class Scheduler {
 public:
  /// The arguments must outlive it.
  Scheduler(const StepMaker& maker, Graph& sized, int threads);

  /// The steps for `nodes`, in order. They hold until the next call for those nodes. `revisions` says by node when its
  /// sizes last changed, on a clock that is at `now`: the steps of the others are kept.
  const std::vector<const Step*>& steps(std::span<const NodeId> nodes, std::span<const TensorId> results,
                                        std::span<const std::uint64_t> revisions, std::uint64_t now);

 private:
  struct Made {
    std::uint64_t revision = 0;
    std::vector<Step> steps;
  };

  const StepMaker& maker_;
  Graph& graph_;
  int threads_;
  /// By node.
  std::vector<Made> made_;
  std::vector<int> positions_;
  std::vector<char> is_wanted_;
  /// By tensor.
  std::vector<NodeId> producers_;
  std::vector<const Step*> steps_;
};

}  // namespace hone
