// CONV_3D (weights DHWIO) and CONV_3D_TRANSPOSE (DHWOI), on NDHWC volumes. Both slide a window over a large volume,
// the input of the one and the output of the other, and have a small volume with a cell for each place of the window.

#include <array>

#include "ops/layout/window.h"
#include "ops/reference/dot.h"
#include "ops/reference/linear.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

WindowAxis slide(const NodeView& node, const Shape& large, const Shape& filter, int axis) {
  const std::array strides = {opt::stride_d, opt::stride_h, opt::stride_w};
  const std::array dilations = {opt::dilation_d, opt::dilation_h, opt::dilation_w};
  if (filter[axis] == kUnknownSize) return {.output = kUnknownSize};
  return WindowAxis::slide(large[axis + 1], filter[axis], node.option(strides[axis]), node.option(dilations[axis]),
                           node.option(opt::padding));
}

Shape small_shape(const ShapeContext& context, const Shape& large) {
  const Shape& filter = context.shape(1, 5);
  require(element_count(filter) != 0, "its weights are empty");
  unify_sizes(large[4], filter[3], "the channels of the volume and of the weights");
  Shape small = {large[0], 0, 0, 0, filter[4]};
  for (int axis = 0; axis < 3; ++axis) small[axis + 1] = slide(context, large, filter, axis).output;
  return small;
}

Shapes conv_3d_shape(const ShapeContext& context) {
  const Shape small = small_shape(context, context.shape(0, 5));
  check_bias(context, 2, small[4]);
  return {small};
}

Shapes transposed_3d_shape(const ShapeContext& context) {
  Shape large(5, kUnknownSize);
  if (const auto sizes = context.ints(0)) {
    require(sizes->size() == 5, "its output shape has {} sizes, not 5", sizes->size());
    std::transform(sizes->begin(), sizes->end(), large.begin(), to_size);
  }
  const Shape small = small_shape(context, large);
  for (int axis = 0; axis < 5; ++axis) {
    unify_sizes(context.shape(2, 5)[axis], small[axis],
                "the size of the input and that which the output shape implies");
  }
  check_bias(context, 3, large[4]);
  return {large};
}

/// `visit(large, tap, small)` gets the offsets of two cells and of the weights between them.
template <class Visit>
Kernel convolve_3d(const NodeView& node, const Shape& large, int bias, Visit visit) {
  const Shape& filter = node.input(1).shape;
  return [z = slide(node, large, filter, 0), y = slide(node, large, filter, 1), x = slide(node, large, filter, 2),
          cells = element_count(node.op() == Op::CONV_3D ? node.output().shape : node.input(2).shape, 0, 4), filter,
          bias, count = node.output().elements(), channels = node.output().shape[4],
          bounds = float_bounds(node.option(opt::activation)), visit](const Operands& io) {
    auto* output = io.out<float>();
    for (std::int64_t start = 0; start < count; start += channels)
      start_from_bias(io.in<float>(bias), channels, output + start);
    for (int cell = 0; cell < cells; ++cell) {
      const int at_x = cell % x.output;
      const int at_y = cell / x.output % y.output;
      const int at_z = cell / x.output / y.output % z.output;
      const int batch = cell / x.output / y.output / z.output;
      const Interval layers = z.valid_taps(at_z);
      const Interval rows = y.valid_taps(at_y);
      const Interval columns = x.valid_taps(at_x);
      for (int layer = layers.begin; layer < layers.end; ++layer) {
        for (int row = rows.begin; row < rows.end; ++row) {
          const int line = (batch * z.input + z.source(at_z, layer)) * y.input + y.source(at_y, row);
          for (int column = columns.begin; column < columns.end; ++column) {
            visit(io, (line * x.input + x.source(at_x, column)) * filter[3],
                  ((layer * y.taps + row) * x.taps + column) * filter[3] * filter[4], cell * filter[4]);
          }
        }
      }
    }
    for (float& value : std::span(output, count)) value = bounds.clamp(value);
  };
}

Kernel conv_3d(const NodeView& node) {
  return convolve_3d(node, node.input(0).shape, 2,
                     [depth = node.input(1).shape[3], channels = node.input(1).shape[4]](const Operands& io, int large,
                                                                                         int tap, int small) {
                       const float* weights = io.in<float>(1) + tap;
                       for (const float value : std::span(io.in<float>(0) + large, depth)) {
                         for (float& sum : std::span(io.out<float>() + small, channels)) sum += value * *weights++;
                       }
                     });
}

Kernel transposed_3d(const NodeView& node) {
  return convolve_3d(node, node.output().shape, 3,
                     [channels = node.input(1).shape[3], depth = node.input(1).shape[4]](const Operands& io, int large,
                                                                                         int tap, int small) {
                       for (int channel = 0; channel < channels; ++channel) {
                         io.out<float>()[large + channel] +=
                             dot(io.in<float>(2) + small, io.in<float>(1) + tap + channel * depth, depth);
                       }
                     });
}

std::int64_t volume_multiply_adds(const NodeView& node) {
  const Tensor& small = node.op() == Op::CONV_3D ? node.output() : node.input(2);
  return element_count(small.shape, 0, 4) * node.input(1).elements();
}

}  // namespace

[[gnu::cold]] std::vector<Operator> convolution_3d_operators() {
  const OptionTable options = {
      106,
      {{0, opt::padding},
       {1, opt::stride_d},
       {2, opt::stride_w},
       {3, opt::stride_h},
       {4, opt::activation},
       {5, opt::dilation_d},
       {6, opt::dilation_w},
       {7, opt::dilation_h}},
      false,
      "padding+1 stride_w stride_h stride_d dilation_w_factor dilation_h_factor dilation_d_factor ..."};
  return {{.code = Op::CONV_3D,
           .options = options,
           .inputs = {2, 3},
           .shape = conv_3d_shape,
           .variants = {{{f32}, {f32}, 1, conv_3d}},
           .multiply_adds = volume_multiply_adds},
          {.code = Op::CONV_3D_TRANSPOSE,
           .options = options,
           .inputs = {3, 4},
           .shape = transposed_3d_shape,
           .variants = {{{i32, f32}, {f32}, 1, transposed_3d}},
           .multiply_adds = volume_multiply_adds}};
}

}  // namespace hone
