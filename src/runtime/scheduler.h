// From the results that are wanted back to the steps that make them. A node that a later step reads through, or does
// the work of, is never asked for.
#pragma once

#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/twins.h"

namespace hone {

class Scheduler {
 public:
  /// The arguments must outlive it.
  Scheduler(const StepMaker& maker, Graph& sized, const std::vector<int>& twin_classes, int threads);

  /// The steps for `nodes`, in order. They hold until the next call for those nodes. `revisions` are the SizeProgram's:
  /// steps whose nodes have kept theirs are kept.
  const std::vector<const Step*>& steps(std::span<const NodeId> nodes, std::span<const TensorId> results,
                                        std::span<const std::uint64_t> revisions);

 private:
  struct Made {
    std::vector<Step> steps;
    /// The nodes that they were worked out from, with their revisions.
    std::vector<std::pair<NodeId, std::uint64_t>> sources;
  };

  bool is_current(NodeId id) const;
  void make(NodeId id);
  bool copy_from_twin(NodeId id, NodeId twin);
  bool pair_up(const Made& model, NodeId theirs, NodeId own);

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
  std::span<const std::uint64_t> revisions_;
  std::span<const NodeId> nodes_;
  Models models_;
  /// What a twin's step has, and what stands for it here.
  std::vector<std::pair<NodeId, NodeId>> node_pairs_;
  std::vector<std::pair<TensorId, TensorId>> tensor_pairs_;
};

}  // namespace hone
