// Float convolutions and fully connected layers on the product of ../ukernels/paired_kernels.h. A chunk of pixels is
// balanced a block of the window at a time, and each block adds to what those before it have left in the output.

#include <algorithm>
#include <limits>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/packing/input_packer.h"
#include "backends/cpu/packing/paired_weights.h"

namespace hone::cpu {
namespace {

/// With less, a tile's end and a line's balancing cost what the pairs save.
constexpr int kLeastPairedDepth = 64;
/// Fewer wait for the weights.
constexpr int kLeastPairedPixels = 8;
/// The balanced lines, which share the second cache with two panels.
constexpr int kBalancedBytes = 400 << 10;
constexpr int kMostBalancedLines = 200;
/// The epilogue takes so many panels' outputs while they are in the cache.
constexpr std::size_t kFinishedPanels = 4;

class PairedConvolution {
 public:
  PairedConvolution(const LinearLayer& linear, const PairedWeights& weights, const Toolkit& toolkit)
      : kernels_(toolkit.kernels.paired),
        weights_(weights),
        output_(linear.output),
        packer_(linear.window, linear.input, Operand::kFloat, {}, true, toolkit.kernels),
        packs_input_(linear.taps() > 1 || !packer_.is_plain_copy()),
        clamp_(linear.clamp()) {
    const std::vector<std::ptrdiff_t> runs = packer_.run_offsets(linear.adjacent_taps());
    const int run_floats = linear.adjacent_taps() * linear.depth;
    for (const PairedWeights::Block& block : weights.blocks) {
      std::vector<LinePiece>& pieces = pieces_.emplace_back();
      for (int at = block.depth.begin; at < block.depth.end; at += pieces.back().floats) {
        pieces.push_back({runs[at / run_floats] + std::ptrdiff_t{4} * (at % run_floats),
                          std::min(run_floats - at % run_floats, block.depth.end - at)});
      }
    }
    most_lines_ = static_cast<int>(std::min<std::int64_t>(
        std::min(kBalancedBytes / (4 * weights.blocks[0].depth.size()), kMostBalancedLines), linear.pixels()));
    chunk_rows_ = std::min(std::max(most_lines_ / output_.width, linear.least_rows()), output_.height);
    scratch_.add(std::int64_t{most_lines_} * static_cast<int>(sizeof(BalancedLine)));
    packed_input_at_ = scratch_.add(packs_input_ ? packer_.bytes_for(chunk_rows_) : 0);
    pixels_at_ = scratch_.add(std::int64_t{chunk_rows_} * output_.width * static_cast<int>(sizeof(void*)));
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const PairedConvolution>& self, int lanes) {
    Layer layer = linear.layer("paired", 1.3 * lanes);
    layer.channel_step = kNarrowPairedPanel * lanes;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) { self->run(band); };
    return layer;
  }

 private:
  void run(const Band& band) const {
    const auto from = [&](int channel) {
      return std::ranges::lower_bound(weights_.panels, channel, {}, &Interval::begin);
    };
    const std::span<const Interval> panels(from(band.channels.begin), from(band.channels.end));
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
    const int chunks = panels.empty() ? 0 : divide_up(band.rows.size(), chunk_rows_);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      packer_.find_windows(band.input, rows, packs_input_ ? band.scratch + packed_input_at_ : nullptr, pixels);
      const Interval all{0, rows.size() * output_.width};
      const int parts = divide_up(all.size(), most_lines_);
      for (int part = 0; part < parts; ++part) multiply(band, rows.begin, pixels, share(all, part, parts), panels);
    }
  }

  /// `some` counts pixels from the start of a row.
  void multiply(const Band& band, int row, const std::byte* const* pixels, Interval some,
                std::span<const Interval> panels) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    auto* lines = reinterpret_cast<BalancedLine*>(band.scratch);
    const auto target = [&](int channel) {
      const Target start = band.target(output_, row, channel);
      return Target{start.data + some.begin * start.stride, start.stride};
    };
    for (std::size_t index = 0; index < pieces_.size(); ++index) {
      const PairedWeights::Block& block = weights_.blocks[index];
      const bool is_last = index + 1 == pieces_.size();
      kernels_.balance({pixels + some.begin, some.size(), pieces_[index].data(),
                        static_cast<int>(pieces_[index].size()), weights_.factors(block), block.third,
                        weights_.least_large(), lines});
      for (std::size_t at = 0; at < panels.size(); ++at) {
        const Target output = target(panels[at].begin);
        const auto upcoming =
            std::as_bytes(at + 1 < panels.size() ? weights_.panel(block, panels[at + 1])
                                                 : weights_.panel(weights_.blocks[is_last ? 0 : index + 1], panels[0]));
        const Source bias{reinterpret_cast<const std::byte*>(&weights_.bias[panels[at].begin]), 0};
        kernels_.multiply({lines, some.size(), block.third, weights_.panel(block, panels[at]).data(), panels[at].size(),
                           index == 0 ? bias : Source{output.data, output.stride}, output,
                           is_last ? clamp_ : FloatClamp{-kInfinity, kInfinity}, upcoming.data(), upcoming.size()});
        if (!is_last || ((at + 1) % kFinishedPanels != 0 && at + 1 < panels.size())) continue;
        const Interval done{panels[at - at % kFinishedPanels].begin, panels[at].end};
        const Target place = target(done.begin);
        const std::int64_t first = (std::int64_t{band.image} * output_.height + row) * output_.width + some.begin;
        band.epilogue.run(band.operands, {place.data, place.stride}, place, {band.image, first, some.size(), done});
      }
    }
  }

  const PairedKernels& kernels_;
  const PairedWeights& weights_;
  Frame output_;
  InputPacker packer_;
  bool packs_input_;
  FloatClamp clamp_;
  /// For each block.
  std::vector<std::vector<LinePiece>> pieces_;

  int most_lines_ = 1;
  int chunk_rows_ = 1;
  /// The lines come first.
  ScratchLayout scratch_;
  std::size_t packed_input_at_ = 0;
  std::size_t pixels_at_ = 0;
};

}  // namespace

bool can_pair(const LinearLayer& linear, const Toolkit& toolkit) {
  const KernelTable& kernels = toolkit.kernels;
  // Where sizes change, one form of the weights serves them all.
  const bool has_pixels = linear.pixels() >= kLeastPairedPixels || toolkit.has_open_sizes;
  return has_pixels && kernels.paired.multiply != nullptr && linear.quantization == nullptr && linear.groups() == 1 &&
         linear.node.op() != Op::DEPTHWISE_CONV_2D && std::int64_t{linear.taps()} * linear.depth >= kLeastPairedDepth &&
         linear.output.channels > (PairedWeights::kLeastVectors - 1) * kernels.lanes;
}

std::optional<Layer> paired_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  const PairedWeights* weights = PairedWeights::of(linear.node, toolkit);
  if (weights == nullptr) return std::nullopt;
  return PairedConvolution::as_layer(linear, std::make_shared<const PairedConvolution>(linear, *weights, toolkit),
                                     toolkit.kernels.lanes);
}

}  // namespace hone::cpu
