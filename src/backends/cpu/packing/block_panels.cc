#include "backends/cpu/packing/block_panels.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/layout/block_copy.h"
#include "ops/reference/coded_matrix.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

/// The kernels' groups are 32 or 16 values.
int group_of(const BlockCoding& coding) { return coding.group % kBlockValues == 0 ? kBlockValues : kBlockValues / 2; }

/// Writes one lane of consecutive rows of a panel.
class LaneWriter {
 public:
  LaneWriter(std::byte* panel, std::ptrdiff_t lane, std::ptrdiff_t width) : next_(panel), lane_(lane), width_(width) {}

  template <class T>
  void put(T value) {
    std::memcpy(next_ + lane_ * sizeof(T), &value, sizeof(T));
    next_ += width_ * sizeof(T);
  }

 private:
  std::byte* next_;
  std::ptrdiff_t lane_;
  std::ptrdiff_t width_;
};

template <int kBits>
inline void put_codes(const std::uint8_t* __restrict codes, LaneWriter& writer) {
  const auto word_at = [&](std::ptrdiff_t index) {
    std::uint32_t word = 0;
    std::memcpy(&word, codes + 4 * index, 4);
    return word;
  };
  int place = 0;
#pragma GCC unroll 4
  for (int level = 3; level >= 0; --level) {
    const int bits = 1 << level;
    if ((kBits & bits) == 0) continue;
    for (int row = 0; row < bits; ++row) {
      std::uint32_t packed = 0;
      for (int word = row; word < 8; word += bits)
        packed |= (bits == kBits ? word_at(word) : word_at(word) >> place & ((1U << bits) - 1) * 0x01010101U)
                  << (bits * (word / bits));
      writer.put(packed);
    }
    place += bits;
  }
}

template <int kBits>
void put_coded_row(const CodedRow& row, PanelScales form, int group_values, LaneWriter writer) {
  const auto put_float = [&](std::uint32_t bits) {
    form.are_float32 ? writer.put(bits) : writer.put(static_cast<std::uint16_t>(bits));
  };
  const std::uint8_t* codes = row.codes.data();
  if (group_values == kBlockValues && form.groups_in_span == 1 && !form.has_minimums && !form.are_float32) {
    // The usual form, at twice the speed.
    for (const std::uint32_t scale : row.scales) {
      writer.put(static_cast<std::uint16_t>(scale));
      put_codes<kBits>(std::exchange(codes, codes + kBlockValues), writer);
    }
    return;
  }
  std::size_t group = 0;
  std::size_t span = 0;
  int groups_left = 0;
  for (const std::uint8_t* end = codes + row.codes.size(); codes != end; codes += kBlockValues) {
    for (int done = 0; done < kBlockValues; done += group_values, ++group, --groups_left) {
      if (groups_left == 0) {
        put_float(row.scales[span]);
        if (form.has_minimums) put_float(row.minimums[span]);
        groups_left = form.groups_in_span;
        ++span;
      }
      if (form.is_nested) writer.put(row.scale_steps[group]);
      if (form.is_nested && form.has_minimums) writer.put(row.minimum_steps[group]);
    }
    put_codes<kBits>(codes, writer);
  }
}

