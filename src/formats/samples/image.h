#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace hone {

inline constexpr double kMostImagePixels = 1 << 28;

struct ImageSize {
  int height = 0;
  int width = 0;
  /// 1 for grey, 3 for RGB, 4 for RGBA.
  int channels = 0;
};

/// How a picture is brought to another aspect ratio.
enum class Resize { kStretch, kCrop, kLetterbox };

struct Framing {
  Resize resize = Resize::kStretch;
  /// Of the largest crop's sides, the part that is kept.
  double crop_fraction = 1;
};

struct Image {
  ImageSize size;
  /// By rows.
  std::vector<std::uint8_t> pixels;
};

/// Resizes with a bilinear filter that widens when it shrinks. A negative height or width follows from the other by the
/// picture's aspect ratio; if both are negative, the picture keeps its size.
Image decode_image(const Bytes& file, ImageSize size, Framing framing);

}  // namespace hone
