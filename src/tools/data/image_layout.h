// Where an input keeps a picture's rows, columns and channels.
#pragma once

#include <optional>
#include <vector>

#include "formats/samples/image.h"
#include "graph/graph.h"

namespace hone::tools {

struct ImageLayout {
  /// With kUnknownSize where the input is open.
  ImageSize size;
  bool has_channels_first = false;
  bool has_batch_axis = false;

  /// For [height, width, channels] or [channels, height, width], with or without a batch axis before them.
  static std::optional<ImageLayout> find(const Tensor& input);
  /// The same, but fails if the input takes no picture.
  static ImageLayout of(const Tensor& input);

  Shape shape_for(ImageSize picture) const;
  /// Between the values of such an input, which has `shape`, and those with their channels last.
  std::vector<double> from_channels_last(std::vector<double> values, const Shape& shape) const;
  std::vector<double> to_channels_last(std::vector<double> values, const Shape& shape) const;
};

}  // namespace hone::tools
