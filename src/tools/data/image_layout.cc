#include "tools/data/image_layout.h"

#include <algorithm>

#include "base/text.h"
#include "tools/compare/matching.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

bool counts_channels(std::int32_t size) { return size == 1 || size == 3 || size == 4; }

/// [pictures, channels, pixels]
Shape by_channel(const ImageLayout& layout, const Shape& shape) {
  const int rank = rank_of(shape);
  return {to_size(element_count(shape, 0, rank - 2) / layout.size.channels), layout.size.channels,
          to_size(element_count(shape, rank - 2, rank))};
}

}  // namespace

std::optional<ImageLayout> ImageLayout::find(const Tensor& input) {
  Shape sizes = open_shape(input);
  const bool has_batch_axis = sizes.size() == 4;
  if (has_batch_axis) sizes.erase(sizes.begin());
  if (sizes.size() != 3 || std::ranges::count(sizes, 0) > 0) return std::nullopt;
  // A batch of grey pictures.
  if (!has_batch_axis && sizes[0] == kUnknownSize && sizes[1] > 0 && sizes[2] > 0 && !counts_channels(sizes[2]))
    sizes[0] = 1;
  if (counts_channels(sizes[2])) return ImageLayout{{sizes[0], sizes[1], sizes[2]}, false, has_batch_axis};
  if (counts_channels(sizes[0])) return ImageLayout{{sizes[1], sizes[2], sizes[0]}, true, has_batch_axis};
  return std::nullopt;
}

ImageLayout ImageLayout::of(const Tensor& input) {
  const std::optional<ImageLayout> layout = find(input);
  if (layout && (!layout->has_batch_axis || open_shape(input)[0] <= 1)) return *layout;
  fail(
      "an image fills [1, height, width, channels] with 1, 3 or 4 channels, or has those first, but input {} takes "
      "{}{}",
      quote(input.name), format_type(input.type, open_shape(input)),
      input.signature.empty() ? "" : "; --input-shape fixes its open sizes");
}

Shape ImageLayout::shape_for(ImageSize picture) const {
  Shape shape = {picture.height, picture.width};
  shape.insert(has_channels_first ? shape.begin() : shape.end(), picture.channels);
  if (has_batch_axis) shape.insert(shape.begin(), 1);
  return shape;
}

std::vector<double> ImageLayout::from_channels_last(std::vector<double> values, const Shape& shape) const {
  if (!has_channels_first) return values;
  return relayout(std::move(values), relayout(by_channel(*this, shape), Relayout::kChannelsLast),
                  Relayout::kChannelsFirst);
}

std::vector<double> ImageLayout::to_channels_last(std::vector<double> values, const Shape& shape) const {
  if (!has_channels_first) return values;
  return relayout(std::move(values), by_channel(*this, shape), Relayout::kChannelsLast);
}

}  // namespace hone::tools
