#include "ops/layout/resize.h"

#include <algorithm>
#include <cmath>

namespace hone {

ResizeAxis::ResizeAxis(const NodeView& node, int axis)
    : input_size_(node.input(0).shape[axis]),
      output_size_(node.output().shape[axis]),
      aligns_corners_(node.option(opt::align_corners)),
      uses_centers_(node.option(opt::half_pixel_centers)),
      input_span_(input_size_ - (aligns_corners_ && output_size_ > 1 ? 1 : 0)),
      output_span_(output_size_ - (aligns_corners_ && output_size_ > 1 ? 1 : 0)),
      ratio_(static_cast<float>(input_span_) / static_cast<float>(output_span_)) {}

std::int32_t ResizeAxis::nearest(std::int64_t index) const {
  const float place = (static_cast<float>(index) + (uses_centers_ ? 0.5F : 0)) * ratio_;
  return static_cast<std::int32_t>(std::min<double>(aligns_corners_ ? std::round(place) : place, input_size_ - 1));
}

std::vector<Blend<float>> ResizeAxis::blends() const {
  const float shift = uses_centers_ ? 0.5F : 0;
  const auto inside = [&](double place) {
    return static_cast<std::int32_t>(std::clamp<double>(place, 0, input_size_ - 1));
  };
  std::vector<Blend<float>> blends(output_size_);
  for (std::int32_t index = 0; index < output_size_; ++index) {
    const float place = (static_cast<float>(index) + shift) * ratio_ - shift;
    blends[index] = {inside(place), inside(std::ceil(place)), place - static_cast<float>(inside(place))};
  }
  return blends;
}

std::vector<Blend<std::int32_t>> ResizeAxis::fixed_blends() const {
  const std::int64_t ratio = (input_span_ * kFixedOne + output_span_ / 2) / output_span_;
  const std::int64_t shift = uses_centers_ ? ratio / 2 - kFixedOne / 2 : 0;
  std::vector<Blend<std::int32_t>> blends(output_size_);
  for (std::int32_t index = 0; index < output_size_; ++index) {
    const auto place = std::clamp<std::int64_t>(index * ratio + shift, 0, std::int64_t{input_size_ - 1} * kFixedOne);
    blends[index] = {static_cast<std::int32_t>(place / kFixedOne),
                     static_cast<std::int32_t>((place + kFixedOne - 1) / kFixedOne),
                     static_cast<std::int32_t>(place % kFixedOne)};
  }
  return blends;
}

}  // namespace hone
