// The geometry of a window that slides over an NHWC image: convolutions and pools, in every backend.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "graph/topology.h"
#include "ops/schema/shape_rule.h"

namespace hone {

/// The indices [begin, end).
struct Interval {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
};

struct WindowAxis {
  int input = 1;
  int output = 1;
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  /// Cells of padding before the input. SAME puts the odd one at the end.
  int padding = 0;

  /// `input` may be kUnknownSize, and then so is the output. Fails on a window that does not fit.
  static WindowAxis slide(int input, int taps, int stride, int dilation, Padding padding);

  /// The input cells from a window's first tap to its last.
  int extent() const { return (taps - 1) * dilation + 1; }
  /// Where a tap of an output's window lies in the input; outside 0..input it is padding.
  int source(int out, int tap) const { return out * stride - padding + tap * dilation; }
  /// The cells, padding included, that a range of outputs needs.
  Interval needs(Interval outputs) const { return {source(outputs.begin, 0), source(outputs.end - 1, taps - 1) + 1}; }
  /// The cells of padding that are read after the input.
  int padding_after() const { return std::max(needs({0, output}).end - input, 0); }

  /// The taps of an output's window that lie inside the input.
  Interval valid_taps(int out) const {
    const int first = source(out, 0);
    const int begin = first < 0 ? std::min((dilation - 1 - first) / dilation, taps) : 0;
    return {begin, std::clamp((input - first + dilation - 1) / dilation, begin, taps)};
  }
};

/// On a VALID convolution that was SAME, and now follows a PAD: an empty image still gives an empty result.
struct PaddedAsSame {};

struct Window {
  WindowAxis y;
  WindowAxis x;

  /// With the node's strides, dilations and padding, over an NHWC shape.
  static Window slide(const NodeView& node, const Shape& image, int height, int width);
  /// The window of a CONV_2D or DEPTHWISE_CONV_2D, which its weights give, or of a pool, which its options give.
  static Window of(const NodeView& node);

  /// Slides over the input of a PAD instead of its output.
  void absorb(const NodeView& pad);
};

/// If the node is a PAD of an image's rows and columns with real zeros, and only a convolution reads it: that one.
std::optional<NodeView> convolution_after_pad(const NodeView& node, const Uses& uses);

}  // namespace hone
