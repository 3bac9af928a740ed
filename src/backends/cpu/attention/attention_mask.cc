#include "backends/cpu/attention/attention_mask.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace hone::cpu {
namespace {

/// Beside a key whose mask is above the second, one below the first has a weight of 0.
constexpr float kHidden = -1e30F;
constexpr float kSeen = -1e20F;

/// A mask of BOOL becomes its filler, or 0.
void read_row(const Attention& layer, const std::byte* stored, float* row) {
  const std::int64_t step = layer.mask.column_stride;
  const std::array values = {layer.fills_where ? 0 : layer.filler, layer.fills_where ? layer.filler : 0};
  if (layer.filler != 0) {
    for (int key = 0; key < layer.keys; ++key) row[key] = values[stored[key * step] != std::byte{0} ? 1 : 0];
  } else if (step == 1) {
    std::memcpy(row, stored, sizeof(float) * layer.keys);
  } else {
    for (int key = 0; key < layer.keys; ++key) std::memcpy(&row[key], stored + 4 * step * key, sizeof(float));
  }
}

Interval visible_keys(std::span<const float> row, float beta) {
  Interval keys{0, static_cast<int>(row.size())};
  if (beta * kHidden > kSeen || std::ranges::none_of(row, [](float mask) { return mask > kSeen; })) return keys;
  while (row[keys.begin] < kHidden) ++keys.begin;
  while (row[keys.end - 1] < kHidden) --keys.end;
  return keys;
}

}  // namespace

PanelMask mask_of_panel(const Attention& layer, const Band& band, Interval queries, float* room,
                        const KernelTable& kernels) {
  const Matrices& mask = layer.mask;
  if (mask.starts.empty()) return {.visible = {0, layer.keys}};
  const std::size_t element = layer.filler != 0 ? 1 : sizeof(float);
  const auto stored = [&](int query) {
    return band.operands.in<std::byte>(3) + element * (mask.starts[band.image] + query * mask.row_stride);
  };
  // Exporters often repeat the mask of a sentence's padding for each query.
  bool is_shared = mask.row_stride == 0 || mask.column_stride == 1;
  for (int query = queries.begin + 1; is_shared && mask.row_stride != 0 && query < queries.end; ++query)
    is_shared = std::memcmp(stored(query), stored(queries.begin), element * layer.keys) == 0;

  Interval visible{layer.keys, 0};
  float* row = room;
  for (int query = queries.begin; query < (is_shared ? queries.begin + 1 : queries.end); ++query, row += layer.keys) {
    read_row(layer, stored(query), row);
    const Interval own = visible_keys({row, row + layer.keys}, layer.beta);
    visible = {std::min(visible.begin, own.begin), std::max(visible.end, own.end)};
  }
  if (is_shared) {
    const bool is_idle = std::all_of(room + visible.begin, room + visible.end, [](float value) { return value == 0; });
    return {is_idle ? nullptr : room, true, visible};
  }
  const std::ptrdiff_t lanes = round_up(queries.size(), kernels.lanes);
  kernels.transpose_words({reinterpret_cast<const std::byte*>(room + visible.begin), std::ptrdiff_t{4} * layer.keys},
                          {reinterpret_cast<std::byte*>(row + visible.begin * lanes), 4 * lanes},
                          {queries.size(), visible.size()});
  return {row, false, visible};
}

}  // namespace hone::cpu
