#include <algorithm>

#include "ops/layout/window.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/mending/gradients.h"
#include "quantize/moments.h"

namespace hone {
namespace {

Tensor product_of(Tensor first, bool turns_first, Tensor second, bool turns_second, int threads) {
  Node node{.op = Op::BATCH_MATMUL, .outputs = {0}};
  node.options.set(opt::adjoint_left, turns_first).set(opt::adjoint_right, turns_second);
  return run_alone(std::move(node), {std::move(first), std::move(second)}, DataType::kFloat32, threads)[0];
}

Gradient as_gradient(const Tensor& tensor, const Shape& target) {
  const std::span<const float> values = tensor.data.as<float>();
  return sum_to_shape({values.begin(), values.end()}, tensor.shape, target);
}

std::vector<Gradient> matmul_gradients(const NodeView& node, const Gradient& gradient, int threads) {
  const Tensor given = borrowed(gradient, node.output().shape);
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  const bool turns_left = node.option(opt::adjoint_left);
  const bool turns_right = node.option(opt::adjoint_right);
  return {as_gradient(turns_left ? product_of(right, turns_right, given, true, threads)
                                 : product_of(given, false, right, !turns_right, threads),
                      left.shape),
          as_gradient(turns_right ? product_of(given, true, left, turns_left, threads)
                                  : product_of(left, !turns_left, given, false, threads),
                      right.shape)};
}

/// For some rows of the output's gradient: that of the inputs which each multiplied, tap by tap.
Tensor times_weights(const NodeView& layer, std::span<const float> rows, int threads) {
  const Tensor& weights = layer.input(1);
  const std::int32_t outputs = weights.shape[0];
  return product_of(borrowed(rows, {to_size(std::ssize(rows) / outputs), outputs}), false,
                    borrowed(weights.data.as<float>(), {outputs, to_size(weights.elements() / outputs)}), false,
                    threads);
}

/// Calls `visit(tap, the input's first channel there)` for each tap of an output pixel that is not padding.
template <class Visit>
void for_each_tap(const Window& window, std::int64_t pixel, std::int64_t channels, const Visit& visit) {
  const auto x = static_cast<int>(pixel % window.x.output);
  const auto y = static_cast<int>(pixel / window.x.output % window.y.output);
  const std::int64_t image = pixel / window.x.output / window.y.output;
  const Interval rows = window.y.valid_taps(y);
  const Interval columns = window.x.valid_taps(x);
  for (int row = rows.begin; row < rows.end; ++row) {
    const std::int64_t start = (image * window.y.input + window.y.source(y, row)) * window.x.input;
    for (int column = columns.begin; column < columns.end; ++column)
      visit(row * window.x.taps + column, (start + window.x.source(x, column)) * channels);
  }
}

Gradient convolution_gradient(const NodeView& node, const Gradient& gradient, int threads) {
  constexpr std::int64_t kMostUnfolded = 1 << 22;
  const WeightGrid grid(node);
  const Window window = Window::of(node);
  const std::int64_t channels = node.input(0).shape[3];
  const std::int64_t pixels = std::ssize(gradient) / grid.outputs;
  const std::int64_t chunk = std::max<std::int64_t>(kMostUnfolded / grid.columns(), 1);
  Gradient result(node.input(0).elements());
  for (std::int64_t first = 0; first < pixels; first += chunk) {
    const std::int64_t count = std::min(chunk, pixels - first);
    const Tensor unfolded =
        times_weights(node, std::span(gradient).subspan(first * grid.outputs, count * grid.outputs), threads);
    for (std::int64_t pixel = 0; pixel < count; ++pixel) {
      for_each_tap(window, first + pixel, channels, [&](int tap, std::int64_t start) {
        const float* values = &unfolded.data.as<float>()[(pixel * grid.taps + tap) * channels];
        std::transform(values, values + channels, &result[start], &result[start], std::plus());
      });
    }
  }
  return result;
}

Gradient grouped_gradient(const NodeView& node, const Gradient& gradient) {
  const WeightGrid grid(node);
  const Window window = Window::of(node);
  const float* weights = node.input(1).data.as<float>().data();
  const int in_group = grid.outputs / grid.groups;
  Gradient result(node.input(0).elements());
  for (std::int64_t pixel = 0; pixel * grid.outputs < std::ssize(gradient); ++pixel) {
    const float* given = &gradient[pixel * grid.outputs];
    for_each_tap(window, pixel, node.input(0).shape[3], [&](int tap, std::int64_t start) {
      float* __restrict sums = &result[start];
      if (grid.is_depthwise && in_group == 1) {
        for (int output = 0; output < grid.outputs; ++output)
          sums[output] += given[output] * weights[tap * grid.outputs + output];
        return;
      }
      for (int output = 0; output < grid.outputs; ++output) {
        const float* row = weights + grid.index(output, tap);
        for (int channel = 0; channel < grid.depth; ++channel)
          sums[output / in_group * grid.depth + channel] += given[output] * row[channel];
      }
    });
  }
  return result;
}

/// It is the convolution of which the node is the gradient.
Gradient upsampling_gradient(const NodeView& node, const Gradient& gradient, int threads) {
  const Tensor weights =
      run_alone({.op = Op::TRANSPOSE, .outputs = {0}}, {node.input(1), make_constant("", {4}, Shape{3, 1, 2, 0})},
                DataType::kFloat32, threads)[0];
  Node convolution{.op = Op::CONV_2D, .outputs = {0}, .options = node.node().options};
  convolution.options.set(opt::activation, Activation::kNone);
  const Tensor bias = make_constant("", {weights.shape[0]}, std::vector<float>(weights.shape[0]));
  const Tensor result =
      run_alone(convolution, {borrowed(gradient, node.output().shape), weights, bias}, DataType::kFloat32, threads)[0];
  require(result.shape == node.input(2).shape, "its output has a size that no convolution undoes");
  return as_gradient(result, result.shape);
}

}  // namespace

std::optional<std::vector<Gradient>> product_gradients(const NodeView& node, const Gradient& gradient, int threads) {
  if (node.input(1).type != DataType::kFloat32 || node.input(1).sparsity) return std::nullopt;
  if (node.op() == Op::BATCH_MATMUL) return matmul_gradients(node, gradient, threads);
  const std::optional<LinearLayout>& layout = find_operator(node.node())->linear;
  if (!layout) return std::nullopt;
  std::vector<Gradient> results(node.input_count());
  if (node.op() == Op::FULLY_CONNECTED) {
    const Tensor rows = times_weights(node, gradient, threads);
    results[0] = as_gradient(rows, rows.shape);
  } else if (node.op() == Op::TRANSPOSE_CONV) {
    results[layout->data] = upsampling_gradient(node, gradient, threads);
  } else {
    const WeightGrid grid(node);
    results[0] = grid.is_depthwise || grid.groups > 1 ? grouped_gradient(node, gradient)
                                                      : convolution_gradient(node, gradient, threads);
  }
  return results;
}

}  // namespace hone
