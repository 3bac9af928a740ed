// Errors e in a row of weights cost e' C e in its output, where C is the covariance of the inputs. With C = L L', that
// is a sum of squares of which the k-th holds only the errors from k on. So the weights are rounded from the last to
// the first, each toward the value that makes its square vanish. What is left in the mean goes into the bias.

#include "quantize/gptq.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/reference/activation.h"
#include "quantize/quantize.h"

namespace hone {
namespace {

using Block = InputMoments::Block;

struct Feedback {
  /// Columns of the block. Those with the widest inputs come last, so that all the others can make up for them.
  std::vector<std::size_t> order;
  /// Row i holds L[i][k] / L[k][k], for k below i.
  std::vector<float> weights;
};

Feedback factorize(const Block& block, std::int64_t count, bool counts_the_mean) {
  const std::size_t size = block.means.size();
  const auto moment = [&](std::size_t one, std::size_t other) {
    const double covariance = block.covariances[std::max(one, other) * size + std::min(one, other)];
    return counts_the_mean ? covariance + double{block.means[one]} * block.means[other] : covariance;
  };
  Feedback feedback{std::vector<std::size_t>(size), std::vector<float>(size * size)};
  std::iota(feedback.order.begin(), feedback.order.end(), 0);
  std::ranges::stable_sort(feedback.order, {}, [&](std::size_t column) { return moment(column, column); });
  double average = 0;
  for (std::size_t column = 0; column < size; ++column) average += moment(column, column) / static_cast<double>(size);
  if (!(average > 0)) return feedback;

  // Few windows show correlations that are not there, and an input that was always 0 need not stay so.
  const double doubt = static_cast<double>(size) / static_cast<double>(count) / 2;
  constexpr double kFloor = 0.003;
  std::vector<double> lower(size * size);
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t column = 0; column <= row; ++column) {
      const double* own = &lower[row * size];
      const double* other = &lower[column * size];
      const double stated = moment(feedback.order[row], feedback.order[column]);
      const double rest = stated - std::inner_product(own, own + column, other, 0.0);
      const double padded = std::max(rest + stated * doubt, 0.0) + kFloor * average;
      lower[row * size + column] = column == row ? std::sqrt(padded) : rest / other[column];
      if (column < row) feedback.weights[row * size + column] = static_cast<float>(own[column] / other[column]);
    }
  }
  return feedback;
}

class Rounder {
 public:
  Rounder(const NodeView& layer, const Quantization& quantization, IntegerRange limits)
      : grid_(layer), values_(layer.input(1).data.as<float>()), quantization_(quantization), limits_(limits) {
    result_.steps.resize(values_.size());
  }

  RoundedWeights to_nearest() {
    for (int output = 0; output < grid_.outputs; ++output) {
      for (int column = 0; column < grid_.columns(); ++column) round(output, column, 0);
    }
    return std::move(result_);
  }

  RoundedWeights with(const InputMoments& moments, const QuantizeOptions& options) {
    if (options.correct_bias) result_.bias_changes.resize(grid_.outputs);
    const int outputs = grid_.outputs / grid_.groups;
    for (const Block& block : moments.blocks) {
      const std::size_t size = block.means.size();
      const Feedback feedback = factorize(block, moments.count, !options.correct_bias);
      std::vector<float> shifts(size);
      for (int output = block.group * outputs; output < (block.group + 1) * outputs; ++output) {
        std::ranges::fill(shifts, 0.0F);
        for (std::size_t place = size; place-- > 0;) {
          const std::size_t column = feedback.order[place];
          const float error = round(output, block.columns.begin + static_cast<int>(column), shifts[place]);
          if (options.correct_bias) result_.bias_changes[output] -= error * block.means[column];
          if (!options.compensate_rounding) continue;
          const float* __restrict weights = &feedback.weights[place * size];
          for (std::size_t earlier = 0; earlier < place; ++earlier) shifts[earlier] -= error * weights[earlier];
        }
      }
    }
    return std::move(result_);
  }

 private:
  /// Returns the error.
  float round(int output, int column, float shift) {
    const std::size_t channel = quantization_.scales.size() > 1 ? output : 0;
    const float scale = quantization_.scales[channel];
    const auto zero = static_cast<std::int32_t>(quantization_.zero_points[channel]);
    const std::size_t index = grid_.index(output, column);
    const std::int32_t step = quantize_value(values_[index] + shift, scale, zero, limits_);
    result_.steps[index] = static_cast<std::int16_t>(step);
    return static_cast<float>(step - zero) * scale - values_[index];
  }

  WeightGrid grid_;
  std::span<const float> values_;
  const Quantization& quantization_;
  IntegerRange limits_;
  RoundedWeights result_;
};

InputMoments* moments_of(const NodeView& layer) {
  const auto* found = layer.node().annotations.find<std::shared_ptr<InputMoments>>();
  return found != nullptr ? found->get() : nullptr;
}

}  // namespace

RoundedWeights round_weights(const NodeView& layer, const Quantization& quantization, IntegerRange limits,
                             const QuantizeOptions& options) {
  constexpr std::size_t kMostKnown = 3;
  InputMoments* moments = moments_of(layer);
  if (moments == nullptr) return Rounder(layer, quantization, limits).to_nearest();
  const std::pair key(quantization.scales, quantization.zero_points);
  if (const auto found = moments->known.find(key); found != moments->known.end()) return found->second;
  RoundedWeights result = Rounder(layer, quantization, limits).with(*moments, options);
  if (is_mended(options) && moments->known.size() < kMostKnown) moments->known[key] = result;
  return result;
}

std::vector<float> weight_importance(const NodeView& layer) {
  const InputMoments* moments = moments_of(layer);
  if (moments == nullptr) return {};
  const WeightGrid grid(layer);
  const int outputs = grid.outputs / grid.groups;
  std::vector<float> importance(layer.input(1).elements());
  for (const Block& block : moments->blocks) {
    for (int output = block.group * outputs; output < (block.group + 1) * outputs; ++output) {
      for (int column = 0; column < block.columns.size(); ++column) {
        importance[grid.index(output, block.columns.begin + column)] =
            block.covariances[column * block.means.size() + column] + block.means[column] * block.means[column];
      }
    }
  }
  return importance;
}

}  // namespace hone
