// L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION, and Circle's INSTANCE_NORM and RMS_NORM.

#include <cmath>

#include "ops/recurrent/sequence.h"
#include "ops/reference/activation.h"
#include "ops/reference/dot.h"
#include "ops/reference/transcendental.h"
#include "ops/schema/operator.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

template <class T, class Row>
Kernel map_rows(const NodeView& node, Row row) {
  return [count = node.output().elements(), depth = node.output().shape.back(), row](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += depth)
      row(io, io.in<T>(0) + start, depth, io.out<T>() + start);
  };
}

Shapes l2_shape(const ShapeContext& context) {
  require(context.option(opt::inner_activation) == Activation::kNone, "it can have no fused activation");
  return row_shape(context);
}

Kernel float_l2(const NodeView& node) {
  return map_rows<float>(node, [](const Operands& /*io*/, const float* input, int depth, float* output) {
    const float norm = std::max(std::sqrt(dot(input, input, depth)), 1e-6F);
    for (int index = 0; index < depth; ++index) output[index] = input[index] / norm;
  });
}

template <class T>
Kernel quantized_l2(const NodeView& node) {
  const OutputRange range(node.output(), Activation::kNone);
  require(node.output().scale() == 1.0F / 128 && range.zero_point == range.bounds.low + 128,
          "its output must have scale 1/128 and zero point {}", range.bounds.low + 128);
  return map_rows<T>(
      node, [range, zero = node.input(0).zero_point()](const Operands& /*io*/, const T* input, int depth, T* output) {
        std::int64_t squares = 0;
        for (int index = 0; index < depth; ++index) squares += (input[index] - zero) * (input[index] - zero);
        // The two types apply the output's scale at different points, which shows in their rounding.
        Multiplier inverse = inverse_root_multiplier(saturate(squares));
        if (std::is_signed_v<T>) inverse.exponent += 7;
        for (int index = 0; index < depth; ++index) {
          output[index] =
              static_cast<T>(range.store(inverse.apply((input[index] - zero) * (std::is_signed_v<T> ? 1 : 128))));
        }
      });
}

Kernel local_response(const NodeView& node) {
  const std::int64_t radius = node.option(opt::radius);
  require(radius >= 0, "its radius is negative");
  return map_rows<float>(node, [radius, bias = node.option(opt::bias), alpha = node.option(opt::alpha),
                                beta = node.option(opt::beta)](const Operands& /*io*/, const float* input, int depth,
                                                               float* output) {
    for (int index = 0; index < depth; ++index) {
      const float* first = input + std::max<std::int64_t>(index - radius, 0);
      const float* last = input + std::min<std::int64_t>(index + radius + 1, depth);
      output[index] = input[index] * std::pow(bias + alpha * dot(first, first, static_cast<int>(last - first)), -beta);
    }
  });
}

/// Every input but the first holds one value, or one for each channel.
Shapes scaled_shape(const ShapeContext& context, std::int32_t channels) {
  for (int input = 1; input < context.input_count(); ++input) {
    const auto count = static_cast<std::int32_t>(element_count(context.shape(input)));
    if (count != 1) unify_sizes(count, channels, "the number of channels and the size of its scale or offset");
  }
  return same_shape(context);
}

int channel_stride(const NodeView& node, int input) { return node.input(input).elements() == 1 ? 0 : 1; }

/// NHWC, or at rank 3 channels before length.
int instance_channel_axis(const Shape& shape) { return rank_of(shape) == 3 ? 1 : 3; }

Shapes instance_shape(const ShapeContext& context) {
  const Shape& shape = context.shape(0);
  require(rank_of(shape) == 3 || rank_of(shape) == 4, "its input has rank {}, and needs 3 or 4", shape.size());
  return scaled_shape(context, shape[instance_channel_axis(shape)]);
}

Kernel instance_norm(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const int channels = shape[instance_channel_axis(shape)];
  const bool is_image = rank_of(shape) == 4;
  return
      [channels, is_image, count = node.output().elements(), cells = is_image ? shape[1] * shape[2] : shape[2],
       scale_stride = channel_stride(node, 1), offset_stride = channel_stride(node, 2),
       epsilon = node.option(opt::epsilon), bounds = float_bounds(node.option(opt::activation))](const Operands& io) {
        const int stride = is_image ? channels : 1;
        for (std::int64_t start = 0; start < count; start += cells * channels) {
          for (int channel = 0; channel < channels; ++channel) {
            const std::int64_t first = start + (is_image ? channel : channel * cells);
            const float* input = io.in<float>(0) + first;
            double mean = 0;
            for (int cell = 0; cell < cells; ++cell) mean += input[cell * stride];
            mean /= cells;
            double squares = 0;
            for (int cell = 0; cell < cells; ++cell)
              squares += (input[cell * stride] - mean) * (input[cell * stride] - mean);
            const double factor = io.in<float>(1)[channel * scale_stride] / std::sqrt(squares / cells + epsilon);
            const float offset = io.in<float>(2)[channel * offset_stride];
            for (int cell = 0; cell < cells; ++cell) {
              io.out<float>()[first + cell * stride] =
                  bounds.clamp(static_cast<float>((input[cell * stride] - mean) * factor + offset));
            }
          }
        }
      };
}

Shapes rms_shape(const ShapeContext& context) { return scaled_shape(context, row_shape(context)[0].back()); }

Kernel rms_norm(const NodeView& node) {
  return map_rows<float>(node, [stride = channel_stride(node, 1), epsilon = node.option(opt::epsilon)](
                                   const Operands& io, const float* input, int depth, float* output) {
    const float root = std::sqrt(dot(input, input, depth) / static_cast<float>(depth) + epsilon);
    for (int index = 0; index < depth; ++index) output[index] = io.in<float>(1)[index * stride] * (input[index] / root);
  });
}

}  // namespace

[[gnu::cold]] std::vector<Operator> normalization_operators() {
  return {
      {.code = Op::L2_NORMALIZATION,
       .options = {12, {{0, opt::inner_activation}}},
       .shape = l2_shape,
       .variants = {{{f32}, {f32}, 1, float_l2},
                    {{u8}, {u8}, 1, quantized_l2<std::uint8_t>},
                    {{i8}, {i8}, 2, quantized_l2<std::int8_t>}},
       .quantization = {QuantizationRule::Kind::kFixed, 1.0F / 128, 0}},
      {.code = Op::LOCAL_RESPONSE_NORMALIZATION,
       .options = {13, {{0, opt::radius}, {1, opt::bias}, {2, opt::alpha}, {3, opt::beta}}},
       .shape = row_shape,
       .variants = {{{f32}, {f32}, 1, local_response}}},
      {.code = Op::INSTANCE_NORM,
       .options = {254, {{0, opt::epsilon}, {1, opt::activation}}},
       .inputs = {3},
       .shape = instance_shape,
       .variants = {{{f32}, {f32}, 1, instance_norm}}},
      {.code = Op::RMS_NORM,
       .options = {250, {{0, opt::epsilon}}},
       .inputs = {2},
       .shape = rms_shape,
       .variants = {{{f32}, {f32}, 1, rms_norm}}},
  };
}

}  // namespace hone
