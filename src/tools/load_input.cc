#include "tools/load_input.h"

#include <algorithm>
#include <cmath>

#include "base/file.h"
#include "base/text.h"
#include "formats/samples/image.h"
#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "tools/compare/matching.h"
#include "tools/console.h"

namespace hone::tools {
namespace {

std::string describe_input(const Tensor& input) {
  return fmt::format("input {} takes {}", quote(input.name), format_type(input.type, input.shape));
}

void load_array(const NpyArray& array, const Tensor& input, std::span<std::byte> buffer) {
  require(fit_input(array.shape(), input) == input.shape, "it has shape {}, but {}", to_string(array.shape()),
          describe_input(input));
  const std::vector<std::byte> data = array.read(0, input.elements());
  if (array.type() == input.type || !holds_quantized_values(input)) {
    return cast_values(array.type(), data, input.type, buffer);
  }
  // Other integers could be meant as stored or as real values.
  require(is_float(array.type()), "it holds {}, but {}; give that type for stored values, or floats to be quantised",
          type_name(array.type()), describe_input(input));
  store_real_values(stored_values(array.type(), data), input, buffer);
}

bool counts_channels(std::int32_t size) { return size == 1 || size == 3 || size == 4; }

/// As ONNX models take images.
bool has_channels_first(const Shape& shape) {
  return shape.size() == 4 && shape[0] == 1 && counts_channels(shape[1]) && !counts_channels(shape[3]);
}

std::vector<double> for_each_channel(const std::vector<double>& given, double absent, int channels,
                                     std::string_view flag) {
  if (given.size() <= 1) return std::vector<double>(channels, given.empty() ? absent : given[0]);
  require(std::ssize(given) == channels, "{} has {} values, but the input has {}", flag, given.size(),
          count_of(channels, "channel"));
  return given;
}

void load_image(const Bytes& file, const Tensor& input, const PixelScaling& scaling, std::span<std::byte> buffer) {
  const ImageSize size = image_size_of(input);
  const std::vector<std::uint8_t> pixels = decode_image(file, size);
  std::vector<double> values(pixels.begin(), pixels.end());
  const auto in_layout = [&] {
    const Relayout move = has_channels_first(input.shape) ? Relayout::kChannelsFirst : Relayout::kNone;
    return relayout(std::move(values), {1, size.height, size.width, size.channels}, move);
  };
  if (!scaling.is_given()) {
    if (input.type == DataType::kInt8) {
      for (double& value : values) value -= 128;
    }
    return store_values(in_layout(), input.type, buffer);
  }
  const std::vector<double> mean = for_each_channel(scaling.mean, 0, size.channels, "--mean");
  const std::vector<double> deviation = for_each_channel(scaling.deviation, 1, size.channels, "--std");
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::size_t channel = index % size.channels;
    values[index] = (values[index] - mean[channel]) / deviation[channel];
    require(std::isfinite(values[index]), "--mean {} and --std {} give no finite value", mean[channel],
            deviation[channel]);
  }
  store_real_values(in_layout(), input, buffer);
}

void load_raw(const Bytes& file, const Tensor& input, std::span<std::byte> buffer) {
  require(file.size() == buffer.size(), "read as raw data it has {} bytes, but {}, which is {} bytes", file.size(),
          describe_input(input), buffer.size());
  std::copy_n(file.data(), file.size(), buffer.begin());
}

}  // namespace

ImageSize image_size_of(const Tensor& input) {
  const Shape& shape = input.shape;
  const bool ends_in_channels = shape.size() >= 3 && counts_channels(shape.back());
  if (input.elements() > 0) {
    if (has_channels_first(shape)) return {shape[2], shape[3], shape[1]};
    if (shape.size() == 4 && shape[0] == 1 && ends_in_channels) return {shape[1], shape[2], shape[3]};
    if (shape.size() == 3 && ends_in_channels) return {shape[0], shape[1], shape[2]};
    if (shape.size() == 3 && shape[0] == 1) return {shape[1], shape[2], 1};
  }
  fail("an image fills [1, height, width, channels] with 1, 3 or 4 channels, or has those first, but {}",
       describe_input(input));
}

std::optional<Shape> fit_input(std::span<const std::int32_t> given, const Tensor& input) {
  Shape shape(given.begin(), given.end());
  if (shape.size() + 1 == input.shape.size()) shape.insert(shape.begin(), 1);
  const auto is_allowed = [](std::int32_t size, std::int32_t stated) {
    return stated == kUnknownSize || stated == size;
  };
  if (shape == input.shape || (!input.signature.empty() && std::ranges::equal(shape, input.signature, is_allowed))) {
    return shape;
  }
  return std::nullopt;
}

Shape shape_for_file(const std::filesystem::path& path, const Tensor& input) {
  if (input.signature.empty() || is_image_name(path)) return input.shape;
  const Bytes file = map_file(path);
  if (!NpyArray::has_magic(file)) return input.shape;
  const Shape shape = in_context([&] { return path.string(); }, [&] { return NpyArray(file).shape(); });
  return fit_input(shape, input).value_or(input.shape);
}

void load_input(const std::filesystem::path& path, const Tensor& input, const PixelScaling& scaling,
                std::span<std::byte> buffer) {
  const Bytes file = map_file(path);
  in_context([&] { return path.string(); },
             [&] {
               if (is_image_name(path)) return load_image(file, input, scaling, buffer);
               if (NpyArray::has_magic(file) || to_lower(path.extension().string()) == ".npy") {
                 return load_array(NpyArray(file), input, buffer);
               }
               load_raw(file, input, buffer);
             });
}

}  // namespace hone::tools
