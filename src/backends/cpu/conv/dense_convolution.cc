// Convolutions and fully connected layers on the matrix kernel, a chunk of rows at a time. Pixels that already have
// the product's form under a 1 x 1 window are read where they lie, and all others are packed.

#include <algorithm>

#include "backends/cpu/conv/blocked_product.h"
#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/packing/input_packer.h"
#include "backends/cpu/packing/pixel_share.h"
#include "backends/cpu/packing/requantizer.h"

namespace hone::cpu {
namespace {

/// The input and output of the rows that are done at once, which share the second cache with a panel.
constexpr std::int64_t kDenseChunkBytes = 128 << 10;
/// With fewer pixels than this, fetching the weights again for each chunk costs more than the cache saves.
constexpr int kLeastDensePixels = 96;
/// The same for floats whose weights outgrow the second cache, on the cores of AVX-512, which have room for as many.
constexpr int kLeastPixelsForHeavyWeights = 200;
constexpr std::size_t kHeavyWeightBytes = 512 << 10;
constexpr int kAvx512Lanes = 16;
/// Fewer fit in the cache at any depth.
constexpr int kLeastBlockedPixels = 16;
/// The 32-bit sums that should still be in the first cache when they are requantised.
constexpr int kSumBytes = 12 << 10;
/// Up to this many pixels, fetching half as many bytes of weights gains more than widening them costs.
constexpr int kMostWideningPixels = 12;

/// Whether no run reads past its end, where a zero weight could meet an infinity or the end of the tensor.
bool has_whole_runs(const LinearLayer& linear, Operand operand, const Gemm& gemm) {
  return linear.adjacent_taps() * linear.depth * pixel_element_bytes(operand) % (4 * gemm.group_multiple) == 0;
}

Operand choose_operand(const LinearLayer& linear, const Toolkit& toolkit) {
  const KernelTable& kernels = toolkit.kernels;
  if (!linear.quantization) {
    const bool rounds = toolkit.may_round && kernels.gemm_bfloat16.run != nullptr &&
                        has_whole_runs(linear, Operand::kBFloat16, kernels.gemm_bfloat16);
    return rounds ? Operand::kBFloat16 : Operand::kFloat;
  }
  if (linear.takes_int8(kernels)) return Operand::kInt8;
  return linear.weight_zero() == 0 && linear.pixels() <= kMostWideningPixels ? Operand::kInt16ByInt8 : Operand::kInt16;
}

class DenseConvolution {
 public:
  DenseConvolution(const LinearLayer& linear, Operand operand, const Toolkit& toolkit)
      : output_(linear.output),
        packer_(linear.window, linear.input, operand, linear.input_bytes(), toolkit.kernels.has_signed_pixels,
                toolkit.kernels),
        packed_(pack(linear, operand, toolkit)),
        requantizer_(linear.requantizer(toolkit)),
        packs_input_(linear.taps() > 1 || !packer_.is_plain_copy() ||
                     !has_whole_runs(linear, panels_.operand, panels_.gemm)),
        is_grouped_(linear.groups() > 1),
        clamp_(linear.clamp()) {
    if (!is_grouped_ && panels_.operand == Operand::kFloat) row_product_ = toolkit.kernels.row_float;
    if (!is_grouped_ && panels_.operand == Operand::kInt16ByInt8) row_product_ = toolkit.kernels.row_int16_by_int8;
    if (panels_.operand == Operand::kInt8) gemm_to_int8_ = toolkit.kernels.gemm_to_int8;
    const std::vector<std::ptrdiff_t> runs = packer_.run_offsets(linear.adjacent_taps());
    for (std::ptrdiff_t group = 0; group < linear.groups(); ++group) {
      for (const std::ptrdiff_t run : runs)
        run_offsets_.push_back(run + group * linear.depth * pixel_element_bytes(panels_.operand));
    }
    if (linear.pixels() >= kLeastBlockedPixels && BlockedProduct::suits(linear, panels_) &&
        BlockedProduct::is_deep(panels_))
      blocked_.emplace(packed_, run_offsets_, clamp_);
    plan_chunks(linear.least_rows());
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const DenseConvolution>& self) {
    Layer layer = linear.layer("gemm", self->panels_.lanes * 4.0 / pixel_element_bytes(self->panels_.operand));
    layer.channel_step = self->is_grouped_ ? 0 : self->panels_.width;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  const PackedPanels& pack(const LinearLayer& linear, Operand operand, const Toolkit& toolkit) const {
    WeightMatrix matrix = linear.weights(linear.adjacent_taps());
    matrix.pixel_zero_point = packer_.zero();
    matrix.byte_shift = operand == Operand::kInt8 ? linear.weight_zero() : 0;
    return linear.pack("panels", matrix, operand, toolkit);
  }

  void plan_chunks(int least_rows) {
    const std::int64_t bytes_per_row = packer_.row_bytes() * packer_.packed_window().y.stride + output_.row_bytes();
    const bool is_heavy =
        panels_.operand == Operand::kFloat && panels_.lanes >= kAvx512Lanes && panels_.bytes > kHeavyWeightBytes;
    const int pixels = is_heavy ? kLeastPixelsForHeavyWeights : kLeastDensePixels;
    const std::int64_t rows = std::max<std::int64_t>(kDenseChunkBytes / bytes_per_row,
                                                     std::max(divide_up(pixels, output_.width), least_rows));
    chunk_rows_ = static_cast<int>(std::min<std::int64_t>(rows, output_.height));
    packed_input_at_ = scratch_.add(packs_input_ ? packer_.bytes_for(chunk_rows_) + kRunSlackBytes : 0);
    pixels_at_ = scratch_.add(std::int64_t{chunk_rows_} * output_.width * static_cast<int>(sizeof(void*)));
    sums_at_ = scratch_.add(requantizer_ ? kSumBytes : 0);
    windows_at_ = scratch_.add(share_ ? share_->line_bytes() * chunk_rows_ * output_.width : 0);
  }

  void run(const Band& band) const {
    const std::span<const Panel> panels = panels_.within(band.channels);
    const int chunks = divide_up(band.rows.size(), chunk_rows_);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      const std::span<const std::byte*> pixels = locate_windows(band, rows);
      if (gemm_to_int8_ != nullptr) {
        multiply_to_int8(band, rows, pixels, panels);
      } else if (requantizer_) {
        multiply_int8(band, rows, pixels, panels);
      } else if (blocked_) {
        blocked_->multiply(panels, pixels.data(), static_cast<int>(pixels.size()),
                           band.target(output_, rows.begin, band.channels.begin));
      } else {
        multiply(panels, panels, pixels, band.target(output_, rows.begin, band.channels.begin), 0, 1);
      }
      band.finish(output_, rows);
    }
  }

