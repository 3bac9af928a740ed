// Operators need no rule of their own here. An elementwise one is run again on nudged inputs, and a move on the numbers
// of its inputs' elements, which shows where each came from.

#include "quantize/mending/gradients.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "ops/layout/strided_walk.h"
#include "ops/layout/window.h"
#include "ops/reference/activation.h"
#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/selection.h"
#include "runtime/program.h"

namespace hone {
namespace {

using Gradients = std::vector<Gradient>;

std::span<const float> input_floats(const NodeView& node, int index) { return node.input(index).data.as<float>(); }

std::vector<Tensor> operands_of_node(const NodeView& node) {
  std::vector<Tensor> inputs;
  for (int index = 0; index < node.input_count(); ++index)
    inputs.push_back(node.has_input(index) ? node.input(index) : Tensor());
  return inputs;
}

/// Calls `visit(index in the whole, index in the part)` for each element of `whole`, to which `part` is broadcast.
template <class Visit>
void for_each_broadcast(const Shape& whole, const Shape& part, const Visit& visit) {
  const StridedWalk<2> walk(whole, {dense_strides(whole), broadcast_strides(part, rank_of(whole))});
  walk.for_each([&](const auto& at) { visit(at[0], at[1]); });
}

Gradient slopes_by_nudging(const NodeView& node, int index, Gradient gradient, int threads) {
  // Large enough to stand out from the function's own rounding, and small beside a value near a pole.
  constexpr float kShare = 1.0F / 512;
  const std::span<const float> values = input_floats(node, index);
  const Range range = mask_range(node.input(index));
  const float least = std::min(static_cast<float>(range.width()) / 256, 1.0F / 16);
  std::vector<float> nudged(values.size());
  std::ranges::transform(values, nudged.begin(), [&](float x) { return x + kShare * (std::abs(x) + least); });
  std::vector<Tensor> inputs = operands_of_node(node);
  inputs[index] = borrowed(nudged, node.input(index).shape);
  const Tensor moved = run_alone(node.node(), std::move(inputs), DataType::kFloat32, threads)[0];
  const float* after = moved.data.as<float>().data();
  const float* before = node.output().data.as<float>().data();
  for_each_broadcast(node.output().shape, node.input(index).shape, [&](std::int64_t at, std::int64_t source) {
    gradient[at] *= (after[at] - before[at]) / (nudged[source] - values[source]);
  });
  return gradient;
}

Gradients elementwise_gradients(const NodeView& node, const Gradient& gradient, int threads) {
  Gradients results(node.input_count());
  for (int index = 0; index < node.input_count(); ++index) {
    if (!is_float32(node.graph(), node.input_id(index))) continue;
    Gradient own = gradient;
    if (node.op() == Op::MUL) {
      const float* other = input_floats(node, 1 - index).data();
      for_each_broadcast(node.output().shape, node.input(1 - index).shape,
                         [&](std::int64_t at, std::int64_t source) { own[at] *= other[source]; });
    } else if (node.op() == Op::SUB && index == 1) {
      for (float& value : own) value = -value;
    } else if (node.op() != Op::ADD && node.op() != Op::SUB && node.op() != Op::ADD_N) {
      own = slopes_by_nudging(node, index, std::move(own), threads);
    }
    results[index] = sum_to_shape(std::move(own), node.output().shape, node.input(index).shape);
  }
  return results;
}

Gradients move_gradients(const NodeView& node, const Gradients& of_outputs, int threads) {
  std::vector<Tensor> inputs = operands_of_node(node);
  // Number 0 is padding.
  std::vector<std::int32_t> starts = {1};
  for (Tensor& input : inputs) {
    const bool is_data = input.is_constant() && input.type == DataType::kFloat32;
    std::vector<std::int32_t> numbers(is_data ? input.elements() : 0);
    std::iota(numbers.begin(), numbers.end(), starts.back());
    starts.push_back(to_size(starts.back() + std::ssize(numbers)));
    if (is_data) input = make_constant("", input.shape, std::move(numbers));
  }
  Node move = node.node();
  // A blend counts as its nearest pixel.
  if (move.op == Op::RESIZE_BILINEAR) move.op = Op::RESIZE_NEAREST_NEIGHBOR;
  Gradient all(starts.back());
  for (std::size_t output = 0; const Tensor& sources : run_alone(move, std::move(inputs), DataType::kInt32, threads)) {
    for (std::size_t at = 0; const std::int32_t source : sources.data.as<std::int32_t>())
      all[source] += of_outputs[output][at++];
    ++output;
  }
  Gradients results;
  for (int index = 0; index < node.input_count(); ++index)
    results.emplace_back(all.begin() + starts[index], all.begin() + starts[index + 1]);
  return results;
}

Gradient reduction_gradient(const NodeView& node, const Gradient& gradient) {
  Shape kept = node.input(0).shape;
  const std::vector<bool> is_reduced = reduced_axes(node.constant_ints(1), rank_of(kept));
  for (std::size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = is_reduced[axis] ? 1 : kept[axis];
  const float* input = input_floats(node, 0).data();
  const float* output = node.output().data.as<float>().data();
  Gradient result(node.input(0).elements());
  const float share =
      node.op() == Op::MEAN ? static_cast<float>(gradient.size()) / static_cast<float>(result.size()) : 1;
  const bool seeks = has_trait(node, kKeepsExtreme);
  for_each_broadcast(node.input(0).shape, kept, [&](std::int64_t at, std::int64_t target) {
    result[at] = seeks && input[at] != output[target] ? 0 : gradient[target] * share;
  });
  return result;
}

Gradient pool_gradient(const NodeView& node, const Gradient& gradient) {
  const Window window = Window::of(node);
  const std::int64_t channels = node.input(0).shape[3];
  const float* input = input_floats(node, 0).data();
  const float* output = node.output().data.as<float>().data();
  Gradient result(node.input(0).elements());
  for (std::int64_t pixel = 0; pixel * channels < std::ssize(gradient); ++pixel) {
    const auto x = static_cast<int>(pixel % window.x.output);
    const auto y = static_cast<int>(pixel / window.x.output % window.y.output);
    const std::int64_t image = pixel / window.x.output / window.y.output;
    const Interval rows = window.y.valid_taps(y);
    const Interval columns = window.x.valid_taps(x);
    const float share = 1.0F / static_cast<float>(rows.size() * columns.size());
    for (int tap = 0; tap < rows.size() * columns.size(); ++tap) {
      const std::int64_t row = image * window.y.input + window.y.source(y, rows.begin + tap / columns.size());
      const std::int64_t first =
          (row * window.x.input + window.x.source(x, columns.begin + tap % columns.size())) * channels;
      for (std::int64_t channel = 0, at = pixel * channels; channel < channels; ++channel, ++at) {
        const float won = input[first + channel] == output[at] ? 1 : 0;
        result[first + channel] += gradient[at] * (node.op() == Op::MAX_POOL_2D ? won : share);
      }
    }
  }
  return result;
}

Gradient softmax_gradient(const NodeView& node, Gradient gradient) {
  const std::size_t width = node.output().shape.back();
  const float* output = node.output().data.as<float>().data();
  const bool is_log = node.op() == Op::LOG_SOFTMAX;
  const float beta = is_log ? 1 : node.option(opt::beta);
  for (std::size_t start = 0; start < gradient.size(); start += width) {
    float total = 0;
    for (std::size_t at = start; at < start + width; ++at) total += gradient[at] * (is_log ? 1 : output[at]);
    for (std::size_t at = start; at < start + width; ++at)
      gradient[at] = is_log ? gradient[at] - std::exp(output[at]) * total : beta * output[at] * (gradient[at] - total);
  }
  return gradient;
}

}  // namespace

Tensor borrowed(std::span<const float> values, Shape shape) {
  return {.shape = std::move(shape), .data = Bytes(std::make_shared<char>(), std::as_bytes(values))};
}

std::vector<Tensor> run_alone(Node node, std::vector<Tensor> inputs, DataType like, int threads) {
  Module module{.graphs = {Graph()}};
  Graph& graph = module.main();
  // One operand must be given, or the node would be folded by its slow reference kernel.
  const auto given =
      std::ranges::find_if(inputs, [&](const Tensor& input) { return input.is_constant() && input.type == like; });
  require(given != inputs.end(), "it has no operand of its own type");
  const Bytes data = std::exchange(given->data, {});
  node.inputs.clear();
  for (Tensor& input : inputs) {
    const bool is_given = &input == &*given;
    const bool is_absent = !input.is_constant() && !is_given;
    input.annotations = {};
    node.inputs.push_back(is_absent ? kNoTensor : graph.add(std::move(input)));
    if (is_given) graph.inputs = {node.inputs.back()};
  }
  for (TensorId& output : node.outputs) graph.outputs.push_back(output = graph.add(Tensor{.type = like}));
  graph.add(std::move(node));
  // Starting threads takes longer than a small node does.
  constexpr std::size_t kLeastSharedBytes = 1 << 18;
  Program program(Session::of(module, cpu_backend(), data.size() < kLeastSharedBytes ? 1 : threads));
  std::ranges::copy(data.view(), program.input(0).bytes().begin());
  program.run();
  std::vector<Tensor> outputs;
  for (std::size_t at = 0; at < graph.outputs.size(); ++at)
    outputs.push_back({.type = like, .shape = program.output(at).shape(), .data = program.output(at).as_constant()});
  return outputs;
}

Gradient sum_to_shape(Gradient values, const Shape& shape, const Shape& target) {
  if (element_count(shape) == element_count(target)) return values;
  Gradient sums(element_count(target));
  for_each_broadcast(shape, target, [&](std::int64_t at, std::int64_t sum) { sums[sum] += values[at]; });
  return sums;
}

void pass_activation(const NodeView& node, Gradient& gradient) {
  const Activation activation = node.option(opt::activation);
  if (activation == Activation::kNone || !is_clamp(activation)) return;
  const Bounds<float> bounds = float_bounds(activation);
  const float* output = node.output().data.as<float>().data();
  for (std::size_t at = 0; at < gradient.size(); ++at)
    gradient[at] = output[at] > bounds.low && output[at] < bounds.high ? gradient[at] : 0;
}

std::optional<Gradients> input_gradients(const NodeView& node, Gradients of_outputs, int threads) {
  const Operator* declared = find_operator(node.node());
  const auto is_float = [&](TensorId id) { return is_float32(node.graph(), id); };
  // A rounding is flat nearly everywhere, and yet it hands errors on.
  if (declared == nullptr || declared->has(kHosted | kSideEffects) || declared->exact.outputs ||
      !std::ranges::all_of(node.node().outputs, is_float))
    return std::nullopt;
  Gradient& gradient = of_outputs[0];
  const auto of_first = [&](Gradient result) {
    Gradients results(node.input_count());
    results[0] = std::move(result);
    return results;
  };
  if (declared->has(kReshape) || node.op() == Op::FAKE_QUANT) return of_first(std::move(gradient));
  pass_activation(node, gradient);
  if (declared->multiply_adds != nullptr) return product_gradients(node, gradient, threads);
  if (node.op() == Op::SOFTMAX || node.op() == Op::LOG_SOFTMAX)
    return of_first(softmax_gradient(node, std::move(gradient)));
  if (node.op() == Op::MAX_POOL_2D || node.op() == Op::AVERAGE_POOL_2D) return of_first(pool_gradient(node, gradient));
  if (declared->has(kReduces) && declared->has(kHomogeneous)) return of_first(reduction_gradient(node, gradient));
  if (declared->has(kElementwise) || node.op() == Op::ADD_N) return elementwise_gradients(node, gradient, threads);
  if (declared->quantization.kind == QuantizationRule::Kind::kPreserved)
    return move_gradients(node, of_outputs, threads);
  return std::nullopt;
}

}  // namespace hone
