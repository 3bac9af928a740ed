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

}  // namespace

Tensor load_image(const Bytes& file, Tensor input, const ImageOptions& options) {
  const ImageLayout layout = ImageLayout::of(input);
  const Normalization normalization = normalization_for(input, options, layout.size.channels);
  const bool is_scaled = options.has_scaling() || folded_into(input) != nullptr;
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
