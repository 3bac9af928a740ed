// Fills a model's input from a .npy, image or raw file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "formats/samples/image.h"
#include "graph/graph.h"

namespace hone::tools {

/// A pixel stands for (pixel - mean) / deviation. Each is empty, one value, or one for each channel.
struct PixelScaling {
  std::vector<double> mean;
  std::vector<double> deviation;

  bool is_given() const { return !mean.empty() || !deviation.empty(); }
};

/// The shape that `input` must have to take an array of shape `given`, which may lack a leading batch axis of 1, and
/// have any size on an open axis. Nothing if it does not fit.
std::optional<Shape> fit_input(std::span<const std::int32_t> given, const Tensor& input);

/// The shape that `input` must have to take the file: its own, but for the open axes on which a .npy differs.
Shape shape_for_file(const std::filesystem::path& path, const Tensor& input);

/// The size in which `input` takes an image. Fails if it takes none.
ImageSize image_size_of(const Tensor& input);

void load_input(const std::filesystem::path& path, const Tensor& input, const PixelScaling& scaling,
                std::span<std::byte> buffer);

}  // namespace hone::tools
