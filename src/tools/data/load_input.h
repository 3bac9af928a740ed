// A constant for a model's input, from a .npy, image, .wav or raw file. On an open axis it has the file's size.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "formats/samples/npy.h"
#include "graph/graph.h"
#include "tools/data/image_options.h"

namespace hone::tools {

/// The shape that `input` must have to take an array of shape `given`, which may lack a leading batch axis of 1, and
/// have any size on an open axis. Nothing if it does not fit.
std::optional<Shape> fit_input(std::span<const std::int32_t> given, const Tensor& input);

/// The same, but fails if it does not.
Shape shape_for_array(const Shape& given, const Tensor& input);

/// `form` with these elements. A quantised input takes floats and pixels as real values, and the rest as stored.
Tensor with_elements(Tensor form, DataType type, std::span<const std::byte> data);

Tensor load_array(const NpyArray& array, Tensor input);
Tensor load_raw(Bytes data, Tensor input);
Tensor load_input(const std::filesystem::path& path, const Tensor& input, const ImageOptions& images);

/// Recordings are never resampled, and a model does not state its rate. Empty unless this is one at an unusual rate.
std::string sample_rate_warning(const std::filesystem::path& path);

}  // namespace hone::tools
