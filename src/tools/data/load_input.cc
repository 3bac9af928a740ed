#include "tools/data/load_input.h"

#include <algorithm>
#include <cmath>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/samples/image_file.h"
#include "formats/samples/values.h"
#include "formats/samples/wav.h"
#include "graph/open_shape.h"
#include "tools/data/load_image.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/sample_folder.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

std::string describe_input(const Tensor& input) {
  return fmt::format("input {} takes {}", quote(input.name), format_type(input.type, open_shape(input)));
}

/// The shape for so many elements, if one open axis tells it. The batch stays 1, since a file of wider elements would
/// pass for a larger batch.
std::optional<Shape> fit_length(std::int64_t elements, const Tensor& input) {
  if (elements == input.elements()) return input.shape;
  Shape shape = open_shape(input);
  if (shape.size() > 1 && shape[0] == kUnknownSize) shape[0] = 1;
  if (std::ranges::count(shape, kUnknownSize) != 1) return std::nullopt;
  std::int32_t& length = *std::ranges::find(shape, kUnknownSize);
  length = 1;
  const std::int64_t step = element_count(shape);
  if (elements == 0 || step == 0 || elements % step != 0) return std::nullopt;
  length = to_size(elements / step);
  return shape;
}

void require_pixels(std::span<const double> values, const Tensor& input) {
  // The largest value that ImageNet's normalisation gives is 2.64.
  constexpr double kLargestNormalized = 3;
  // What bicubic resizing in floats can add at an edge.
  constexpr double kOvershoot = 48;
  if (values.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(values);
  const auto is_whole = [](double value) { return value == std::round(value); };
  const bool looks_normalized = highest < kLargestNormalized && (lowest < 0 || !std::ranges::all_of(values, is_whole));
  require(!looks_normalized && lowest > -kOvershoot && highest < 255 + kOvershoot,
          "it holds {:.3g}..{:.3g}, but input {} takes raw pixels of 0..255, since its normalisation is folded", lowest,
          highest, quote(input.name));
}

Tensor load_recording(const std::filesystem::path& path, Tensor input) {
  constexpr double kFullScale = 1 << 15;
  std::vector<double> values = read_recording(path);
  const std::optional<Shape> shape = fit_length(std::ssize(values), input);
  require(shape && std::ranges::count_if(*shape, [](std::int32_t size) { return size > 1; }) <= 1,
          "the recording has {}, but {}", count_of(values.size(), "frame"), describe_input(input));
  input.shape = *shape;
  if (input.type == DataType::kInt16 && !input.is_quantized()) {
    for (double& value : values) value = std::clamp(std::round(value * kFullScale), -kFullScale, kFullScale - 1);
  }
  return with_elements(std::move(input), DataType::kFloat64, std::as_bytes(std::span(values)));
}

}  // namespace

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

Shape shape_for_array(const Shape& given, const Tensor& input) {
  const std::optional<Shape> shape = fit_input(given, input);
  if (!shape) fail("it has shape {}, but {}", to_string(given), describe_input(input));
  return *shape;
}

Tensor with_elements(Tensor form, DataType type, std::span<const std::byte> data) {
  const bool is_real = is_float(type) || (type == DataType::kUInt8 && form.type != type);
  if (is_float(type) && folded_into(form) != nullptr) require_pixels(stored_values(type, data), form);
  std::vector<std::byte> buffer(form.byte_size());
  if (is_real && holds_quantized_values(form)) {
    store_real_values(stored_values(type, data), form, buffer);
  } else {
    cast_values(type, data, form.type, buffer);
  }
  form.data = Bytes(std::move(buffer));
  return form;
}

Tensor load_array(const NpyArray& array, Tensor input) {
  input.shape = shape_for_array(array.shape(), input);
  // Other integers could be meant as stored or as real values.
  const bool are_pixels = array.type() == DataType::kUInt8 && folded_into(input) != nullptr;
  require(array.type() == input.type || is_float(array.type()) || are_pixels || !holds_quantized_values(input),
          "it holds {}, but {}; give that type for stored values, or floats to be quantised", type_name(array.type()),
          describe_input(input));
  const std::vector<std::byte> data = array.read(0, input.elements());
  return with_elements(std::move(input), array.type(), data);
}

Tensor load_raw(Bytes data, Tensor input) {
  if (data.size() != input.byte_size()) {
    const std::size_t width = element_size(input.type);
    const bool is_whole = width > 0 && data.size() % width == 0;
    const std::optional<Shape> shape =
        is_whole ? fit_length(static_cast<std::int64_t>(data.size() / width), input) : std::nullopt;
    require(shape.has_value(), "read as raw data it has {} bytes, but {}, {}", data.size(), describe_input(input),
            input.signature.empty() ? fmt::format("which is {} bytes", input.byte_size())
                                    : "whose open sizes that does not tell; a .npy file has its shape");
    input.shape = *shape;
  }
  input.data = std::move(data);
  return input;
}

Tensor load_input(const std::filesystem::path& path, const Tensor& input, const ImageOptions& images) {
  const Bytes file = map_file(path);
  const auto load = [&] {
    // Raw values can start with any bytes.
    const bool fits_raw = file.size() == input.byte_size() && !is_image_name(path);
    if (!fits_raw && !image_format(file.text()).empty()) return load_image(file, input, images);
    if (NpyArray::has_magic(file) || has_extension(path, ".npy")) return load_array(NpyArray(file), input);
    if (is_image_name(path)) return load_image(file, input, images);
    return is_recording_name(path) ? load_recording(path, input) : load_raw(Bytes::copy_of(file.view()), input);
  };
  Tensor loaded = in_context([&] { return path.string(); }, load);
  file.check_unchanged();
  return loaded;
}

std::string sample_rate_warning(const std::filesystem::path& path) {
  constexpr int kSpeechRate = 16000;
  if (!is_recording_name(path)) return "";
  const int rate = in_context([&] { return path.string(); }, [&] { return sample_rate_of(path); });
  if (rate == kSpeechRate) return "";
  return fmt::format("{}: it is at {} Hz, and is not resampled; most speech models take {}", path.string(), rate,
                     kSpeechRate);
}

}  // namespace hone::tools
