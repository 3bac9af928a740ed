// How a picture becomes an input, as the user says it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/samples/image.h"

namespace hone::tools {

/// From pixels in 0..255, in RGB order, to an input: (pixel - mean) / deviation, with one of each for every channel of
/// the input.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;
  bool is_bgr = false;

  /// The picture's channel that a channel of the input is made of.
  std::size_t source_of(std::size_t channel) const { return is_bgr && channel < 3 ? 2 - channel : channel; }
  /// Of values whose channels come last.
  std::vector<double> apply(const std::vector<double>& pixels) const;
  std::vector<double> undo(const std::vector<double>& values) const;
};

struct ImageOptions {
  /// Each is empty, one value, or one for each channel of the input; on the scale 0..255, or both on that of 0..1.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool is_bgr = false;
  std::optional<Resize> resize;
  std::optional<double> crop_fraction;

  bool has_scaling() const { return !mean.empty() || !deviation.empty(); }
  bool is_given() const { return has_scaling() || is_bgr || resize || crop_fraction; }

  /// Without a mean and a deviation it leaves the pixels' values alone. Fails if their scale is in doubt.
  Normalization normalization(int channels) const;
  Framing framing() const;
  /// Fails with the usual choices, unless a mean or a deviation is given.
  void require_scaling(std::string_view input) const;
};

Resize parse_resize(std::string_view name);

}  // namespace hone::tools
