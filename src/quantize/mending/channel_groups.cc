#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/range.h"
#include "quantize/mending/measures.h"
#include "quantize/mending/output_parts.h"

namespace hone {
namespace {

/// In power, between one group's largest channel and the next one's smallest.
constexpr double kLeastGap = 100;
constexpr std::size_t kMostGroups = 8;
/// With fewer values in a channel, its size is chance.
constexpr std::int64_t kLeastValues = 8;

struct Channel {
  double power = 0;
  bool is_whole = true;
  Range range;
};

/// Empty unless the axis has one size in all samples.
std::vector<Channel> channels_along(std::span<const Tensor> values, int axis_from_end) {
  std::vector<Channel> channels(values[0].shape.end()[-axis_from_end]);
  std::int64_t count = 0;
  for (const Tensor& tensor : values) {
    if (tensor.shape.size() != values[0].shape.size() || tensor.shape.end()[-axis_from_end] != std::ssize(channels))
      return {};
    const std::int64_t run =
        element_count(tensor.shape, rank_of(tensor.shape) - axis_from_end + 1, rank_of(tensor.shape));
    for (std::int64_t at = 0; const float value : tensor.data.as<float>()) {
      Channel& channel = channels[at++ / run % std::ssize(channels)];
      if (is_mask_value(value)) continue;
      channel.power += double{value} * value;
      channel.is_whole &= value == std::trunc(value);
      channel.range.include({value, value});
    }
    count += tensor.elements();
  }
  return count >= kLeastValues * std::ssize(channels) ? channels : std::vector<Channel>();
}

ChannelGroups group_along(std::span<const Tensor> values, int axis_from_end) {
  const std::vector<Channel> channels = channels_along(values, axis_from_end);
  const auto counts = [&](std::size_t at) { return channels[at].is_whole && channels[at].range.width() > 1; };
  std::vector<std::size_t> order(channels.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t at) { return channels[at].power == 0; });
  std::ranges::sort(order, {}, [&](std::size_t at) { return std::tuple(counts(at), -channels[at].power, at); });
  ChannelGroups groups{axis_from_end, std::vector<std::uint8_t>(channels.size())};
  for (std::size_t place = 0; place < order.size(); ++place) {
    const std::size_t at = order[place];
    const bool starts = place == 0 || counts(at) != counts(order[place - 1]) ||
                        (!counts(at) && channels[at].power * kLeastGap < channels[order[place - 1]].power);
    if (starts && groups.names.size() < kMostGroups)
      groups.names.push_back(
          fmt::format("index {} of axis {}, and its like", at, rank_of(values[0].shape) - axis_from_end));
    groups.labels[at] = static_cast<std::uint8_t>(groups.names.size());
  }
  return groups.names.size() > 1 ? groups : ChannelGroups();
}

}  // namespace

ChannelGroups group_channels(std::span<const Tensor> values) {
  // A class that the samples lack has tiny probabilities, whose digits nobody needs.
  const auto holds_probabilities = [](const Tensor& tensor) {
    return std::ranges::all_of(tensor.data.as<float>(), [](float value) { return value >= 0 && value <= 1; });
  };
  if (std::ranges::all_of(values, holds_probabilities)) return {};
  for (int axis_from_end = 1; axis_from_end <= rank_of(values[0].shape); ++axis_from_end) {
    if (values[0].shape.end()[-axis_from_end] < 2) continue;
    if (ChannelGroups groups = group_along(values, axis_from_end); !groups.labels.empty()) return groups;
  }
  return {};
}

std::vector<std::uint8_t> ChannelGroups::spread_over(const Shape& shape) const {
  const std::int64_t run = element_count(shape, rank_of(shape) - axis_from_end + 1, rank_of(shape));
  std::vector<std::uint8_t> spread(element_count(shape));
  for (std::int64_t at = 0; at < std::ssize(spread); ++at) spread[at] = labels[at / run % std::ssize(labels)];
  return spread;
}

}  // namespace hone
