// Float convolutions that skip the zeros which a ReLU left in their input.
//
// The depth of each tap is cut into blocks whose weights, for a wide panel, stay in the first cache while all pixels of
// a chunk pass. Nothing is packed: a tap in the padding points at zeros. Where the panels are those of the matrix
// kernel, a chunk with few zeros goes to that one, which adds the same products in the same order.

#include <algorithm>
#include <array>
#include <limits>

#include "backends/cpu/conv/blocked_product.h"
#include "backends/cpu/conv/linear_layers.h"

namespace hone::cpu {
namespace {

/// The input, masks and sums of a chunk, which should stay in the second cache.
constexpr std::int64_t kSparseChunkBytes = 256 << 10;
/// Each block of weights is fetched once for a chunk, which has at least this many pixels.
constexpr int kLeastSparsePixels = 100;
/// With fewer sums the multipliers wait for them, and with less depth the sums are only loaded and stored.
constexpr int kLeastVectors = 7;
constexpr int kLeastDepth = 32;
/// Of a chunk, from which its share of zeros is judged.
constexpr int kSampledPixels = 8;

bool shares_panels_with_gemm(const SparseKernels& kernels) { return kernels.least_zeros > 0; }

/// As wide as may be, and nearly equal.
int panel_vectors(int channels, const KernelTable& kernels) {
  if (shares_panels_with_gemm(kernels.sparse)) return kernels.panel_vectors;
  const int vectors = divide_up(channels, kernels.lanes);
  return divide_up(vectors, divide_up(vectors, kernels.sparse.panel_vectors));
}

class SparseConvolution {
 public:
  SparseConvolution(const LinearLayer& linear, const Toolkit& toolkit)
      : kernels_(toolkit.kernels.sparse),
        window_(linear.window),
        output_(linear.output),
        packed_(linear.pack(shares_panels_with_gemm(kernels_) ? "panels" : "sparse", linear.weights(1), Operand::kFloat,
                            toolkit, panel_vectors(output_.channels, toolkit.kernels))),
        clamp_(linear.clamp()),
        zeros_(linear.depth),
        side_by_side_(shares_panels_with_gemm(kernels_) ? 2 : 1) {
    const int lanes = toolkit.kernels.lanes;
    if (shares_panels_with_gemm(kernels_) && BlockedProduct::suits(linear, panels_))
      dense_.emplace(packed_, std::span<const std::ptrdiff_t>(), clamp_);
    const int width = panels_.width * (side_by_side_ + static_cast<int>(panels_.list.size()) % side_by_side_);
    const int vectors = divide_up(linear.depth, lanes);
    const int count = divide_up(vectors, std::min(kMostSparseDepth, kernels_.block_bytes / (4 * width)) / lanes);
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
    sums_at_ = scratch_.add(chunk * width * 4);
    starts_at_ = scratch_.add(std::int64_t{width} * 4);
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const SparseConvolution>& self) {
    Layer layer = linear.layer("sparse", self->kernels_.speed * self->panels_.lanes);
    layer.channel_step = self->panels_.width * self->side_by_side_;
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
      const int count = rows.size() * output_.width;
      auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
      auto* masks = reinterpret_cast<std::uint64_t*>(band.scratch + masks_at_);
      list_pixels(band, rows, pixels);
      if (dense_ && has_few_zeros({pixels, static_cast<std::size_t>(count) * panels_.runs}, masks)) {
        dense_->multiply(panels, pixels, count, band.target(output_, rows.begin, band.channels.begin));
      } else {
        for (std::ptrdiff_t tap = 0; tap < panels_.runs; ++tap)
          find_nonzeros(pixels + tap * count, count, masks + tap * count * std::ssize(blocks_));
        // An odd panel would have too few sums by itself.
        for (std::span<const Panel> left = panels; !left.empty();) {
          const std::size_t some = std::ssize(left) < 2 * side_by_side_ ? left.size() : side_by_side_;
          multiply(band, rows, left.first(some));
          left = left.subspan(some);
        }
      }
      band.finish(output_, rows);
    }
  }

