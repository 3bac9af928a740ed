#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/bytes.h"

namespace hone {

struct ImageSize {
  int height = 0;
  int width = 0;
  /// 1 for grey, 3 for RGB, 4 for RGBA.
  int channels = 0;
};

/// By the extension: raw tensors can start with any bytes.
bool is_image_name(const std::filesystem::path& path);

/// The pixels by rows, stretched to `size` with a bilinear filter that widens when it shrinks.
std::vector<std::uint8_t> decode_image(const Bytes& file, ImageSize size);

}  // namespace hone
