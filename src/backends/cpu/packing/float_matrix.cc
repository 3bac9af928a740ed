#include "backends/cpu/packing/float_matrix.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"

namespace hone::cpu {

bool are_whole(const Bytes& weights) {
  const Bytes stored = weights.as_stored().first;
  for (std::size_t at = 0; at < stored.size(); at += sizeof(float)) {
    float weight = 0;
    std::memcpy(&weight, stored.data() + at, sizeof(float));
    if (weight != std::trunc(weight)) return false;
  }
  return true;
}

FloatMatrix FloatMatrix::of(const Tensor& weights, Bytes& owner) {
  const std::ptrdiff_t channels = weights.shape[0];
  const auto depth = static_cast<std::ptrdiff_t>(weights.elements() / channels);
  const Bytes data = waiting_data_of(weights);
  const auto [stored, order] = data.as_stored();
  const bool is_transposed = std::cmp_equal(order.rows, depth) && std::cmp_equal(order.columns, channels);
  owner = is_transposed || order == Bytes::Order{} ? stored : data.for_a_moment();
  return {owner.data(), is_transposed ? 1 : depth, is_transposed ? channels : 1};
}

void FloatMatrix::copy_across(Interval channels, Interval depth, Target lines, const RowKernels& kernels,
                              int lanes) const {
  const std::byte* from = data + 4 * (channels.begin * channel_stride + depth.begin * value_stride);
  if (value_stride == 1)
    return kernels.transpose_words({from, 4 * channel_stride}, lines, {channels.size(), depth.size()});
  // The processor does not follow such long strides by itself.
  constexpr std::ptrdiff_t kLinesAhead = 12;
  const std::size_t bytes = sizeof(float) * channels.size();
  const std::size_t filler = sizeof(float) * round_up(channels.size(), lanes) - bytes;
  for (std::ptrdiff_t line = 0; line < depth.size(); ++line) {
    for (std::size_t at = 0; at < bytes + 63 && line + kLinesAhead < depth.size(); at += 64)
      __builtin_prefetch(from + 4 * (line + kLinesAhead) * value_stride + std::min(at, bytes - 1));
    std::memcpy(lines.data + line * lines.stride, from + 4 * line * value_stride, bytes);
    if (filler > 0) std::memset(lines.data + line * lines.stride + bytes, 0, filler);
  }
}

}  // namespace hone::cpu
