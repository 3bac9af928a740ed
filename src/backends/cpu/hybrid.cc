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
    for (int block = 0; block < matrix.runs; ++block) {
      for (int channel = 0; channel < matrix.channels; ++channel) scales_.push_back(scales.at(channel, block));
    }
    const std::int64_t rows = std::min(kChunkRows, output_.height);
    steps_at_ = scratch_.add(rows * depth_ * 2 + 2);
    sums_at_ = scratch_.add(rows * sum_stride());
  }

  static Layer as_layer(const std::shared_ptr<const HybridProduct>& self) {
    const Frame& output = self->output_;
    return {.kernel = "hybrid",
            .input = {1, output.height, 1, self->depth_, 4},
            .output = output,
            .cost = std::max(output.height, 4) * static_cast<std::int64_t>(self->panels_.bytes) /
                    (2 * self->kernels_.lanes),
            .channel_step = self->kernels_.lanes * self->kernels_.panel_vectors,
            .prefers_channel_split = output.height < kChunkRows,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) {
              for (int first = band.rows.begin; first < band.rows.end; first += kChunkRows) {
                self->run(band, {first, std::min(first + kChunkRows, band.rows.end)});
              }
            }};
  }

 private:
  std::ptrdiff_t sum_stride() const { return std::ptrdiff_t{4} * kernels_.lanes * kernels_.panel_vectors; }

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

    const std::span<const Panel> panels = panels_.within(band.channels);
    for (std::size_t index = 0; index < panels.size(); ++index) {
      const Panel& panel = panels[index];
      std::ptrdiff_t offset = 0;
      GemmCall call = panels_.call(packed_, panel, panels[(index + 1) % panels.size()]);
      call.pixels = pixels.data();
      call.pixel_count = rows.size();
      call.run_offsets = &offset;
      call.run_count = 1;
      call.output = {band.scratch + sums_at_, sum_stride()};
      call.upcoming_bytes /= panels_.runs;
      const Target output = band.target(output_, rows.begin, panel.channels.begin);
      Source addend{reinterpret_cast<const std::byte*>(&bias_[panel.channels.begin]), 0};
      for (int block = 0; block < panels_.runs; ++block) {
        kernels_.gemm_int16_by_int8(call);
        kernels_.rescale({{call.output.data, call.output.stride},
                          {rows.size(), call.channels},
                          row_scales.data(),
                          &scales_[static_cast<std::size_t>(block) * output_.channels + panel.channels.begin],
                          addend,
                          output,
                          block + 1 == panels_.runs ? FloatClamp{bounds_.low, bounds_.high} : call.clamp});
        addend = {output.data, output.stride};
        offset += std::ptrdiff_t{2} * block_;
        call.weights += panel.run_bytes;
        call.upcoming += call.upcoming_bytes;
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
  /// By block, then by channel.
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
