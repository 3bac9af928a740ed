#include "tools/data/image_options.h"

#include <algorithm>
#include <cmath>

#include "formats/text/spelling.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

constexpr double kWhite = 255;

std::vector<double> for_each_channel(const std::vector<double>& given, double absent, int channels,
                                     std::string_view flag) {
  if (given.size() <= 1) return std::vector<double>(channels, given.empty() ? absent : given[0]);
  require(std::ssize(given) == channels, "{} has {} values, but the input has {}", flag, given.size(),
          count_of(channels, "channel"));
  return given;
}

/// Whether they are for pixel / 255. No set of pictures varies by less than one level, or has a mean under one.
bool is_on_unit_scale(const Normalization& given) {
  // Above 1/127.5 and 1/58, which other tools take as factors; far below the deviation of any set of pictures.
  constexpr double kLeastDeviation = 0.02;
  const auto is_fraction = [](double deviation) { return std::abs(deviation) < 1; };
  const bool is_unit = std::ranges::any_of(given.deviation, is_fraction);
  for (std::size_t channel = 0; channel < given.mean.size(); ++channel) {
    const double mean = given.mean[channel];
    const double deviation = given.deviation[channel];
    require(std::isfinite(mean) && std::isfinite(deviation) && deviation != 0,
            "--mean {} and --std {} give no finite value", mean, deviation);
    require(std::abs(deviation) >= kLeastDeviation,
            "--std {} looks like a factor, but it divides; did you mean {:.4g}?", deviation, 1 / deviation);
    require(is_unit ? is_fraction(deviation) && mean >= 0 && mean <= 1 : mean <= 0 || mean >= 1,
            "--mean {} with --std {} mixes the scales 0..1 and 0..255; give all values on one, as in "
            "--mean 0.485 --std 0.229 or --mean 123.675 --std 58.395. A deviation of 1 on the first is --std 255",
            mean, deviation);
  }
  return is_unit;
}

}  // namespace

std::vector<double> Normalization::apply(const std::vector<double>& pixels) const {
  std::vector<double> values(pixels.size());
  for (std::size_t start = 0; start < values.size(); start += mean.size()) {
    for (std::size_t channel = 0; channel < mean.size(); ++channel)
      values[start + channel] = (pixels[start + source_of(channel)] - mean[channel]) / deviation[channel];
  }
  return values;
}

std::vector<double> Normalization::undo(const std::vector<double>& values) const {
  std::vector<double> pixels(values.size());
  for (std::size_t start = 0; start < values.size(); start += mean.size()) {
    for (std::size_t channel = 0; channel < mean.size(); ++channel)
      pixels[start + source_of(channel)] = values[start + channel] * deviation[channel] + mean[channel];
  }
  return pixels;
}

Normalization ImageOptions::normalization(int channels) const {
  require(!is_bgr || channels >= 3, "--bgr swaps red and blue, but the input has {}", count_of(channels, "channel"));
  Normalization result{for_each_channel(mean, 0, channels, "--mean"), for_each_channel(deviation, 1, channels, "--std"),
                       is_bgr};
  if (is_on_unit_scale(result)) {
    for (double& value : result.mean) value *= kWhite;
    for (double& value : result.deviation) value *= kWhite;
  }
  return result;
}

Framing ImageOptions::framing() const {
  if (!crop_fraction) return {resize.value_or(Resize::kStretch)};
  require(resize.value_or(Resize::kCrop) == Resize::kCrop, "--crop-fraction goes only with --resize crop");
  require(*crop_fraction > 0 && *crop_fraction <= 1,
          "--crop-fraction is {}, but must be over 0 and at most 1; a crop of 224 from 256 is 0.875", *crop_fraction);
  return {Resize::kCrop, *crop_fraction};
}

void ImageOptions::require_scaling(std::string_view input) const {
  if (has_scaling()) return;
  fail(
      "the model does not say what pixels stand for in input {}; give the scaling that it was trained with:\n"
      "  0..1        --mean 0 --std 255\n"
      "  -1..1       --mean 127.5 --std 127.5\n"
      "  ImageNet's  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375\n"
      "  raw pixels  --mean 0 --std 1",
      quote(input));
}

Resize parse_resize(std::string_view name) {
  return parse_choice<Resize>(
      name, {{"stretch", Resize::kStretch}, {"crop", Resize::kCrop}, {"letterbox", Resize::kLetterbox}});
}

}  // namespace hone::tools