  std::span<const std::byte*> locate_windows(const Band& band, Interval rows) const {
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
    packer_.find_windows(band.input, rows, packs_input_ ? band.scratch + packed_input_at_ : nullptr, pixels);
    return {pixels, static_cast<std::size_t>(rows.size()) * output_.width};
  }

  GemmCall call_for(const Panel& panel, std::span<const Panel> panels, std::span<const std::byte*> pixels) const {
    GemmCall call = panels_.call(packed_.data, panel, next_panel(panels, panel));
    call.pixels = pixels.data();
    call.pixel_count = static_cast<int>(pixels.size());
    call.run_offsets = &run_offsets_[static_cast<std::size_t>(panel.group) * panels_.runs];
    return call;
  }

  /// `some` of the band's panels, for one of several pieces of a chunk. `output` starts at their first channel.
  void multiply(std::span<const Panel> some, std::span<const Panel> panels, std::span<const std::byte*> pixels,
                Target output, int piece, int pieces) const {
    for (std::size_t index = 0; index < some.size();) {
      const Panel& panel = some[index];
      GemmCall call = call_for(panel, panels, pixels);
      call.output = {output.data + std::ptrdiff_t{4} * (panel.channels.begin - some.front().channels.begin),
                     output.stride};
      call.clamp = clamp_;
      if (pieces > 1) call.upcoming += piece * (call.upcoming_bytes /= pieces);
      if (pixels.size() == 1 && row_product_ != nullptr && index + kRowPanels <= some.size() &&
          some[index + kRowPanels - 1].channels.size() == panels_.width) {
        row_product_(call, static_cast<std::ptrdiff_t>(panel.bytes));
        index += kRowPanels;
      } else {
        panels_.gemm.run(call);
        ++index;
      }
    }
  }

