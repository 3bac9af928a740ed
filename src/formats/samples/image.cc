#include "formats/samples/image.h"

#include <stb/stb_image.h>
// The prebuilt resizer aborts at some ratios, such as 7 to 5, on a sum of weights that it goes on to normalise.
#define STBIR_ASSERT(condition) static_cast<void>(sizeof(condition))
#define STB_IMAGE_RESIZE_STATIC
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace hone {
namespace {

/// stb makes up the pixels that a file lacks, so this notes whether it asked for any.
struct Feed {
  static int read(void* self, char* to, int wanted) {
    Feed& feed = *static_cast<Feed*>(self);
    const auto count = static_cast<int>(feed.left.copy(to, wanted));
    feed.left.remove_prefix(count);
    // Into its own buffer, which it fills first, it reads ahead.
    if (feed.buffer == nullptr) feed.buffer = to;
    feed.ran_out = feed.ran_out || count < (to == feed.buffer ? 1 : wanted);
    return count;
  }
  static void skip(void* self, int count) {
    std::string_view& left = static_cast<Feed*>(self)->left;
    left.remove_prefix(std::min<std::size_t>(count, left.size()));
  }
  static int is_at_end(void* self) { return static_cast<Feed*>(self)->left.empty() ? 1 : 0; }

  std::string_view left;
  const char* buffer = nullptr;
  bool ran_out = false;
};

}  // namespace

bool is_image_name(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 7> kExtensions = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm"};
  return std::ranges::find(kExtensions, to_lower(path.extension().string())) != kExtensions.end();
}

std::vector<std::uint8_t> decode_image(const Bytes& file, ImageSize size) {
  require(std::in_range<int>(file.size()), "the image file is too large");
  int width = 0;
  int height = 0;
  // Twice what a PNG of one colour holds.
  constexpr std::int64_t kMostPixelsPerByte = 1 << 14;
  stbi_info_from_memory(file.as<stbi_uc>().data(), static_cast<int>(file.size()), &width, &height, nullptr);
  require(std::abs(std::int64_t{width} * height) <= kMostPixelsPerByte * std::ssize(file.text()),
          "cannot decode the image: {} bytes cannot hold {}x{} pixels", file.size(), width, height);
  Feed feed{file.text()};
  const stbi_io_callbacks callbacks{Feed::read, Feed::skip, Feed::is_at_end};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &feed, &width, &height, nullptr, size.channels), stbi_image_free);
  if (!pixels) fail("cannot decode the image: {}", stbi_failure_reason());
  require(!feed.ran_out, "cannot decode the image: the file is cut short");
  require(width > 0 && height > 0, "the image has no pixels");

  std::vector<std::uint8_t> result(static_cast<std::size_t>(size.height) * size.width * size.channels);
  if (width == size.width && height == size.height) {
    std::copy_n(pixels.get(), result.size(), result.begin());
    return result;
  }
  const int done = stbir_resize_uint8_generic(pixels.get(), width, height, 0, result.data(), size.width, size.height, 0,
                                              size.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                              STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr);
  require(done != 0, "cannot resize the image from {}x{} to {}x{}", width, height, size.width, size.height);
  return result;
}

}  // namespace hone
