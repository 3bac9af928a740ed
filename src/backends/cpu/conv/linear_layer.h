// What the ways of doing a convolution have in common.
#pragma once

#include <optional>

#include "backends/cpu/packing/panels.h"
#include "backends/cpu/packing/pixel_share.h"
#include "backends/cpu/packing/requantizer.h"
#include "ops/reference/linear.h"

namespace hone::cpu {

struct PackedPanels {
  Panels panels;
  const std::byte* data;
  std::optional<PixelShare> share;
};

/// Made once, for a layer of 8 or 16 bits; null for floats.
const LinearQuantization* linear_quantization(const NodeView& node, const Toolkit& toolkit);

/// A signal that is stored as one row is seen as one column, since bands and chunks are whole rows.
Window as_column(const Window& window);

/// A convolution of constant weights in the type of its activations. A fully connected layer is one of 1 x 1 over an
/// image of one column. It refers to the graph, so layers keep only parts of it.
struct LinearLayer {
  /// `window` may include the padding of a PAD. Of `image`, only the batch and the channels count.
  static LinearLayer of_convolution(const NodeView& node, const Window& window, const Shape& image,
                                    const Toolkit& toolkit);
  static LinearLayer of_fully_connected(const NodeView& node, const Toolkit& toolkit);

  int taps() const { return window.y.taps * window.x.taps; }
  int groups() const { return input.channels / depth; }
  std::int64_t pixels() const { return std::int64_t{output.height} * output.width; }
  /// Neighbouring taps are one run if they lie side by side.
  int adjacent_taps() const {
    const bool is_column = input.width == 1 && output.width == 1 && window.x.taps == 1 && window.x.padding == 0;
    const WindowAxis& along = is_column ? window.y : window.x;
    return along.dilation == 1 && groups() == 1 ? along.taps : 1;
  }
  /// With fewer rows at a time, copying those between dilated taps would outweigh the work.
  int least_rows() const { return window.y.dilation > 1 ? std::max(window.y.extent() / window.y.stride, 1) : 1; }
  /// The zero point of 8-bit weights when they are seen as signed.
  int weight_zero() const;
  /// Whether it has 8 bits and the instruction set has a byte product that takes it.
  bool takes_int8(const KernelTable& kernels) const;
  Int8Input input_bytes() const;
  FloatClamp clamp() const;
  /// With no values yet.
  WeightMatrix weights(int taps_per_run) const;
  /// `matrix` is from weights(). A panel is as wide as the matrix kernel takes it, unless `vectors` is given.
  const PackedPanels& pack(const char* layout, const WeightMatrix& matrix, Operand operand, const Toolkit& toolkit,
                           int vectors = 0) const;
  /// Null for floats.
  const Requantizer* requantizer(const Toolkit& toolkit) const;
  /// With its frames and rows, and a cost for a product that does `products` in each vector operation.
  Layer layer(std::string kernel, double products) const;

  NodeView node;
  Window window;
  Frame input;
  Frame output;
  /// The input channels that one output channel reads.
  int depth;
  /// Null for floats.
  const LinearQuantization* quantization;
};

}  // namespace hone::cpu