  void multiply_to_int8(const Band& band, Interval rows, std::span<const std::byte*> pixels,
                        std::span<const Panel> panels) const {
    auto* remedies = share_ ? reinterpret_cast<std::int32_t*>(band.scratch + windows_at_) : nullptr;
    if (share_) share_->find_remedies(call_for(panels.front(), panels, pixels), remedies);
    for (const Panel& panel : panels) {
      const ChannelScales scales = requantizer_->scales_from(panel.channels.begin);
      GemmCall call = call_for(panel, panels, pixels);
      call.output = band.target(output_, rows.begin, panel.channels.begin);
      call.scales = &scales;
      call.pixel_starts = remedies;
      gemm_to_int8_(call);
    }
  }

  /// Few pixels have the sums of several panels requantised at once, and many those of one panel in pieces.
  void multiply_int8(const Band& band, Interval rows, std::span<const std::byte*> pixels,
                     std::span<const Panel> panels) const {
    const auto count = static_cast<int>(pixels.size());
    const int most_pixels = kSumBytes / (4 * panels_.width);
    const int pieces = divide_up(count, most_pixels);
    const std::size_t at_once = is_grouped_ ? 1 : std::max(most_pixels / count, 1);
    std::byte* sums = band.scratch + sums_at_;
    std::byte* windows = band.scratch + windows_at_;
    if (share_) panels_.gemm.run(share_->summing(call_for(panels.front(), panels, pixels), windows));
    for (std::size_t first = 0; first < panels.size(); first += at_once) {
      const std::span<const Panel> some = panels.subspan(first, std::min(at_once, panels.size() - first));
      const Interval channels{some.front().channels.begin, some.back().channels.end};
      const std::ptrdiff_t stride = std::ssize(some) * 4 * panels_.width;
      const Target output = band.target(output_, rows.begin, channels.begin);
      for (int index = 0; index < pieces; ++index) {
        const Interval piece = share({0, count}, index, pieces);
        multiply(some, panels, pixels.subspan(piece.begin, piece.size()), {sums, stride}, index, pieces);
        const Extent extent{piece.size(), channels.size()};
        if (share_) share_->remove(windows + piece.begin * share_->line_bytes(), {sums, stride}, extent);
        requantizer_->run({sums, stride}, extent, channels.begin,
                          {output.data + piece.begin * output.stride, output.stride});
      }
    }
  }

  Frame output_;
  InputPacker packer_;
  const PackedPanels& packed_;
  const Panels& panels_ = packed_.panels;
  const std::optional<PixelShare>& share_ = packed_.share;
  const Requantizer* requantizer_;
  bool packs_input_;
  bool is_grouped_;
  FloatClamp clamp_;
  RowProduct row_product_ = nullptr;
  void (*gemm_to_int8_)(const GemmCall&) = nullptr;
  /// The runs of a window, for each group of channels.
  std::vector<std::ptrdiff_t> run_offsets_;
  std::optional<BlockedProduct> blocked_;

  int chunk_rows_ = 1;
  ScratchLayout scratch_;
  std::size_t packed_input_at_ = 0;
  std::size_t pixels_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t windows_at_ = 0;
};

}  // namespace

Layer dense_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  return DenseConvolution::as_layer(
      linear, std::make_shared<const DenseConvolution>(linear, choose_operand(linear, toolkit), toolkit));
}

}  // namespace hone::cpu
