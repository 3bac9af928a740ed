// Where the pixels of a resized image come from.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<bool> align_corners{"align_corners"};
inline constexpr OptionKey<bool> half_pixel_centers{"half_pixel_centers"};
}  // namespace opt

/// An output row or column as a blend of two of the input's.
template <class Weight>
struct Blend {
  std::int32_t first;
  std::int32_t second;
  Weight second_weight;
};

/// The rows (axis 1) or the columns (axis 2) of a resize node whose output is not empty.
class ResizeAxis {
 public:
  /// A weight of 1 in fixed_blends().
  static constexpr int kFixedOne = 1 << 10;

  ResizeAxis(const NodeView& node, int axis);

  std::int32_t nearest(std::int64_t index) const;
  std::vector<Blend<float>> blends() const;
  /// For INT8 and INT16, where LiteRT rounds the ratio of the sizes to fixed point too.
  std::vector<Blend<std::int32_t>> fixed_blends() const;

 private:
  std::int32_t input_size_;
  std::int32_t output_size_;
  bool aligns_corners_;
  bool uses_centers_;
  /// So many input pixels correspond to so many output pixels.
  std::int64_t input_span_;
  std::int64_t output_span_;
  float ratio_;
};

}  // namespace hone
