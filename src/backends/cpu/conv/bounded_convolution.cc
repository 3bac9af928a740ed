// 8-bit convolutions on BoundedKernels, which are exact only while neighbouring inputs are small together.
//
// Most are, since a range is made to hold the rare large values. The few bytes that break the bound are taken out of
// the packed rows, and their products added one by one. Where that would cost too much, the chunk is widened to int16,
// and so is each panel in its turn. Which way a chunk goes changes its time, never its sums.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/packing/input_packer.h"
#include "backends/cpu/packing/pixel_share.h"
#include "backends/cpu/packing/requantizer.h"

namespace hone::cpu {
namespace {

/// A chunk has so many pixels that it pays for fetching the weights, and so few that their sums stay in the first
/// cache.
constexpr int kBoundedChunkPixels = 200;
/// With fewer, the weights cannot be widened in time if it comes to that.
constexpr int kLeastPixels = 13;
/// Small inputs lie about their zero point, so that must itself be small, as an unsigned or as a signed byte.
constexpr int kLargestUnsignedZero = 40;
constexpr int kLargestSignedZero = 20;
/// With shorter windows, or with fewer channels where the windows must be summed for a PixelShare, preparing the pixels
/// costs what is gained.
constexpr int kLeastWindow = 40;
constexpr int kLeastSharingChannels = 96;

/// In cycles: for a group of a pixel and a vector of channels; for finding an excess; and for listing it for one tap.
constexpr double kQuadCost = 0.8;
constexpr double kPairCost = 1.0;
constexpr double kWideCost = 1.35;
constexpr double kEvictedCost = 2;
constexpr double kFindingCost = 50;
constexpr double kListingCost = 10;

enum class Way { kQuads, kPairs, kWide };

bool has_signed_pixels(const LinearLayer& linear) { return linear.input_bytes().zero + 128 > kLargestUnsignedZero; }

/// The weights are unsigned where the pixels are signed.
int byte_shift(const LinearLayer& linear) { return linear.weight_zero() + (has_signed_pixels(linear) ? 128 : 0); }

class BoundedConvolution {
 public:
  BoundedConvolution(const LinearLayer& linear, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        is_signed_(has_signed_pixels(linear)),
        bounded_(is_signed_ ? kernels_.bounded_signed : kernels_.bounded_unsigned),
        output_(linear.output),
        packer_(linear.window, linear.input, Operand::kInt8, linear.input_bytes(), is_signed_, kernels_),
        packed_(pack(linear, toolkit)),
        requantizer_(*linear.requantizer(toolkit)),
        run_offsets_(packer_.run_offsets(linear.adjacent_taps())),
        groups_(panels_.runs * panels_.run_groups),
        chunk_rows_(std::min(std::max(kBoundedChunkPixels / output_.width, linear.least_rows()), output_.height)) {
    for (const std::ptrdiff_t offset : run_offsets_) wide_offsets_.push_back(2 * offset);

    const std::int64_t pixels = std::int64_t{chunk_rows_} * output_.width;
    const std::int64_t packed_input = packer_.bytes_for(chunk_rows_) + block_bytes();
    most_evictions_ = static_cast<int>(pixels * groups_ / 4);
    packed_input_at_ = scratch_.add(packed_input);
    found_at_ = scratch_.add((packed_input / block_bytes() + 1) * 4);
    pixels_at_ = scratch_.add(pixels * static_cast<int>(sizeof(void*)));
    sums_at_ = scratch_.add(pixels * panels_.width * 4);
    remedies_at_ = scratch_.add(pixels * 4);
    evictions_at_ = scratch_.add(std::int64_t{most_evictions_} * static_cast<int>(sizeof(Eviction)));
    wide_pixels_at_ = scratch_.add(2 * packed_input);
    wide_weights_at_ = scratch_.add(std::int64_t{groups_} * panels_.width * 8);
  }

  static Layer as_layer(const LinearLayer& linear, const std::shared_ptr<const BoundedConvolution>& self) {
    Layer layer = linear.layer("bounded", 2.5 * self->panels_.lanes);
    layer.channel_step = self->panels_.width;
    layer.scratch_bytes = self->scratch_.size();
    layer.run = [self](const Band& band) {
      const int chunks = divide_up(band.rows.size(), self->chunk_rows_);
      for (int chunk = 0; chunk < chunks; ++chunk) self->run(band, share(band.rows, chunk, chunks));
    };
    return layer;
  }

 private:
  struct Evictions {
    Eviction* first;
    int count = 0;
  };

  const PackedPanels& pack(const LinearLayer& linear, const Toolkit& toolkit) const {
    WeightMatrix matrix = linear.weights(linear.adjacent_taps());
    matrix.pixel_zero_point = packer_.zero();
    matrix.byte_shift = byte_shift(linear);
    return linear.pack("bounded", matrix, Operand::kInt8, toolkit);
  }

  int block_bytes() const { return 4 * kernels_.lanes; }

  void run(const Band& band, Interval rows) const {
    std::byte* packed_input = band.scratch + packed_input_at_;
    const auto blocks = static_cast<int>(divide_up<std::int64_t>(packer_.bytes_for(rows.size()), block_bytes()));
    std::memset(packed_input + std::ptrdiff_t{blocks - 1} * block_bytes(), 0, block_bytes());
    packer_.pack_rows(band.input, rows, packed_input);
    auto* found = reinterpret_cast<std::int32_t*>(band.scratch + found_at_);
    const Excess excess = bounded_.find_excess(packed_input, blocks, found);

    const int count = rows.size() * output_.width;
    const Way way = choose_way(excess, count, blocks, band.channels.size());
    Evictions evictions{reinterpret_cast<Eviction*>(band.scratch + evictions_at_)};
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
    packer_.locate(packed_input, rows.size(), pixels);
    const std::span<const Panel> panels = panels_.within(band.channels);
    const auto call_for = [&](const Panel& panel) {
      GemmCall call = panels_.call(packed_.data, panel, next_panel(panels, panel));
      call.pixels = pixels;
      call.pixel_count = count;
      call.run_offsets = run_offsets_.data();
      call.output = {band.scratch + sums_at_, std::ptrdiff_t{4} * panels_.width};
      return call;
    };
    const std::int32_t* remedies = share_ ? find_remedies(call_for(panels.front()), band.scratch) : nullptr;
    if (way == Way::kWide) {
      std::byte* wide = band.scratch + wide_pixels_at_;
      kernels_.int8_to_int16({packed_input, 0}, {wide, 0}, {1, blocks * block_bytes()},
                             is_signed_ ? Int8Input{0, 0} : Int8Input{-128, -128});
      for (int pixel = 0; pixel < count; ++pixel) pixels[pixel] = wide + 2 * (pixels[pixel] - packed_input);
    } else if (way == Way::kQuads || excess.pairs > 0) {
      for (const std::int32_t block : std::span(found, excess.blocks))
        evict(packed_input, block, way, rows.size(), evictions);
    }

    for (const Panel& panel : panels) {
      const GemmCall call = call_for(panel);
      multiply(way, call, remedies, band.scratch);
      bounded_.add_evictions(call, evictions.first, evictions.count);
      requantizer_.run({call.output.data, call.output.stride}, {count, call.channels}, panel.channels.begin,
                       band.target(output_, rows.begin, panel.channels.begin));
    }
    band.finish(output_, rows);
  }

  /// Ones as weights keep every sum within the bound.
  const std::int32_t* find_remedies(const GemmCall& call, std::byte* scratch) const {
    bounded_.gemm_quads(share_->summing(call, call.output.data), nullptr);
    auto* remedies = reinterpret_cast<std::int32_t*>(scratch + remedies_at_);
    for (int pixel = 0; pixel < call.pixel_count; ++pixel) remedies[pixel] = share_->remedy(call.output.data, pixel);
    return remedies;
  }

  Way choose_way(const Excess& excess, int pixels, int blocks, int channels) const {
    const Window& window = packer_.packed_window();
    const double vectors = divide_up(channels, kernels_.lanes);
    const double groups = static_cast<double>(pixels) * groups_;
    const double windows_over_a_byte = groups * 4 / (static_cast<double>(blocks) * block_bytes());
    const double each = kFindingCost + windows_over_a_byte * (kListingCost + vectors * kEvictedCost);
    // Of a quad, three bytes may have to go.
    const auto fits = [&](std::int64_t bytes) { return bytes * window.y.taps * window.x.taps <= most_evictions_; };
    const double wide = (groups * kWideCost + groups_ * 2.0) * vectors;
    const double pairs = fits(excess.pairs) ? groups * vectors * kPairCost + excess.pairs * each : wide;
    const double quads =
        fits(std::int64_t{3} * excess.quads) ? groups * vectors * kQuadCost + excess.quads * each : wide;
    return wide <= std::min(pairs, quads) ? Way::kWide : quads < pairs ? Way::kQuads : Way::kPairs;
  }

  void multiply(Way way, GemmCall call, const std::int32_t* remedies, std::byte* scratch) const {
    if (way == Way::kQuads) return bounded_.gemm_quads(call, remedies);
    if (way == Way::kPairs) return bounded_.gemm_pairs(call, remedies);
    bounded_.widen_weights(call.weights, groups_, divide_up(call.channels, kernels_.lanes), scratch + wide_weights_at_);
    call.weights = scratch + wide_weights_at_;
    call.run_offsets = wide_offsets_.data();
    call.run_groups *= 2;
    kernels_.gemm_int16.run(call);
    if (remedies != nullptr)
      kernels_.add_to_lines({reinterpret_cast<const std::byte*>(remedies), 4}, 1, call.output,
                            {call.pixel_count, call.channels});
  }

  /// Takes the largest bytes out of a block's quads or pairs until they are within the bound.
  void evict(std::byte* packed_input, int block, Way way, int rows, Evictions& evictions) const {
    auto* bytes = reinterpret_cast<std::uint8_t*>(packed_input) + std::ptrdiff_t{block} * block_bytes();
    for (std::uint64_t above; (above = bounded_.mark_excess(bytes, way == Way::kQuads)) != 0;) {
      const int first = __builtin_ctzll(above);
      const auto size = [&](int at) { return is_signed_ ? std::abs(static_cast<std::int8_t>(bytes[at])) : bytes[at]; };
      const auto larger = [&](int a, int b) { return size(a) > size(b) ? a : b; };
      int largest = larger(first, first + 1);
      if (way == Way::kQuads) largest = larger(largest, larger(first + 4, first + 5));
      list(block * block_bytes() + largest, std::exchange(bytes[largest], 0), rows, evictions);
    }
  }

  /// Adds an entry for each window that holds the packed byte at `position`.
  void list(int position, std::uint32_t value, int rows, Evictions& evictions) const {
    const auto& [y, x] = packer_.packed_window();
    const auto depth = static_cast<int>(packer_.pixel_bytes());
    const int pixel = position / depth;
    const int channel = position % depth;
    const std::uint32_t group = value << 8 * (channel % 4);
    if (y.taps * x.taps == 1 && x.stride == 1) {
      evictions.first[evictions.count++] = {group, channel / 4, pixel};
      return;
    }
    const auto width = static_cast<int>(packer_.row_bytes() / depth);
    const auto output_of = [](const WindowAxis& axis, int cell, int tap, int outputs) {
      const int corner = cell - tap * axis.dilation;
      const int output = axis.stride == 1 ? corner : corner / axis.stride;
      return corner >= 0 && output * axis.stride == corner && output < outputs ? output : -1;
    };
    for (int tap_y = 0; tap_y < y.taps; ++tap_y) {
      const int row = output_of(y, pixel / width, tap_y, rows);
      for (int tap_x = 0; row >= 0 && tap_x < x.taps; ++tap_x) {
        const int column = output_of(x, pixel % width, tap_x, x.output);
        if (column < 0) continue;
        evictions.first[evictions.count++] = {group, ((tap_y * x.taps + tap_x) * depth + channel) / 4,
                                              row * x.output + column};
      }
    }
  }

  const KernelTable& kernels_;
  bool is_signed_;
  const BoundedKernels& bounded_;
  Frame output_;
  InputPacker packer_;
  const PackedPanels& packed_;
  const Panels& panels_ = packed_.panels;
  const std::optional<PixelShare>& share_ = packed_.share;
  const Requantizer& requantizer_;
  std::vector<std::ptrdiff_t> run_offsets_;
  std::vector<std::ptrdiff_t> wide_offsets_;
  /// Of a whole window.
  int groups_;
  int chunk_rows_;
  int most_evictions_ = 0;

  ScratchLayout scratch_;
  std::size_t packed_input_at_ = 0;
  std::size_t found_at_ = 0;
  std::size_t pixels_at_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t remedies_at_ = 0;
  std::size_t evictions_at_ = 0;
  std::size_t wide_pixels_at_ = 0;
  std::size_t wide_weights_at_ = 0;
};

}  // namespace

bool can_bound_sums(const LinearLayer& linear, const KernelTable& kernels) {
  if (kernels.bounded_unsigned.gemm_quads == nullptr || !linear.quantization || linear.groups() > 1) return false;
  if (has_signed_pixels(linear) && std::abs(linear.input_bytes().zero) > kLargestSignedZero) return false;
  if (byte_shift(linear) != 0 && linear.output.channels < kLeastSharingChannels) return false;
  if (std::int64_t{linear.depth} * linear.taps() < kLeastWindow) return false;
  // Positions within a chunk are ints.
  const Window& window = linear.window;
  const double chunk_bytes = (kBoundedChunkPixels * 1.0 * window.y.stride + 2.0 * window.y.extent()) *
                             (window.x.input + window.x.padding + window.x.padding_after()) * linear.depth *
                             linear.taps();
  return linear.depth % 8 == 0 && linear.pixels() >= kLeastPixels && chunk_bytes < 0x1p30;
}

Layer bounded_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  return BoundedConvolution::as_layer(linear, std::make_shared<const BoundedConvolution>(linear, toolkit));
}

}  // namespace hone::cpu
