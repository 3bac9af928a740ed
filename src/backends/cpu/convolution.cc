// Convolutions and fully connected layers on the matrix kernel.
//
// A few rows at a time are staged: copied with their padding, and converted if they are bytes. Each pixel's window
// is then a fixed set of runs from its corner, so nothing is unfolded and no edge is special. Floats under a 1 x 1
// window are read where they lie.

#include <algorithm>
#include <cstring>

#include "backends/cpu/byte_coding.h"
#include "backends/cpu/layers.h"
#include "backends/cpu/panels.h"
#include "ops/linear.h"
#include "ops/option_keys.h"

namespace hone::cpu {
namespace {

/// The input and output of the rows that are done at once, which share the second cache with a panel.
constexpr std::int64_t kChunkBytes = 128 << 10;
/// With fewer pixels than this, fetching the weights again for each chunk costs more than the cache saves.
constexpr int kLeastChunkPixels = 96;
/// The 32-bit sums of one panel, which should be in the first cache when they are requantised.
constexpr int kSumBytes = 12 << 10;

/// Up to this many pixels, fetching half as many bytes of weights gains more than widening them costs.
constexpr int kMostWideningPixels = 12;

class Convolution {
 public:
  Convolution(const NodeView& node, const Window& window, const Frame& input, const Frame& output, int depth,
              bool channels_innermost, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        window_(window),
        input_(input),
        output_(output),
        depth_(depth),
        // Neighbouring taps are one run if they lie side by side.
        taps_per_run_(window.x.dilation == 1 && depth == input.channels ? window.x.taps : 1),
        quantization_(is_8_bit(node.output().type) ? std::optional(LinearQuantization(node)) : std::nullopt),
        panels_(weight_matrix(node, channels_innermost), choose_operand(node, toolkit), kernels_) {
    // A resize can change the number of groups, and with it the layout.
    const std::string layout = fmt::format("panels{}x{}", static_cast<int>(panels_.operand), input.channels / depth);
    packed_ = toolkit.weights.get(toolkit.key(node, layout), panels_.bytes, [&](std::byte* target) {
      panels_.pack(weight_matrix(node, channels_innermost), target);
    });
    if (quantization_) {
      requantizer_.emplace(*quantization_, node.output().type, kernels_);
      bytes_ = byte_input(node.output().type, quantization_->input_zero_point);
    } else {
      const Bounds<float> bounds = float_bounds(node.option(opt::activation));
      clamp_ = {bounds.low, bounds.high};
    }
    plan_staging();
    plan_chunks();
  }

  static Layer as_layer(const std::shared_ptr<const Convolution>& self) {
    const Frame& output = self->output_;
    const std::int64_t pixels = std::int64_t{output.height} * output.width;
    const auto weight_bytes = static_cast<std::int64_t>(self->panels_.bytes);
    return {.kernel = "gemm",
            .input = self->input_,
            .output = output,
            // A matrix times one row waits for memory, about as long as four rows would compute.
            .cost = output.images * std::max<std::int64_t>(pixels, 4) * weight_bytes / (4 * self->kernels_.lanes),
            .channel_step = self->depth_ == self->input_.channels ? self->panel_lanes() : 0,
            .prefers_channel_split = weight_bytes > 4 * pixels * self->input_.channels,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  int panel_lanes() const { return kernels_.lanes * kernels_.panel_vectors; }

  int pixel_offset() const { return kernels_.has_signed_pixels ? 0 : 128; }

  /// Bytes as weights need values that fit INT8 once their zero point is taken off.
  Operand choose_operand(const NodeView& node, const Toolkit& toolkit) const {
    if (!quantization_)
      return toolkit.may_round && kernels_.gemm_bfloat16.run != nullptr ? Operand::kBFloat16 : Operand::kFloat;
    if (byte_input(node.input(1).type, quantization_->weight_zero_point).zero != 0) return Operand::kInt16;
    if (kernels_.gemm_bytes.run != nullptr) return Operand::kBytes;
    return std::int64_t{output_.height} * output_.width <= kMostWideningPixels ? Operand::kInt16ByInt8
                                                                               : Operand::kInt16;
  }

  WeightMatrix weight_matrix(const NodeView& node, bool channels_innermost) const {
    const DataType type = node.input(1).type;
    const int taps = window_.y.taps * window_.x.taps;
    return {.channels = output_.channels,
            .groups = input_.channels / depth_,
            .runs = taps / taps_per_run_,
            .run_length = taps_per_run_ * depth_,
            .channel_stride = channels_innermost ? 1 : taps * depth_,
            .value_stride = channels_innermost ? output_.channels : 1,
            .type = type,
            .values = node.input(1).data.data(),
            .zero_point = quantization_ ? quantization_->weight_zero_point : 0,
            .bias = node.has_input(2) ? node.input(2).data.data() : nullptr,
            .pixel_zero_point =
                quantization_ ? byte_input(type, quantization_->input_zero_point).zero + pixel_offset() : 0};
  }

  void plan_staging() {
    const WindowAxis& x = window_.x;
    const bool padded = x.padding + x.padding_after() + window_.y.padding + window_.y.padding_after() > 0;
    stages_ = panels_.operand != Operand::kFloat || padded || window_.y.taps > 1 || x.taps > 1;
    staged_pixel_bytes_ = std::ptrdiff_t{input_.channels} * pixel_element_bytes(panels_.operand);
    staged_row_bytes_ = staged_pixel_bytes_ * (x.padding + x.input + x.padding_after());
    for (int group = 0; group < input_.channels / depth_; ++group) {
      for (int row = 0; row < window_.y.taps; ++row) {
        for (int column = 0; column < x.taps; column += taps_per_run_) {
          run_offsets_.push_back(row * staged_row_bytes_ * window_.y.dilation +
                                 column * staged_pixel_bytes_ * x.dilation +
                                 std::ptrdiff_t{group} * depth_ * pixel_element_bytes(panels_.operand));
        }
      }
    }
  }

  void plan_chunks() {
    const std::int64_t bytes_per_row = staged_row_bytes_ * window_.y.stride + output_.row_bytes();
    const std::int64_t rows =
        std::max<std::int64_t>(kChunkBytes / bytes_per_row, divide_up(kLeastChunkPixels, output_.width));
    chunk_rows_ = static_cast<int>(std::min<std::int64_t>(rows, output_.height));
    const std::int64_t staged_rows = window_.y.needs({0, chunk_rows_}).size();
    // The last run may read the rest of its group from past the last row.
    staged_at_ = scratch_.add(stages_ ? staged_rows * staged_row_bytes_ + kRunSlackBytes : 0);
    pixels_at_ = scratch_.add(std::int64_t{chunk_rows_} * output_.width * static_cast<int>(sizeof(void*)));
    sums_at_ = scratch_.add(quantization_ ? kSumBytes : 0);
  }

  void run(const Band& band) const {
    const int chunks = divide_up(band.rows.size(), chunk_rows_);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at_);
      if (stages_) stage(band, rows);
      locate_windows(band, rows, pixels);
      const std::span<const Panel> panels = panels_.within(band.channels);
      const std::ptrdiff_t line_bytes = std::ptrdiff_t{4} * round_up(band.channels.size(), panel_lanes());
      if (requantizer_ && depth_ == input_.channels && line_bytes * rows.size() * output_.width <= kSumBytes) {
        multiply_all(band, rows, pixels, panels, line_bytes);
      } else {
        for (std::size_t index = 0; index < panels.size(); ++index) {
          multiply(band, rows, pixels, panels[index], panels[index + 1 < panels.size() ? index + 1 : 0]);
        }
      }
      band.finish(output_, rows);
    }
  }

  void stage(const Band& band, Interval rows) const {
    const Interval needed = window_.y.needs(rows);
    const int padding = panels_.operand == Operand::kBytes ? bytes_.zero + pixel_offset() : 0;
    const std::ptrdiff_t before = window_.x.padding * staged_pixel_bytes_;
    const std::ptrdiff_t after = before + input_.width * staged_pixel_bytes_;
    const bool dense = band.input.pixel_stride == input_.pixel_bytes();
    const Extent extent = dense ? Extent{1, input_.width * input_.channels} : Extent{input_.width, input_.channels};
    // A window of one row steps over the rows between.
    for (int y = needed.begin; y < needed.end; y += window_.y.taps == 1 ? window_.y.stride : 1) {
      std::byte* row = band.scratch + staged_at_ + (y - needed.begin) * staged_row_bytes_;
      if (y < 0 || y >= input_.height) {
        std::memset(row, padding, staged_row_bytes_);
        continue;
      }
      if (before > 0) std::memset(row, padding, before);
      convert({band.input.row(y), band.input.pixel_stride}, {row + before, staged_pixel_bytes_}, extent);
      if (after < staged_row_bytes_) std::memset(row + after, padding, staged_row_bytes_ - after);
    }
  }

  void convert(Source source, Target target, Extent extent) const {
    if (panels_.operand == Operand::kBytes)
      return kernels_.flip_bytes(source, target, extent, static_cast<std::int8_t>(bytes_.flip ^ pixel_offset()));
    if (panels_.operand == Operand::kBFloat16) return kernels_.floats_to_bfloat16(source, target, extent);
    if (panels_.operand != Operand::kFloat) return kernels_.bytes_to_int16(source, target, extent, bytes_);
    for (int line = 0; line < extent.lines; ++line) {
      std::memcpy(target.data + line * target.stride, source.data + line * source.stride, extent.width * sizeof(float));
    }
  }

  void locate_windows(const Band& band, Interval rows, const std::byte** pixels) const {
    const std::ptrdiff_t step = (stages_ ? staged_pixel_bytes_ : band.input.pixel_stride) * window_.x.stride;
    for (int y = rows.begin; y < rows.end; ++y) {
      const std::byte* row = stages_
                                 ? band.scratch + staged_at_ + (y - rows.begin) * staged_row_bytes_ * window_.y.stride
                                 : band.input.row(y * window_.y.stride);
      for (int x = 0; x < output_.width; ++x) *pixels++ = row + x * step;
    }
  }

  /// Where the sums of all panels fit at once, they are requantised in one call.
  void multiply_all(const Band& band, Interval rows, const std::byte* const* pixels, std::span<const Panel> panels,
                    std::ptrdiff_t line_bytes) const {
    GemmCall call{.pixels = pixels,
                  .pixel_count = rows.size() * output_.width,
                  .run_offsets = run_offsets_.data(),
                  .run_count = panels_.runs,
                  .run_groups = panels_.run_groups,
                  .output = {band.scratch + sums_at_, line_bytes}};
    for (const Panel& panel : panels) {
      call.starts = packed_ + panel.start;
      call.weights = packed_ + panel.weights;
      call.channels = panel.channels.size();
      call.upcoming = call.starts + panel.bytes;
      call.upcoming_bytes = panel.bytes;
      panels_.gemm.run(call);
      call.output.data += std::ptrdiff_t{4} * panel_lanes();
    }
    requantizer_->run({band.scratch + sums_at_, line_bytes}, {call.pixel_count, band.channels.size()},
                      band.channels.begin, nullptr, band.target(output_, rows.begin, band.channels.begin));
  }

  void multiply(const Band& band, Interval rows, const std::byte* const* pixels, const Panel& panel,
                const Panel& next) const {
    const int count = rows.size() * output_.width;
    const Target output = band.target(output_, rows.begin, panel.channels.begin);
    GemmCall call = panels_.call(packed_, panel, next);
    call.pixels = pixels;
    call.pixel_count = count;
    call.run_offsets = &run_offsets_[static_cast<std::size_t>(panel.group) * panels_.runs];
    call.output = output;
    call.clamp = clamp_;
    if (!requantizer_) return panels_.gemm.run(call);

    call.output = {band.scratch + sums_at_, std::ptrdiff_t{panel_lanes()} * 4};
    const int pieces = divide_up(count, kSumBytes / (panel_lanes() * 4));
    call.upcoming_bytes /= pieces;
    for (int index = 0; index < pieces; ++index, call.upcoming += call.upcoming_bytes) {
      const Interval piece = share({0, count}, index, pieces);
      call.pixels = pixels + piece.begin;
      call.pixel_count = piece.size();
      panels_.gemm.run(call);
      requantizer_->run({call.output.data, call.output.stride}, {piece.size(), call.channels}, panel.channels.begin,
                        nullptr, {output.data + piece.begin * output.stride, output.stride});
    }
  }

  const KernelTable& kernels_;
  Window window_;
  Frame input_;
  Frame output_;
  /// The input channels that one output channel reads.
  int depth_;
  int taps_per_run_;
  std::optional<LinearQuantization> quantization_;
  Panels panels_;
  const std::byte* packed_ = nullptr;
  std::optional<Requantizer> requantizer_;
  ByteInput bytes_{};
  FloatClamp clamp_{};

  bool stages_ = false;
  std::ptrdiff_t staged_pixel_bytes_ = 0;
  std::ptrdiff_t staged_row_bytes_ = 0;
  /// The runs of a window, for each group of channels.
  std::vector<std::ptrdiff_t> run_offsets_;

  int chunk_rows_ = 1;
  ScratchLayout scratch_;
  std::size_t staged_at_ = 0;
  std::size_t pixels_at_ = 0;
  std::size_t sums_at_ = 0;
};

}  // namespace

Layer convolution_layer(const NodeView& node, const Window& window, const Toolkit& toolkit) {
  Frame input = Frame::of_image(node.input(0));
  input.height = window.y.input;
  input.width = window.x.input;
  const bool depthwise = node.op() == Op::DEPTHWISE_CONV_2D;
  return Convolution::as_layer(std::make_shared<const Convolution>(
      node, window, input, Frame::of_image(node.output()), depthwise ? 1 : node.input(1).shape[3], depthwise, toolkit));
}

Layer fully_connected_layer(const NodeView& node, const Toolkit& toolkit) {
  const Shape& weights = node.input(1).shape;
  const auto rows = static_cast<int>(node.output().elements() / weights[0]);
  const auto element_bytes = static_cast<int>(element_size(node.output().type));
  return Convolution::as_layer(std::make_shared<const Convolution>(
      node, Window{.y = {.input = rows, .output = rows}}, Frame{1, rows, 1, weights[1], element_bytes},
      Frame{1, rows, 1, weights[0], element_bytes}, weights[1], false, toolkit));
}

}  // namespace hone::cpu
