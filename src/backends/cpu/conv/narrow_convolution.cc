// Float convolutions with so few output channels that each is a dot product of its own: the heads of detectors,
// segmenters and image filters.

#include <algorithm>

#include "backends/cpu/conv/linear_layers.h"
#include "backends/cpu/packing/input_packer.h"

namespace hone::cpu {
namespace {

constexpr int kNarrowChunkPixels = 256;

/// For each run and each vector along it, that vector of every channel.
const float* pack(const LinearLayer& linear, const Toolkit& toolkit) {
  const WeightMatrix matrix = linear.weights(linear.adjacent_taps());
  const int lanes = toolkit.kernels.lanes;
  const std::size_t floats = std::size_t{1} * matrix.runs * round_up(matrix.run_length, lanes) * matrix.channels;
  return reinterpret_cast<const float*>(
      toolkit.pack(linear.node, "dots", matrix.runs, 4 * floats, [&](const std::byte* values, std::byte* bytes) {
        auto* target = reinterpret_cast<float*>(bytes);
        const auto* run = reinterpret_cast<const float*>(values);
        for (int left = matrix.runs; left > 0; --left, run += matrix.run_length) {
          for (int start = 0; start < matrix.run_length; start += lanes) {
            for (std::ptrdiff_t channel = 0; channel < matrix.channels; ++channel, target += lanes)
              std::copy_n(run + channel * matrix.channel_stride + start, std::min(lanes, matrix.run_length - start),
                          target);
          }
        }
      }));
}

}  // namespace

bool is_narrow(const LinearLayer& linear, const KernelTable& kernels) {
  if (linear.quantization || linear.node.op() == Op::DEPTHWISE_CONV_2D || linear.groups() > 1) return false;
  const int channels = linear.output.channels;
  const int run = linear.adjacent_taps() * linear.depth;
  const std::int64_t runs = linear.taps() / linear.adjacent_taps();
  // Adding up the lanes costs about as much as this many vectors, and each run as one.
  constexpr int kLaneSumCost = 6;
  const std::int64_t cost = channels * (runs * (divide_up(run, kernels.lanes) + 1) + kLaneSumCost);
  return channels <= kMostDotChannels && 4 * cost < 3 * runs * run;
}

Layer narrow_layer(const LinearLayer& linear, const Toolkit& toolkit) {
  const InputPacker packer(linear.window, linear.input, Operand::kFloat, {}, true, toolkit.kernels);
  const Frame output = linear.output;
  const int chunk_rows =
      std::min(std::max(divide_up(kNarrowChunkPixels, output.width), linear.least_rows()), output.height);
  ScratchLayout scratch;
  scratch.add(packer.bytes_for(chunk_rows));
  const std::size_t pixels_at = scratch.add(std::int64_t{chunk_rows} * output.width * static_cast<int>(sizeof(void*)));

  DotCall constants{.run_length = linear.adjacent_taps() * linear.depth,
                    .weights = pack(linear, toolkit),
                    .channels = output.channels,
                    .clamp = linear.clamp()};
  if (linear.node.has_input(2)) std::ranges::copy(linear.node.input(2).data.as<float>(), constants.bias);
  Layer layer = linear.layer("dots", toolkit.kernels.lanes / 2.0);
  layer.scratch_bytes = scratch.size();
  layer.run = [=, runs = packer.run_offsets(linear.adjacent_taps()),
               dot = toolkit.kernels.dot_windows](const Band& band) {
    auto* pixels = reinterpret_cast<const std::byte**>(band.scratch + pixels_at);
    DotCall call = constants;
    call.pixels = pixels;
    call.run_offsets = runs.data();
    call.run_count = static_cast<int>(runs.size());
    for (int y = band.rows.begin; y < band.rows.end; y += chunk_rows) {
      const Interval rows{y, std::min(y + chunk_rows, band.rows.end)};
      packer.find_windows(band.input, rows, band.scratch, pixels);
      call.pixel_count = rows.size() * output.width;
      call.output = band.target(output, y, 0);
      dot(call);
      band.finish(output, rows);
    }
  };
  return layer;
}

}  // namespace hone::cpu
