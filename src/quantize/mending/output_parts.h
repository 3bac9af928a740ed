// The parts of a concatenated output. Boxes in 0..640 would hide the death of scores in 0..1 from any figure over both.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace hone {

struct OutputParts {
  /// Of the tensors that are joined; empty if the output is one piece.
  std::vector<std::string> names;
  /// The position of an added output of the same shape. It holds each element's part, counted from 1, or 0 for padding.
  std::size_t labels = 0;
};

/// For each output. The labels come from copies of the nodes that put it together, so they hold for any shape.
std::vector<OutputParts> add_part_labels(Graph& graph);

/// For an output in which the graph shows no parts: the indices along one axis fall into groups.
struct ChannelGroups {
  /// Counted from the last.
  int axis_from_end = 0;
  /// By index, counted from 1; empty if there is one group.
  std::vector<std::uint8_t> labels;
  std::vector<std::string> names;

  std::vector<std::uint8_t> spread_over(const Shape& shape) const;
};

/// From the output's values on some samples. Groups differ tenfold in size, or hold only whole numbers.
ChannelGroups group_channels(std::span<const Tensor> values);

}  // namespace hone