void fill_panels(const Tensor& weights, const BlockPanels& panels, std::byte* target) {
  // The file's pages go back as they are read, so that no tensor is ever in memory twice.
  constexpr std::size_t kReleasedBytes = 1 << 20;
  constexpr std::array kPutRow = {put_coded_row<2>, put_coded_row<3>, put_coded_row<4>, put_coded_row<5>,
                                  put_coded_row<6>, put_coded_row<7>, put_coded_row<8>};
  CodedMatrix matrix(weights);
  const BlockCoding coding = is_blockwise(weights) ? coding_of(weights) : BlockCoding{};
  std::size_t released = 0;
  for (int panel = 0; panel < panels.count(); ++panel, target += panels.panel_bytes) {
    const int first = panel * panels.width;
    const int lanes = std::min(panels.width, panels.channels - first);
    const std::size_t start = first * matrix.row_bytes();
    if (start - released >= kReleasedBytes) weights.data.slice(released, start - released).release_pages();
    if (start - released >= kReleasedBytes) released = start;
    if (is_16_bit_float(weights.type)) {
      const std::int64_t unit = weights.type == DataType::kFloat16 ? 2 : 4;
      const auto row_bytes = static_cast<std::int64_t>(matrix.row_bytes());
      copy_matrix({row_bytes / unit, unit, unit * panels.width}, {lanes, row_bytes, unit}, unit,
                  weights.data.data() + start, target);
      continue;
    }
    for (int lane = 0; lane < lanes; ++lane)
      kPutRow.at(coding.bits - 2)(matrix.codes(weights.data.data(), first + lane), panels.scales, group_of(coding),
                                  {target, lane, panels.width});
  }
  if (weights.blocks) weights.blocks->scale_data.release_pages();
}

}  // namespace

const BlockProduct* BlockPanels::product_for(const NodeView& node, const KernelTable& kernels) {
  if (node.op() != Op::FULLY_CONNECTED || node.output_count() != 1) return nullptr;
  const Tensor& weights = node.input(1);
  if ((!is_blockwise(weights) && !is_16_bit_float(weights.type)) || node.input(0).type != DataType::kFloat32 ||
      node.output().elements() == 0 || !is_packable(weights) || (node.has_input(2) && !is_packable(node.input(2))) ||
      weights.shape[1] % kBlockValues != 0)
    return nullptr;
  if (!is_blockwise(weights))
    return weights.type == DataType::kFloat16 ? &kernels.blockwise.float16 : &kernels.blockwise.bfloat16;
  const BlockCoding coding = node.blame([&] { return coding_of(weights); });
  for (int index = 0; index < kCodeFormCount && coding.group % group_of(coding) == 0; ++index) {
    if (kCodeForms[index].bits == coding.bits && kCodeForms[index].has_halves == (group_of(coding) < kBlockValues))
      return &kernels.blockwise.codes[index];
  }
  return nullptr;
}

const BlockPanels& BlockPanels::of(const NodeView& node, const Toolkit& toolkit) {
  return toolkit.once(node, "block panels", 0, [&] {
    const Tensor& weights = node.input(1);
    const std::ptrdiff_t depth = weights.shape[1];
    BlockPanels panels{product_for(node, toolkit.kernels), kBlockVectors * toolkit.kernels.lanes, weights.shape[0],
                       weights.shape[1] / kBlockValues};
    std::ptrdiff_t row_bytes = 2 * depth;
    if (is_blockwise(weights)) {
      const BlockCoding coding = coding_of(weights);
      panels.offset = coding.offset;
      panels.scales = {coding.span / group_of(coding), coding.span != coding.group, coding.has_minimums,
                       coding.has_float32_scales};
      const std::ptrdiff_t list_bytes = depth / coding.span * (coding.has_float32_scales ? 4 : 2) +
                                        (panels.scales.is_nested ? depth / coding.group : 0);
      row_bytes = depth * coding.bits / 8 + list_bytes * (coding.has_minimums ? 2 : 1);
    }
    panels.panel_bytes = row_bytes * panels.width;
    panels.clamp = float_clamp(node.option(opt::activation));
    if (node.has_input(2)) {
      panels.bias.resize(round_up(panels.channels, panels.width));
      std::ranges::copy(node.input(2).data.as<float>(), panels.bias.begin());
    }
    panels.packed =
        toolkit.pack(node, "blocks", 0, addressable(std::int64_t{panels.count()} * panels.panel_bytes),
                     [&](const std::byte* /*values*/, std::byte* target) { fill_panels(weights, panels, target); });
    return panels;
  });
}

}  // namespace hone::cpu
