// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR. Input 1 is the new height and width.

#include <algorithm>
#include <utility>

#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/layout/resize.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

Shapes resized(const ShapeContext& context) {
  const Shape& input = context.shape(0, 4);
  require(input[1] != 0 && input[2] != 0, "cannot resize an image with no pixels");
  require(context.op() != Op::RESIZE_BILINEAR || !context.option(opt::align_corners) ||
              !context.option(opt::half_pixel_centers),
          "cannot both align corners and use half-pixel centres");
  unify_sizes(context.shape(1, 1)[0], 2, "the numbers of new sizes and of an image's sides");
  const auto sizes = context.ints(1);
  if (!sizes) return {{input[0], kUnknownSize, kUnknownSize, input[3]}};
  require((*sizes)[0] > 0 && (*sizes)[1] > 0, "the new size {} by {} must be above 0", (*sizes)[0], (*sizes)[1]);
  return {{input[0], to_size((*sizes)[0]), to_size((*sizes)[1]), input[3]}};
}

Kernel resize_nearest(const NodeView& node) {
  return gather_by_axis(node,
                        [sides = std::array{ResizeAxis(node, 1), ResizeAxis(node, 2)}](int axis, std::int64_t index) {
                          return axis == 1 || axis == 2 ? sides[axis - 1].nearest(index) : index;
                        });
}

/// Stretches each input row that is needed once, and then blends pairs of such rows along their whole length.
template <class T, class Weight, class Mix, class Finish>
Kernel blend_rows(const NodeView& node, const std::vector<Blend<Weight>>& rows,
                  const std::vector<Blend<Weight>>& columns, Mix mix, Finish finish) {
  return [=, input = node.input(0).shape,
          scratch = std::vector<Weight>(2 * element_count(node.output().shape, 2, 4))](const Operands& io) mutable {
    const std::int64_t channels = input[3];
    const std::int64_t length = std::ssize(scratch) / 2;
    T* output = io.out<T>();
    for (std::int64_t image = 0; image < input[0]; ++image) {
      // The two rows of a blend are equal or neighbours, so even and odd rows each have a place of their own.
      std::array<std::int32_t, 2> held = {-1, -1};
      const auto stretched = [&](std::int32_t row) {
        Weight* const start = scratch.data() + row % 2 * length;
        if (std::exchange(held[row % 2], row) == row) return start;
        const T* source = io.in<T>(0) + (image * input[1] + row) * input[2] * channels;
        Weight* target = start;
        for (const Blend<Weight> column : columns) {
          const T* left = source + column.first * channels;
          const T* right = source + column.second * channels;
          for (std::int64_t channel = 0; channel < channels; ++channel)
            *target++ = mix(left[channel], right[channel], column.second_weight);
        }
        return start;
      };
      for (const Blend<Weight> row : rows) {
        const Weight* upper = stretched(row.first);
        const Weight* lower = stretched(row.second);
        for (std::int64_t index = 0; index < length; ++index)
          *output++ = finish(upper[index], lower[index], row.second_weight);
      }
    }
  };
}

Kernel float_bilinear(const NodeView& node) {
  const auto mix = [](float first, float second, float weight) { return first * (1 - weight) + second * weight; };
  return blend_rows<float>(node, ResizeAxis(node, 1).blends(), ResizeAxis(node, 2).blends(), mix, mix);
}

/// `Sum` holds an element times two weights.
template <class T, class Sum>
Kernel fixed_bilinear(const NodeView& node) {
  constexpr Sum kOne = ResizeAxis::kFixedOne;
  const auto mix = [](Sum first, Sum second, Sum weight) { return first * kOne + (second - first) * weight; };
  return blend_rows<T>(node, ResizeAxis(node, 1).fixed_blends(), ResizeAxis(node, 2).fixed_blends(), mix,
                       [mix](Sum upper, Sum lower, Sum weight) {
                         const Sum sum = mix(upper, lower, weight);
                         return static_cast<T>((sum + (sum > 0 ? kOne : -kOne) * (kOne / 2)) / (kOne * kOne));
                       });
}

/// LiteRT blends UINT8 in floats, so the order of the products and sums decides the last bit.
Kernel uint8_bilinear(const NodeView& node) {
  const Shape& input = node.input(0).shape;
  const std::int64_t channels = input[3];
  const std::int64_t length = input[2] * channels;
  return [rows = ResizeAxis(node, 1).blends(), columns = ResizeAxis(node, 2).blends(), input, channels, length,
          weighted = std::vector<float>(2 * length),
          line = std::vector<float>(node.output().shape[2] * channels)](const Operands& io) mutable {
    auto* output = io.out<std::uint8_t>();
    float* upper = weighted.data();
    float* lower = upper + length;
    for (std::int64_t image = 0; image < input[0]; ++image) {
      const auto weigh = [&](std::int32_t y, float weight, float* target) {
        const std::uint8_t* source = io.in<std::uint8_t>(0) + (image * input[1] + y) * length;
        std::transform(source, source + length, target,
                       [weight](std::uint8_t value) { return static_cast<float>(value) * weight; });
      };
      for (const Blend<float> row : rows) {
        weigh(row.first, 1 - row.second_weight, upper);
        weigh(row.second, row.second_weight, lower);
        float* __restrict sums = line.data();
        for (const Blend<float> column : columns) {
          const float x = column.second_weight;
          const std::int64_t left = column.first * channels;
          const std::int64_t right = column.second * channels;
          for (std::int64_t channel = 0; channel < channels; ++channel) {
            *sums++ = upper[left + channel] * (1 - x) + lower[left + channel] * (1 - x) + upper[right + channel] * x +
                      lower[right + channel] * x;
          }
        }
        // NOLINTBEGIN(bugprone-incorrect-roundings): the sums are not negative, and this is how LiteRT rounds.
        output = std::transform(line.begin(), line.end(), output, [](float sum) {
          return static_cast<std::uint8_t>(static_cast<std::int32_t>(sum + 0.5F));
        });
        // NOLINTEND(bugprone-incorrect-roundings)
      }
    }
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> resizing_operators() {
  return {
      {.code = Op::RESIZE_BILINEAR,
       .options = {15, {{2, opt::align_corners}, {3, opt::half_pixel_centers}}},
       .inputs = {2},
       .shape = resized,
       .variants = {{{f32, i32}, {f32}, 1, float_bilinear},
                    {{u8, i32}, {u8}, 1, uint8_bilinear},
                    {{i8, i32}, {i8}, 2, fixed_bilinear<std::int8_t, std::int32_t>},
                    {{i16, i32}, {i16}, 4, fixed_bilinear<std::int16_t, std::int64_t>}},
       .quantization = kPreserved,
       .traits = kHomogeneous | kAverages,
       .min_version = [](const NodeView& node) { return node.option(opt::half_pixel_centers) ? 3 : 1; }},
      {.code = Op::RESIZE_NEAREST_NEIGHBOR,
       .options = {74, {{0, opt::align_corners}, {1, opt::half_pixel_centers}}},
       .inputs = {2},
       .shape = resized,
       .variants = for_movable_types({{i8, 2}, {i16, 4}}, {same, i32}, resize_nearest),
       .quantization = kPreserved,
       .traits = kHomogeneous,
       .min_version =
           [](const NodeView& node) {
             return node.option(opt::half_pixel_centers) || node.option(opt::align_corners) ? 3 : 1;
           }},
  };
}

}  // namespace hone
