#include "formats/samples/image.h"

// The prebuilt resizer aborts at some ratios, such as 7 to 5, on a sum of weights that it goes on to normalise.
#define STBIR_ASSERT(condition) static_cast<void>(sizeof(condition))
#define STB_IMAGE_RESIZE_STATIC
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "formats/samples/image_file.h"

namespace hone {
namespace {

/// As YOLO's letterbox.
constexpr std::uint8_t kLetterboxGrey = 114;

std::size_t bytes_of(ImageSize size) { return static_cast<std::size_t>(size.height) * size.width * size.channels; }

/// A thin picture or a small crop can ask for any size.
ImageSize checked_size(double height, double width, int channels) {
  height = std::max(height, 1.0);
  width = std::max(width, 1.0);
  require(height * width <= kMostImagePixels, "cannot resize the image to {}x{}, which is too large", width, height);
  return {static_cast<int>(height), static_cast<int>(width), channels};
}

ImageSize with_open_sizes(ImageSize wanted, ImageSize own) {
  if (wanted.height >= 0 && wanted.width >= 0) return wanted;
  if (wanted.height < 0 && wanted.width < 0) return own;
  const double scale = wanted.height < 0 ? 1.0 * wanted.width / own.width : 1.0 * wanted.height / own.height;
  return checked_size(std::round(own.height * scale), std::round(own.width * scale), own.channels);
}

/// The size of the whole picture, before it is cropped or padded. It rounds as torchvision and YOLO do.
ImageSize scaled_size(ImageSize own, ImageSize frame, Framing framing) {
  if (framing.resize == Resize::kStretch) return frame;
  if (framing.resize == Resize::kLetterbox) {
    const double scale = std::min(1.0 * frame.height / own.height, 1.0 * frame.width / own.width);
    return checked_size(std::nearbyint(own.height * scale), std::nearbyint(own.width * scale), own.channels);
  }
  const double height = std::round(frame.height / framing.crop_fraction);
  const double width = std::round(frame.width / framing.crop_fraction);
  return checked_size(std::max(height, std::floor(width * own.height / own.width)),
                      std::max(width, std::floor(height * own.width / own.height)), own.channels);
}

Image resized(const std::uint8_t* pixels, ImageSize own, ImageSize size) {
  if (own.height == size.height && own.width == size.width) return {size, {pixels, pixels + bytes_of(size)}};
  Image result{size, std::vector<std::uint8_t>(bytes_of(size))};
  const int done = stbir_resize_uint8_generic(
      pixels, own.width, own.height, 0, result.pixels.data(), size.width, size.height, 0, size.channels,
      STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr);
  require(done != 0, "cannot resize the image from {}x{} to {}x{}", own.width, own.height, size.width, size.height);
  return result;
}

/// Crops what is over, and pads what is missing.
Image centred(const Image& image, ImageSize frame) {
  const auto cropped = [](int own, int wanted) {
    return static_cast<int>(std::nearbyint(std::max(own - wanted, 0) / 2.0));
  };
  const auto padded = [](int own, int wanted) { return std::max(wanted - own, 0) / 2; };
  const auto offset = [](ImageSize size, int row, int column) {
    return (static_cast<std::size_t>(row) * size.width + column) * size.channels;
  };
  const ImageSize own = image.size;
  Image result{frame, std::vector<std::uint8_t>(bytes_of(frame), kLetterboxGrey)};
  for (int row = 0; row < std::min(own.height, frame.height); ++row) {
    std::copy_n(&image.pixels[offset(own, cropped(own.height, frame.height) + row, cropped(own.width, frame.width))],
                std::min(own.width, frame.width) * frame.channels,
                &result.pixels[offset(frame, padded(own.height, frame.height) + row, padded(own.width, frame.width))]);
  }
  return result;
}

}  // namespace

Image decode_image(const Bytes& file, ImageSize size, Framing framing) {
  const Image own = read_image(file, size.channels);
  const ImageSize frame = with_open_sizes(size, own.size);
  return centred(resized(own.pixels.data(), own.size, scaled_size(own.size, frame, framing)), frame);
}

}  // namespace hone