  /// Tap by tap.
  void list_pixels(const Band& band, Interval rows, const std::byte** next) const {
    const auto* padding = reinterpret_cast<const std::byte*>(zeros_.data());
    for (int tap = 0; tap < panels_.runs; ++tap) {
      for (int y = rows.begin; y < rows.end; ++y) {
        const int source = window_.y.source(y, tap / window_.x.taps);
        const std::byte* row = source >= 0 && source < window_.y.input ? band.input.row(source) : nullptr;
        for (int x = 0, column = window_.x.source(0, tap % window_.x.taps); x < output_.width;
             ++x, column += window_.x.stride) {
          const bool is_inside = row != nullptr && column >= 0 && column < window_.x.input;
          *next++ = is_inside ? row + column * band.input.pixel_stride : padding;
        }
      }
    }
  }

  std::int64_t find_nonzeros(const std::byte* const* pixels, int count, std::uint64_t* masks) const {
    return kernels_.find_nonzeros(pixels, count, blocks_.data(), static_cast<int>(blocks_.size()), masks);
  }

  bool has_few_zeros(std::span<const std::byte*> pixels, std::uint64_t* masks) const {
    // Those of a single tile wait for the weights, of which the zeros spare some.
    if (std::ssize(pixels) < std::int64_t{kSampledPixels} * panels_.runs) return false;
    std::array<const std::byte*, kSampledPixels> sample;
    for (std::size_t at = 0; at < sample.size(); ++at)
      sample[at] = pixels[(2 * at + 1) * pixels.size() / (2 * sample.size())];
    return static_cast<double>(find_nonzeros(sample.data(), kSampledPixels, masks)) >
           (1 - kernels_.least_zeros) * kSampledPixels * static_cast<double>(zeros_.size());
  }

  void multiply(const Band& band, Interval rows, std::span<const Panel> panels) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const auto row_bytes = [&](const Panel& panel) {
      return std::ptrdiff_t{4} * round_up(panel.channels.size(), panels_.lanes);
    };
    std::byte* const starts = band.scratch + starts_at_;
    std::ptrdiff_t line_bytes = 0;
    SparseCall call{.pixels = reinterpret_cast<const std::byte* const*>(band.scratch + pixels_at_),
                    .masks = reinterpret_cast<const std::uint64_t*>(band.scratch + masks_at_),
                    .pixel_count = rows.size() * output_.width,
                    .addend = {starts, 0},
                    .clamp = {-kInfinity, kInfinity}};
    for (std::size_t at = 0; at < panels.size(); line_bytes += row_bytes(panels[at++])) {
      std::copy_n(packed_.data + panels[at].start, row_bytes(panels[at]), starts + line_bytes);
      call.weights[at] = packed_.data + panels[at].weights;
    }
    call.channels = static_cast<int>(line_bytes / 4);
    call.output = {band.scratch + sums_at_, line_bytes};
    for (int tap = 0; tap < panels_.runs; ++tap, call.pixels += call.pixel_count) {
      for (const SparseBlock& block : blocks_) {
        const bool is_last = tap + 1 == panels_.runs && &block == &blocks_.back();
        if (is_last) {
          call.channels = panels.back().channels.end - panels.front().channels.begin;
          call.output = band.target(output_, rows.begin, panels.front().channels.begin);
          call.clamp = clamp_;
        }
        call.offset = std::ptrdiff_t{4} * block.begin;
        call.upcoming_bytes = (block.end - block.begin) * row_bytes(panels.front());
        // After a panel's last block, the same place among the next panels is so many panels on.
        const std::size_t skipped = is_last ? (panels.size() - 1) * panels.front().bytes : 0;
        for (std::size_t at = 0; at < panels.size(); ++at)
          call.upcoming[at] = call.weights[at] + (block.end - block.begin) * row_bytes(panels[at]) + skipped;
        kernels_.multiply(call);
        std::ranges::copy(call.upcoming, call.weights);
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
  /// The panels in one call.
  int side_by_side_;
  std::vector<SparseBlock> blocks_;
  std::optional<BlockedProduct> dense_;

  int chunk_rows_ = 1;
  ScratchLayout scratch_;
  std::size_t pixels_at_ = 0;
  std::size_t masks_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t starts_at_ = 0;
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
