// Float convolutions that skip the zeros which a ReLU left in their input.
//
// The depth of each tap is cut into blocks whose weights, for a wide panel, stay in the first cache while all pixels of
// a chunk pass. Nothing is packed: a tap in the padding points at zeros.

#include <algorithm>
#include <limits>

#include "backends/cpu/conv/linear_layers.h"

namespace hone::cpu {
namespace {

constexpr int kBlockBytes = 24 << 10;
/// The input, masks and sums of a chunk, which should stay in the second cache.
constexpr std::int64_t kSparseChunkBytes = 256 << 10;
/// Each block of weights is fetched once for a chunk, which has at least this many pixels.
constexpr int kLeastSparsePixels = 100;
/// With fewer sums the multipliers wait for them, and with less depth the sums are only loaded and stored.
constexpr int kLeastVectors = 7;
constexpr int kLeastDepth = 32;

/// As wide as may be, and nearly equal.
int panel_vectors(int channels, const KernelTable& kernels) {
  const int vectors = divide_up(channels, kernels.lanes);
  return divide_up(vectors, divide_up(vectors, kernels.sparse.panel_vectors));
}

class SparseConvolution {
 public:
  SparseConvolution(const LinearLayer& linear, const Toolkit& toolkit)
      : kernels_(toolkit.kernels.sparse),
        window_(linear.window),
        output_(linear.output),
        packed_(linear.pack("sparse", linear.weights(1), Operand::kFloat, toolkit,
                            panel_vectors(output_.channels, toolkit.kernels))),
        clamp_(linear.clamp()),
        zeros_(linear.depth) {
    const int lanes = toolkit.kernels.lanes;
    const int vectors = divide_up(linear.depth, lanes);
    const int count = divide_up(vectors, std::min(kMostSparseDepth, kBlockBytes / (4 * panels_.width)) / lanes);
    for (int index = 0; index < count; ++index) {
      const Interval part = share({0, vectors}, index, count);
      blocks_.push_back({part.begin * lanes, std::min(part.end * lanes, linear.depth)});
    }

    const std::int64_t pixel_bytes = linear.input.pixel_bytes() + output_.pixel_bytes();
    const std::int64_t pixels = std::max<std::int64_t>(kSparseChunkBytes / pixel_bytes, kLeastSparsePixels);
    chunk_rows_ =
        static_cast<int>(std::min<std::int64_t>(divide_up<std::int64_t>(pixels, output_.width), output_.height));
    const std::int64_t chunk = std::int64_t{chunk_rows_} * output_.width;
    pixels_at_ = scratch_.add(chunk * linear.taps() * static_cast<int>(sizeof(void*)));
    masks_at_ = scratch_.add(chunk * linear.taps() * count * 8);
    sums_at_ = scratch_.add(chunk * panels_.width * 4);
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const SparseConvolution>& self) {
    Layer layer = linear.layer("sparse", 1.5 * self->panels_.lanes);
    layer.channel_step = self->panels_.width;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  void run(const Band& band) const {
    const std::span<const Panel> panels = panels_.within(band.channels);
    const int chunks = divide_up(band.rows.size(), chunk_rows_);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      find_inputs(band, rows);
      for (const Panel& panel : panels) multiply(band, rows, panel);
      band.finish(output_, rows);
    }
  }

  /// Lists the pixels by tap, and their masks by tap and block.
  void find_inputs(const Band& band, Interval rows) const {
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
    auto* masks = reinterpret_cast<std::uint64_t*>(band.scratch + masks_at_);
    const auto* padding = reinterpret_cast<const std::byte*>(zeros_.data());
    const int count = rows.size() * output_.width;
    for (int tap = 0; tap < panels_.runs; ++tap, pixels += count) {
      const std::byte** next = pixels;
      for (int y = rows.begin; y < rows.end; ++y) {
        const int source = window_.y.source(y, tap / window_.x.taps);
        const std::byte* row = source >= 0 && source < window_.y.input ? band.input.row(source) : nullptr;
        for (int x = 0, column = window_.x.source(0, tap % window_.x.taps); x < output_.width;
             ++x, column += window_.x.stride) {
          const bool is_inside = row != nullptr && column >= 0 && column < window_.x.input;
          *next++ = is_inside ? row + column * band.input.pixel_stride : padding;
        }
      }
      kernels_.find_nonzeros(pixels, count, blocks_.data(), static_cast<int>(blocks_.size()), masks);
      masks += count * blocks_.size();
    }
  }

  void multiply(const Band& band, Interval rows, const Panel& panel) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const std::ptrdiff_t row_bytes = std::ptrdiff_t{4} * round_up(panel.channels.size(), panels_.lanes);
    SparseCall call{.pixels = reinterpret_cast<const std::byte* const*>(band.scratch + pixels_at_),
                    .masks = reinterpret_cast<const std::uint64_t*>(band.scratch + masks_at_),
                    .pixel_count = rows.size() * output_.width,
                    .weights = packed_.data + panel.weights,
                    .channels = static_cast<int>(row_bytes / 4),
                    .addend = {packed_.data + panel.start, 0},
                    .output = {band.scratch + sums_at_, row_bytes},
                    .clamp = {-kInfinity, kInfinity}};
    for (int tap = 0; tap < panels_.runs; ++tap, call.pixels += call.pixel_count) {
      for (const SparseBlock& block : blocks_) {
        if (tap + 1 == panels_.runs && &block == &blocks_.back()) {
          call.channels = panel.channels.size();
          call.output = band.target(output_, rows.begin, panel.channels.begin);
          call.clamp = clamp_;
        }
        call.offset = std::ptrdiff_t{4} * block.begin;
        call.upcoming_bytes = (block.end - block.begin) * row_bytes;
        call.upcoming = call.weights + call.upcoming_bytes;
        kernels_.multiply(call);
        call.weights = call.upcoming;
        call.masks += call.pixel_count;
        call.addend = {call.output.data, call.output.stride};
      }
    }
  }

  const SparseKernels& kernels_;
  Window window_;
  Frame output_;
  const PackedPanels& packed_;
  const Panels& panels_ = packed_.panels;
  FloatClamp clamp_;
  std::vector<float> zeros_;
  std::vector<SparseBlock> blocks_;

  int chunk_rows_ = 1;
  ScratchLayout scratch_;
  std::size_t pixels_at_ = 0;
  std::size_t masks_at_ = 0;
  std::size_t sums_at_ = 0;
};

}  // namespace

bool can_skip_zeros(const LinearLayer& linear, const KernelTable& kernels) {
  return kernels.sparse.panel_vectors > 0 && linear.quantization == nullptr && linear.groups() == 1 &&
         linear.depth >= kLeastDepth && linear.output.channels > (kLeastVectors - 1) * kernels.lanes;
}

Layer sparse_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  return SparseConvolution::as_layer(linear, std::make_shared<const SparseConvolution>(linear, toolkit));
}

}  // namespace hone::cpu
