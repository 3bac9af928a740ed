#include "tools/data/load_image.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/samples/values.h"
#include "tools/data/image_layout.h"
#include "tools/data/pixel_inputs.h"

namespace hone::tools {
namespace {

bool scales_alike(const Normalization& a, const Normalization& b) {
  // The same figures may be given on the other scale.
  const auto is_near = [](double x, double y) { return std::abs(x - y) < 0.01; };
  return std::ranges::equal(a.mean, b.mean, is_near) && std::ranges::equal(a.deviation, b.deviation, is_near);
}

/// What is left to do to the pixels. Flags that repeat what is folded are those of the model's original.
Normalization normalization_for(const Tensor& input, const ImageOptions& options, int channels) {
  Normalization asked = options.normalization(channels);
  const Normalization* folded = folded_into(input);
  if (folded == nullptr) return asked;
  Normalization none = ImageOptions().normalization(channels);
  require((scales_alike(asked, none) || scales_alike(asked, *folded)) && (folded->is_bgr || !asked.is_bgr),
          "input {} takes raw pixels, since another normalisation is folded into the model; leave out --mean, --std "
          "and --bgr",
          quote(input.name));
  return none;
}

/// Its range is that of pixels, or as much of it as calibration saw.
bool is_quantized_for_pixels(const Tensor& input) {
  return holds_quantized_values(input) && input.quantization.scales.size() == 1 &&
         input.zero_point() == (input.type == DataType::kInt8 ? -128 : 0) && input.scale() > 0.75F &&
         input.scale() <= 1;
}

/// Whether to quantise by it, or to store the pixels themselves. That is right to within rounding where the two agree,
/// and what the makers meant where most pixels would fall outside the range: other readers ignore it for 8 bits.
bool is_needed_for_8_bits(const Normalization& stored, const Tensor& input) {
  if (!holds_quantized_values(input) || input.quantization.scales.size() != 1) return false;
  const double lowest = input.type == DataType::kInt8 ? -128 : 0;
  bool differs = false;
  for (std::size_t channel = 0; channel < stored.mean.size(); ++channel) {
    const auto level = [&](double pixel) {
      return (pixel - stored.mean[channel]) / stored.deviation[channel] / input.scale() +
             static_cast<double>(input.zero_point()) - lowest;
    };
    constexpr double kWidestSpan = 8 * 255;
    if (std::abs(level(255) - level(0)) > kWidestSpan) return false;
    differs |= std::abs(level(0)) > 1.5 || std::abs(level(255) - 255) > 1.5;
  }
  return differs;
}

}  // namespace

Tensor load_image(const Bytes& file, Tensor input, const ImageOptions& options) {
  const ImageLayout layout = ImageLayout::of(input);
  Normalization normalization = normalization_for(input, options, layout.size.channels);
  bool is_scaled = options.has_scaling() || folded_into(input) != nullptr;
  if (const std::optional<Normalization> stored = is_scaled ? std::nullopt : scaling_in_place_of(options, input)) {
    is_scaled =
        is_8_bit(input.type) ? is_needed_for_8_bits(*stored, input) : is_float(input.type) || input.is_quantized();
    if (is_scaled) normalization = *stored;
    normalization.is_bgr = stored->is_bgr;
  }
  if (!is_scaled && (is_float(input.type) || (input.is_quantized() && !is_8_bit(input.type))))
    options.require_scaling(input.name);

  const Image image = decode_image(file, layout.size, options.framing());
  input.shape = layout.shape_for(image.size);
  std::vector<double> values =
      layout.from_channels_last(normalization.apply({image.pixels.begin(), image.pixels.end()}), input.shape);
  std::vector<std::byte> buffer(input.byte_size());
  if (is_scaled || is_quantized_for_pixels(input)) {
    store_real_values(values, input, buffer);
  } else {
    if (input.type == DataType::kInt8) {
      for (double& value : values) value -= 128;
    }
    store_values(values, input.type, buffer);
  }
  input.data = Bytes(std::move(buffer));
  input.annotations.set(FromImage{});
  return input;
}

}  // namespace hone::tools
