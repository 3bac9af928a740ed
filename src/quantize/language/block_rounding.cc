// GPTQ, toward the float model's outputs. For a row w of weights that becomes w + e, the squared error of the outputs
// is |U e - t|^2 and a constant, where U' U is the moments and U' t is the drift times w. Its k-th square holds only
// the errors from k on, so the weights are rounded from the last to the first, each toward the value that makes its
// square vanish. Through t, a layer also makes up for the errors of all that came before it.
//
// The matrices here have a row for each input and a column for each output, so that loops run along the outputs.

#include "quantize/language/block_rounding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/float16.h"
#include "ops/reference/coded_matrix.h"

namespace hone::language {
namespace {

/// Outputs that are rounded together, which bounds the memory.
constexpr int kOutputsAtOnce = 2048;

inline float nearest_step(float steps) {
  constexpr float kRounder = 0x1.8p23F;
  return std::min(std::max(steps, -8.0F), 7.0F) + kRounder - kRounder;
}

/// LiteRT's default path needs a positive scale, and keeps only the eight bits of a bfloat16.
float storable_scale(float scale) {
  return float16_to_float(
      float_to_float16(std::clamp(bfloat16_to_float(float_to_bfloat16(scale)), 0x1p-24F, 65280.0F)));
}

/// For each output, the scale of one block that leaves the least weighted error.
void choose_scales(const MatrixView& block, const float* importance, float* __restrict scales) {
  constexpr int kTrials = 16;
  const int count = block.columns;
  std::vector<float> widest(count);
  for (int input = 0; input < block.rows; ++input) {
    const float* weights = block.row(input);
    for (int at = 0; at < count; ++at) widest[at] = std::max(widest[at], std::max(weights[at] / 7, weights[at] / -8));
  }
  std::vector<float> least(count, std::numeric_limits<float>::infinity());
  std::vector<float> trials(count);
  std::vector<float> inverses(count);
  std::vector<float> errors(count);
  for (int trial = 0; trial < kTrials; ++trial) {
    for (int at = 0; at < count; ++at) {
      trials[at] = storable_scale(widest[at] * (1.1F - 0.025F * static_cast<float>(trial)));
      inverses[at] = 1 / trials[at];
      errors[at] = 0;
    }
    for (int input = 0; input < block.rows; ++input) {
      const float* __restrict weights = block.row(input);
      const float weight = importance[input];
      for (int at = 0; at < count; ++at) {
        const float error = nearest_step(weights[at] * inverses[at]) * trials[at] - weights[at];
        errors[at] += weight * error * error;
      }
    }
    for (int at = 0; at < count; ++at) {
      if (trial == 0 || errors[at] < least[at]) std::tie(least[at], scales[at]) = std::pair(errors[at], trials[at]);
    }
  }
}

/// Turns an input's weights into steps, each moved by `push` times its target first, and leaves the errors in
/// `targets`.
void round_input(float* __restrict weights, const float* __restrict scales, float* __restrict targets, float push,
                 int count) {
  for (int at = 0; at < count; ++at) {
    const float steps = nearest_step((weights[at] + push * targets[at]) / scales[at]);
    targets[at] = steps * scales[at] - weights[at];
    weights[at] = steps;
  }
}

void round_with_feedback(ThreadPool& pool, const ErrorFeedback& feedback, const Matrix& weights, const Matrix& scales) {
  const Matrix& factor = feedback.factor;
  const Matrix targets(weights.rows, weights.columns);
  add_product(pool, targets, 1, feedback.drift, weights);
  solve_transposed(pool, factor, targets);
  for (int end = weights.rows; end > 0; end -= kPanelRows) {
    const Interval panel{std::max(end - kPanelRows, 0), end};
    add_product(pool, targets.part(panel), -1, factor.part(panel, {end, weights.rows}),
                targets.part({end, weights.rows}));
    for (int place = end - 1; place >= panel.begin; --place) {
      for (int later = place + 1; later < end; ++later)
        add_scaled(targets.row(place), -factor.at(place, later), targets.row(later), weights.columns);
      const int input = feedback.order[place];
      round_input(weights.row(input), scales.row(input / kBlockValues), targets.row(place), 1 / factor.at(place, place),
                  weights.columns);
    }
  }
}

void read_finite_row(CodedMatrix& matrix, const Tensor& weights, int row, float* values) {
  matrix.read(weights.data.data(), row, values);
  if (std::any_of(values, values + weights.shape[1], [](float value) { return !std::isfinite(value); }))
    fail("row {} of its weights is not finite", row);
}

}  // namespace

void LayerInputs::add(ThreadPool& pool, const MatrixView& rounded, const MatrixView& exact) {
  const Matrix by_input(rounded.transposed());
  const Matrix errors(exact);
  for (int row = 0; row < errors.rows; ++row) add_scaled(errors.row(row), -1, rounded.row(row), errors.columns);
  add_product(pool, moments, 1, by_input, rounded, Triangle::kUpper);
  add_product(pool, drift, 1, by_input, errors);
  count += rounded.rows;
}

ErrorFeedback::ErrorFeedback(ThreadPool& pool, const LayerInputs& inputs)
    : order(inputs.moments.rows), factor(inputs.moments.rows, inputs.moments.rows), drift(factor.rows, factor.rows) {
  const Matrix& moments = inputs.moments;
  const int size = moments.rows;
  for (int input = 0; input < size; ++input)
    require(std::isfinite(moments.at(input, input) + inputs.drift.at(input, input)),
            "its input is not finite on the text");
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int input) { return moments.at(input, input); });
  // Few tokens show correlations that are not there, and an input that was quiet need not stay so. The median is the
  // measure of that, since a few inputs are a thousand times the rest.
  const float doubt = 0.01F + 0.5F * static_cast<float>(size) / static_cast<float>(inputs.count);
  const float floor = std::max(0.01F * moments.at(order[size / 2], order[size / 2]), 1e-20F);
  for (int row = 0; row < size; ++row) {
    for (int column = row; column < size; ++column)
      factor.at(row, column) = moments.at(std::min(order[row], order[column]), std::max(order[row], order[column]));
    factor.at(row, row) += doubt * factor.at(row, row) + floor;
    std::copy_n(inputs.drift.row(order[row]), size, drift.row(row));
  }
  factorize(pool, factor);
}

