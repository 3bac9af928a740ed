// AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D. Padding takes no part: an average divides by the real cells only.

#include <cmath>
#include <limits>

#include "ops/layout/window.h"
#include "ops/reference/activation.h"
#include "ops/schema/operator.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

Shapes pool_shape(const ShapeContext& context) {
  const Shape& image = context.shape(0, 4);
  const Window window = Window::slide(context, image, context.option(opt::filter_h), context.option(opt::filter_w));
  return {{image[0], window.y.output, window.x.output, image[3]}};
}

struct Maximum {
  template <class Sum>
  static constexpr Sum kStart = std::numeric_limits<Sum>::lowest();
  template <class Sum>
  static Sum add(Sum sum, Sum value) {
    return std::max(sum, value);
  }
  template <class Sum>
  static Sum finish(Sum sum, std::int64_t /*cells*/) {
    return sum;
  }
};

struct Average {
  template <class Sum>
  static constexpr Sum kStart = 0;
  template <class Sum>
  static Sum add(Sum sum, Sum value) {
    return sum + value;
  }
  static float finish(float sum, std::int64_t cells) { return sum / static_cast<float>(cells); }
  static std::int64_t finish(std::int64_t sum, std::int64_t cells) {
    return (sum > 0 ? sum + cells / 2 : sum - cells / 2) / cells;
  }
};

struct RootMeanSquare {
  template <class Sum>
  static constexpr Sum kStart = 0;
  static float add(float sum, float value) { return sum + value * value; }
  static float finish(float sum, std::int64_t cells) { return std::sqrt(Average::finish(sum, cells)); }
};

template <class Reduction, class T, class Sum>
Kernel pool_as(const NodeView& node, Bounds<Sum> bounds) {
  return [window = Window::of(node), shape = node.output().shape, bounds](const Operands& io) {
    const int channels = shape[3];
    T* output = io.out<T>();
    for (int line = 0; line < shape[0] * shape[1]; ++line) {
      const int y = line % shape[1];
      const T* image = &io.in<T>(0)[line / shape[1] * window.y.input * window.x.input * channels];
      const Interval rows = window.y.valid_taps(y);
      for (int cell = 0; cell < shape[2] * channels; ++cell) {
        const int x = cell / channels;
        const Interval columns = window.x.valid_taps(x);
        Sum sum = Reduction::template kStart<Sum>;
        for (int row = rows.begin; row < rows.end; ++row) {
          for (int column = columns.begin; column < columns.end; ++column) {
            const int pixel = window.y.source(y, row) * window.x.input + window.x.source(x, column);
            sum = Reduction::add(sum, static_cast<Sum>(image[pixel * channels + cell % channels]));
          }
        }
        *output++ = static_cast<T>(bounds.clamp(Reduction::finish(sum, std::int64_t{rows.size()} * columns.size())));
      }
    }
  };
}

template <class Reduction>
Kernel pool(const NodeView& node) {
  const Activation activation = node.option(opt::activation);
  if (node.output().type == DataType::kFloat32) return pool_as<Reduction, float>(node, float_bounds(activation));
  const Bounds<std::int32_t> bounds = quantized_bounds(activation, node.output());
  return visit_type<std::int8_t, std::uint8_t, std::int16_t>(node.output().type, [&]<class T>(T) {
    return pool_as<Reduction, T>(node, Bounds<std::int64_t>{bounds.low, bounds.high});
  });
}

Kernel l2_pool(const NodeView& node) {
  return pool_as<RootMeanSquare, float>(node, float_bounds(node.option(opt::activation)));
}

Operator declare_pool(Op code, PrepareKernel reference) {
  return {.code = code,
          .options = {5,
                      {{0, opt::padding},
                       {1, opt::stride_w},
                       {2, opt::stride_h},
                       {3, opt::filter_w},
                       {4, opt::filter_h},
                       {5, opt::activation}},
                      false,
                      "padding+1 ..."},
          .shape = pool_shape,
          .variants = for_each_type({{f32 | u8, 1}, {i8, 2}, {i16, 3}}, {same}, {same}, reference),
          .quantization = {QuantizationRule::Kind::kPreserved}};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> pooling_operators() {
  Operator l2 = declare_pool(Op::L2_POOL_2D, l2_pool);
  l2.variants = {{{f32}, {f32}, 1, l2_pool}};
  l2.quantization = {};
  return {with(kHomogeneous | kAverages, declare_pool(Op::AVERAGE_POOL_2D, pool<Average>)),
          with(kHomogeneous | kKeepsExtreme, declare_pool(Op::MAX_POOL_2D, pool<Maximum>)), l2};
}

}  // namespace hone
