#include "quantize/moments.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

constexpr int kBlockColumns = 256;
constexpr int kWindowsOfARun = 48;
/// More would change no rounding.
constexpr std::int64_t kMostWindows = 48 * kBlockColumns;

/// `rows` has a multiple of four.
void add_products(InputMoments::Block& block, const float* rows, std::size_t stride, std::size_t count) {
  const std::size_t size = block.means.size();
  for (std::size_t row = 0; row < count; row += 4) {
    const float* a = rows + row * stride;
    const float* b = a + stride;
    const float* c = b + stride;
    const float* d = c + stride;
    for (std::size_t one = 0; one < size; ++one) {
      const std::array factors = {a[one], b[one], c[one], d[one]};
      block.means[one] += factors[0] + factors[1] + factors[2] + factors[3];
      float* __restrict sums = &block.covariances[one * size];
      for (std::size_t other = 0; other <= one; ++other)
        sums[other] += factors[0] * a[other] + factors[1] * b[other] + factors[2] * c[other] + factors[3] * d[other];
    }
  }
}

}  // namespace

WeightGrid::WeightGrid(const NodeView& layer)
    : is_depthwise(layer.op() == Op::DEPTHWISE_CONV_2D), outputs(layer.input(1).shape[is_depthwise ? 3 : 0]) {
  const Shape& weights = layer.input(1).shape;
  if (!is_depthwise) depth = weights.back();
  if (weights.size() == 4) taps = weights[1] * weights[2];
  if (is_depthwise || layer.op() == Op::CONV_2D) groups = std::max(layer.input(0).shape[3] / depth, 1);
}

bool MomentRecorder::suits(const NodeView& node, TensorId input) {
  if (node.op() != Op::CONV_2D && node.op() != Op::DEPTHWISE_CONV_2D && node.op() != Op::FULLY_CONNECTED) return false;
  return node.input_id(0) == input && node.input(1).is_constant() && node.input(1).type == DataType::kFloat32;
}

MomentRecorder::MomentRecorder(const NodeView& layer) : layer_(layer), grid_(layer) {
  const int blocks = divide_up(grid_.columns(), kBlockColumns);
  const int width = divide_up(grid_.columns(), blocks);
  for (int group = 0; group < grid_.groups; ++group) {
    for (int first = 0; first < grid_.columns(); first += width) {
      const Interval columns{first, std::min(first + width, grid_.columns())};
      const auto size = static_cast<std::size_t>(columns.size());
      sums_.blocks.push_back({group, columns, std::vector<float>(size), std::vector<float>(size * size)});
    }
  }
}

std::vector<float> MomentRecorder::draw_windows(const Shape& shape, std::span<const float> values) {
  const std::size_t channels = static_cast<std::size_t>(grid_.groups) * grid_.depth;
  const bool slides = layer_.op() != Op::FULLY_CONNECTED;
  if (slides && std::cmp_not_equal(shape[3], channels)) return {};
  const Window window =
      slides ? Window::slide(layer_, shape, layer_.input(1).shape[1], layer_.input(1).shape[2]) : Window();
  const std::size_t places =
      values.size() / channels / window.y.input / window.x.input * window.y.output * window.x.output;
  const std::size_t count = std::min<std::size_t>(places, kWindowsOfARun);
  std::vector<float> windows(count * channels * grid_.taps);
  for (std::size_t index = 0; index < count; ++index) {
    // One from each equal share of the places.
    const std::size_t place = (index * places + random_() % places) / count;
    const std::size_t image = place / window.x.output / window.y.output;
    for (int tap = 0; tap < grid_.taps; ++tap) {
      const int y = window.y.source(static_cast<int>(place / window.x.output % window.y.output), tap / window.x.taps);
      const int x = window.x.source(static_cast<int>(place % window.x.output), tap % window.x.taps);
      if (y < 0 || y >= window.y.input || x < 0 || x >= window.x.input) continue;
      const float* pixel = &values[((image * window.y.input + y) * window.x.input + x) * channels];
      for (std::size_t channel = 0; channel < channels; ++channel)
        windows[(index * channels + channel) * grid_.taps + tap] = pixel[channel];
    }
  }
  return windows;
}

void MomentRecorder::add(const Shape& shape, std::span<const float> values) {
  if (sums_.count >= kMostWindows) return;
  std::vector<float> windows = draw_windows(shape, values);
  const std::size_t width = static_cast<std::size_t>(grid_.groups) * grid_.columns();
  const std::size_t count = windows.size() / width;
  if (count == 0) return;
  if (origin_.empty()) {
    origin_.resize(width);
    for (std::size_t at = 0; at < windows.size(); ++at) origin_[at % width] += windows[at] / static_cast<float>(count);
  }
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t column = 0; column < width; ++column) windows[row * width + column] -= origin_[column];
  }
  windows.resize(round_up(count, std::size_t{4}) * width);
  for (InputMoments::Block& block : sums_.blocks)
    add_products(block, &windows[block.group * grid_.columns() + block.columns.begin], width, windows.size() / width);
  sums_.count += static_cast<std::int64_t>(count);
}

std::shared_ptr<InputMoments> MomentRecorder::result() const {
  if (sums_.count == 0) return nullptr;
  const auto count = static_cast<float>(sums_.count);
  auto moments = std::make_shared<InputMoments>(sums_);
  for (InputMoments::Block& block : moments->blocks) {
    const std::size_t size = block.means.size();
    for (float& mean : block.means) mean /= count;
    for (std::size_t one = 0; one < size; ++one) {
      for (std::size_t other = 0; other <= one; ++other) {
        float& sum = block.covariances[one * size + other];
        sum = sum / count - block.means[one] * block.means[other];
        if (!std::isfinite(sum)) return nullptr;
      }
    }
    for (std::size_t one = 0; one < size; ++one)
      block.means[one] += origin_[block.group * grid_.columns() + block.columns.begin + one];
  }
  return moments;
}

}  // namespace hone