Tensor round_to_int4(ThreadPool& pool, const Tensor& weights, const ErrorFeedback* feedback) {
  const int depth = weights.shape[1];
  const int blocks = depth / kBlockValues;
  std::vector<float> importance(depth, 1);
  for (int place = 0; feedback != nullptr && place < depth; ++place)
    importance[feedback->order[place]] = feedback->factor.at(place, place) * feedback->factor.at(place, place);
  std::vector<std::uint8_t> nibbles;
  std::vector<std::uint16_t> stored_scales;
  CodedMatrix source(weights);
  for (int first = 0; first < weights.shape[0]; first += kOutputsAtOnce) {
    const Matrix rows(std::min(kOutputsAtOnce, weights.shape[0] - first), depth);
    for (int row = 0; row < rows.rows; ++row) read_finite_row(source, weights, first + row, rows.row(row));
    const Matrix steps(rows.transposed());
    const Matrix scales(blocks, rows.rows);
    pool.run(blocks, [&](int block, int /*thread*/) {
      const int input = block * kBlockValues;
      choose_scales(steps.part({input, input + kBlockValues}), &importance[input], scales.row(block));
    });
    if (feedback != nullptr) round_with_feedback(pool, *feedback, steps, scales);
    std::vector<float> errors(rows.rows);
    for (int input = 0; feedback == nullptr && input < depth; ++input)
      round_input(steps.row(input), scales.row(input / kBlockValues), errors.data(), 0, rows.rows);
    const Matrix rounded(steps.transposed());
    for (int row = 0; row < rounded.rows; ++row) {
      const float* own = rounded.row(row);
      for (int at = 0; at < depth; at += 2)
        nibbles.push_back((static_cast<int>(own[at]) & 15) | (static_cast<int>(own[at + 1]) & 15) << 4);
      for (int block = 0; block < blocks; ++block) stored_scales.push_back(float_to_float16(scales.at(block, row)));
    }
  }
  weights.data.release_pages();
  Tensor result{weights.name, DataType::kInt4, weights.shape};
  result.blocks = {.block_size = kBlockValues, .scale_data = Bytes(std::move(stored_scales))};
  result.data = Bytes(std::move(nibbles));
  return result;
}

Tensor round_to_int8(const Tensor& weights) {
  std::vector<std::int8_t> steps;
  steps.reserve(weights.elements());
  Quantization quantization{.zero_points = std::vector<std::int64_t>(weights.shape[0])};
  std::vector<float> values(weights.shape[1]);
  CodedMatrix source(weights);
  for (int row = 0; row < weights.shape[0]; ++row) {
    read_finite_row(source, weights, row, values.data());
    float peak = 0;
    for (const float value : values) peak = std::max(peak, std::abs(value));
    const float scale = quantization.scales.emplace_back(std::max(peak / 127, 0x1p-100F));
    for (const float value : values) steps.push_back(static_cast<std::int8_t>(std::lrint(value / scale)));
  }
  weights.data.release_pages();
  Tensor result = make_constant(weights.name, weights.shape, std::move(steps));
  result.quantization = std::move(quantization);
  return result;
}

}  // namespace hone::language
