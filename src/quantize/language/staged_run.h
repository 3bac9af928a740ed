// Runs a decoder on all windows of a text, a few nodes at a time, so that the weights of later ones can still change.
#pragma once

#include <map>
#include <span>

#include "passes/language/decoder.h"

namespace hone::language {

using Windows = std::vector<std::vector<std::int32_t>>;

class StagedRun {
 public:
  /// `module` and `order`, that of its first graph, must outlive it.
  StagedRun(const Module& module, std::span<const NodeId> order, const Windows& windows, int threads);

  /// Runs what has not run of the nodes before this position.
  void run_until(std::size_t position);
  /// Of a tensor that a later node reads.
  const Bytes& values(std::size_t window, TensorId id) const { return live_[window].at(id).data; }

 private:
  struct Held {
    Shape shape;
    Bytes data;
  };

  const Module& module_;
  std::span<const NodeId> order_;
  int threads_;
  std::size_t done_ = 0;
  /// By tensor: one past the position of its last reader.
  std::vector<std::size_t> needed_until_;
  std::vector<std::map<TensorId, Held>> live_;
};

}  // namespace hone::language
