// FULLY_CONNECTED with 8-bit or 4-bit weights and float activations: each row is quantised as the reference does,
// multiplied in integers, and scaled back. Each block of weights with a scale of its own is one run of the panel.

#include "ops/hybrid.h"

#include <algorithm>
#include <array>

#include "backends/cpu/layers.h"
#include "backends/cpu/panels.h"
#include "ops/activation.h"
#include "ops/matrix_product.h"
#include "ops/option_keys.h"

namespace hone::cpu {
namespace {

/// Rows that share each fetch of the weights.
constexpr int kChunkRows = 48;
/// Blocks whose sums are scaled in one call.
constexpr int kBlocksAtOnce = 16;
/// A 32-bit sum holds this many products of a 9-bit input and an 8-bit weight.
constexpr int kMaxBlock = 1 << 16;

class HybridProduct {
 public:
  HybridProduct(const NodeView& node, const WeightScales& scales, WeightMatrix matrix, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        panels_(matrix, Operand::kInt16ByInt8, kernels_),
        depth_(matrix.channel_stride),
        block_(matrix.run_length),
        output_{1, static_cast<int>(node.output().elements() / matrix.channels), 1, matrix.channels, 4},
        asymmetric_(node.option(opt::asymmetric_inputs)),
        bounds_(float_bounds(node.option(opt::activation))),
        bias_(matrix.channels) {
    packed_ = toolkit.weights.get(toolkit.key(node, "hybrid"), panels_.bytes, [&](std::byte* target) {
      std::vector<std::int8_t> unpacked(node.input(1).type == DataType::kInt4 ? node.input(1).elements() : 0);
      unpack_int4(matrix.values, 0, unpacked);
      if (!unpacked.empty()) matrix.values = unpacked.data();
      panels_.pack(matrix, target);
    });
    if (node.has_input(2)) std::ranges::copy(node.input(2).data.as<float>(), bias_.begin());
    for (const Panel& panel : panels_.list) {
      for (int block = 0; block < matrix.runs; ++block) {
        for (int channel = panel.channels.begin; channel < panel.channels.begin + panel_lanes(); ++channel) {
          scales_.push_back(channel < matrix.channels ? scales.at(channel, block) : 0);
        }
      }
    }
    const std::int64_t rows = std::min(kChunkRows, output_.height);
    steps_at_ = scratch_.add(rows * depth_ * 2 + 2);
    sums_at_ = scratch_.add(rows * sum_stride() * std::min(kBlocksAtOnce, matrix.runs));
  }

  static Layer as_layer(const std::shared_ptr<const HybridProduct>& self) {
    const Frame& output = self->output_;
    return {.kernel = "hybrid",
            .input = {1, output.height, 1, self->depth_, 4},
            .output = output,
            .cost = std::max(output.height, 4) * static_cast<std::int64_t>(self->panels_.bytes) /
                    (2 * self->kernels_.lanes),
            .channel_step = self->panel_lanes(),
            .prefers_channel_split = output.height < kChunkRows,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) {
              for (int first = band.rows.begin; first < band.rows.end; first += kChunkRows) {
                self->run(band, {first, std::min(first + kChunkRows, band.rows.end)});
              }
            }};
  }

 private:
  int panel_lanes() const { return kernels_.lanes * kernels_.panel_vectors; }
  std::ptrdiff_t sum_stride() const { return std::ptrdiff_t{4} * panel_lanes(); }

  void run(const Band& band, Interval rows) const {
    std::array<const std::byte*, kChunkRows> pixels{};
    std::array<float, kChunkRows> row_scales{};
    for (int row = 0; row < rows.size(); ++row) {
      auto* steps = reinterpret_cast<std::int16_t*>(band.scratch + steps_at_) + std::ptrdiff_t{row} * depth_;
      row_scales[row] = quantize_input(
          {reinterpret_cast<const float*>(band.input.row(rows.begin + row)), static_cast<std::size_t>(depth_)},
          asymmetric_, steps);
      pixels[row] = reinterpret_cast<const std::byte*>(steps);
    }

    std::byte* sums = band.scratch + sums_at_;
    const std::span<const Panel> panels = panels_.within(band.channels);
    for (std::size_t index = 0; index < panels.size(); ++index) {
      const Panel& panel = panels[index];
      std::ptrdiff_t offset = 0;
      GemmCall call = panels_.call(packed_, panel, panels[(index + 1) % panels.size()]);
      call.pixels = pixels.data();
      call.pixel_count = rows.size();
      call.run_offsets = &offset;
      call.run_count = 1;

      call.upcoming_bytes /= panels_.runs;
      const Target output = band.target(output_, rows.begin, panel.channels.begin);
      Source addend{reinterpret_cast<const std::byte*>(&bias_[panel.channels.begin]), 0};
      const float* scales = &scales_[static_cast<std::size_t>(panel.channels.begin) * panels_.runs];
      for (int first = 0; first < panels_.runs; first += kBlocksAtOnce) {
        const int blocks = std::min(kBlocksAtOnce, panels_.runs - first);
        for (int block = 0; block < blocks; ++block) {
          call.output = {sums + block * sum_stride() * rows.size(), sum_stride()};
          kernels_.gemm_int16_by_int8.run(call);
          offset += std::ptrdiff_t{2} * block_;
          call.weights += panel.run_bytes;
          call.upcoming += call.upcoming_bytes;
        }
        kernels_.rescale({{sums, sum_stride()},
                          {rows.size(), call.channels},
                          blocks,
                          row_scales.data(),
                          scales + first * panel_lanes(),
                          addend,
                          output,
                          first + blocks == panels_.runs ? FloatClamp{bounds_.low, bounds_.high} : call.clamp});
        addend = {output.data, output.stride};
      }
    }
    band.finish(output_, rows);
  }

  const KernelTable& kernels_;
  Panels panels_;
  const std::byte* packed_ = nullptr;
  int depth_;
  int block_;
  Frame output_;
  bool asymmetric_;
  Bounds<float> bounds_;
  std::vector<float> bias_;
  /// By panel, then by block, then by channel.
  std::vector<float> scales_;
  ScratchLayout scratch_;
  std::size_t steps_at_ = 0;
  std::size_t sums_at_ = 0;
};

}  // namespace

std::optional<Layer> hybrid_layer(const NodeView& node, const Toolkit& toolkit) {
  const Tensor& weights = node.input(1);
  if (weights.type != DataType::kInt8 && weights.type != DataType::kInt4) return std::nullopt;
  const WeightScales scales(weights, 0);
  const int depth = weights.shape[1];
  const int block = scales.block() > 0 ? scales.block() : depth;
  if (block > kMaxBlock) return std::nullopt;
  const WeightMatrix matrix{weights.shape[0], 1, depth / block, block, depth, 1, DataType::kInt8, weights.data.data()};
  return HybridProduct::as_layer(std::make_shared<const HybridProduct>(node, scales, matrix, toolkit));
}

}  // namespace hone::cpu
