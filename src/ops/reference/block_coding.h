#pragma once

namespace hone {

/// Activations get a scale for this many values, where the weights are blockwise.
inline constexpr int kBlockValues = 32;

/// How a row of blockwise weights is made of unsigned codes: scale * (code - offset) + minimum.
struct BlockCoding {
  int bits;
  int offset;
  /// The values that share a scale, and those that share a stored float. They differ only where scales are nested: a
  /// group's scale and minimum are then the span's, times small integers of its own.
  int group;
  int span = group;
  bool has_minimums = false;
  /// Otherwise they are float16.
  bool has_float32_scales = false;
};

}  // namespace hone
