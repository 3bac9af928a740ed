// A reduction sees its input as [outer, size, inner], and reduces the middle. With an inner size of 1 it works along
// lines, and otherwise across them. Short lines would leave the vectors half empty, so they are transposed first.

#include "ops/reference/reduction.h"

#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/layout/block_copy.h"

namespace hone::cpu {
namespace {

/// A 32-bit sum holds this many bytes.
constexpr int kMaxSummedBytes = 1 << 23;
/// Lines up to this long are transposed.
constexpr int kShortLine = 32;
/// The results of one call, where each is a line's.
constexpr int kChunkLines = 128;

/// Each image has one row, whose pixels are reduced; nothing if the axes are not neighbours.
std::optional<Frame> reduced_frame(const NodeView& node) {
  const Shape& shape = node.input(0).shape;
  const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
  Frame frame{1, 1, 1, 1, static_cast<int>(element_size(node.input(0).type))};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (reduced[axis] && shape[axis] > 1 && frame.channels > 1) return std::nullopt;
    (reduced[axis] ? frame.width : frame.width > 1 ? frame.channels : frame.images) *= shape[axis];
  }
  return frame;
}

Reduction reduction_of(Op op) {
  if (op == Op::REDUCE_MAX) return Reduction::kMaximum;
  if (op == Op::REDUCE_MIN) return Reduction::kMinimum;
  if (op == Op::ARG_MAX) return Reduction::kPlaceOfMaximum;
  return op == Op::ARG_MIN ? Reduction::kPlaceOfMinimum : Reduction::kSum;
}

/// Stores `count` of a call's results, `output.stride` bytes apart.
using Finish = std::function<void(const ReduceCall& call, int count, Target output)>;

template <class Out, class Value, class Function>
Finish finish_each(bool takes_places, Function function) {
  return [=](const ReduceCall& call, int count, Target output) {
    const auto* values =
        reinterpret_cast<const Value*>(takes_places ? reinterpret_cast<std::byte*>(call.places) : call.values);
    for (int at = 0; at < count; ++at, output.data += output.stride)
      *reinterpret_cast<Out*>(output.data) = static_cast<Out>(function(values[at]));
  };
}

Finish finish_of(const NodeView& node, int size) {
  const DataType type = node.output().type;
  if (type == DataType::kInt32) return finish_each<std::int32_t, std::int32_t>(true, std::identity());
  if (type == DataType::kInt64) return finish_each<std::int64_t, std::int32_t>(true, std::identity());
  if (type == DataType::kFloat32) {
    if (node.op() != Op::MEAN) return finish_each<float, float>(false, std::identity());
    return finish_each<float, float>(false, [count = static_cast<float>(size)](float sum) { return sum / count; });
  }
  const auto from_stored = [&](int elements, auto function) {
    return finish_each<std::uint8_t, std::int32_t>(false, [function, offset = std::int64_t{flip_of(type)} * elements](
                                                              std::int32_t value) { return function(value - offset); });
  };
  if (node.op() == Op::MEAN) return from_stored(size, QuantizedMean(node, size));
  return node.op() == Op::SUM ? from_stored(size, QuantizedTotal(node, size)) : from_stored(1, std::identity());
}

/// All but the source and its extent.
struct Reducer {
  ReduceCall call(Source source, Extent extent, std::byte* scratch) const {
    return {source, extent, reduction, has_bytes, flip, scratch, reinterpret_cast<std::int32_t*>(scratch + places_at)};
  }

  Reduction reduction;
  bool has_bytes;
  std::int8_t flip;
  std::size_t places_at;
  Finish finish;
};

Layer across_layer(const Frame& input, int output_bytes, const Reducer& reducer, const KernelTable& kernels) {
  const Frame output{input.images, 1, 1, input.channels, output_bytes};
  return {.input = input,
          .output = output,
          .channel_step = static_cast<int>(kBufferAlignment),
          .scratch_bytes = 2 * reducer.places_at,
          .run = [&kernels, input, output, reducer](const Band& band) {
            const Source source{band.input.row(0) + std::ptrdiff_t{band.channels.begin} * input.element_bytes,
                                band.input.pixel_stride};
            const ReduceCall call = reducer.call(source, {input.width, band.channels.size()}, band.scratch);
            kernels.reduce_across_lines(call);
            reducer.finish(call, band.channels.size(),
                           {band.target(output, 0, band.channels.begin).data, output.element_bytes});
            band.finish(output, {0, 1});
          }};
}

Layer along_layer(const Frame& input, int output_bytes, const Reducer& reducer, const KernelTable& kernels) {
  const Frame output{1, input.images, 1, 1, output_bytes};
  const int size = input.width;
  const int bytes = input.element_bytes;
  return {.input = {1, input.images, 1, size, bytes},
          .output = output,
          .scratch_bytes = 2 * reducer.places_at + std::size_t{4} * kShortLine * kChunkLines,
          .run = [&kernels, output, size, bytes, reducer](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end; y += std::min(kChunkLines, band.rows.end - y)) {
              const int lines = std::min(kChunkLines, band.rows.end - y);
              ReduceCall call = reducer.call({band.input.row(y), band.input.row_stride}, {lines, size}, band.scratch);
              if (size <= kShortLine) {
                const Target columns{band.scratch + 2 * reducer.places_at, std::ptrdiff_t{kChunkLines} * bytes};
                copy_matrix({size, bytes, columns.stride}, {lines, call.source.stride, bytes}, bytes, call.source.data,
                            columns.data);
                call.source = {columns.data, columns.stride};
                call.extent = {size, lines};
              }
              (size <= kShortLine ? kernels.reduce_across_lines : kernels.reduce_each_line)(call);
              reducer.finish(call, lines, band.target(output, y, 0));
              band.finish(output, {y, y + lines});
            }
          }};
}

}  // namespace

std::optional<Layer> reduction_layer(const NodeView& node, const Toolkit& toolkit) {
  const Tensor& source = node.input(0);
  const Reduction reduction = reduction_of(node.op());
  const bool has_bytes = is_8_bit(source.type);
  if ((source.type != DataType::kFloat32 && !has_bytes) || !node.input(1).is_constant()) return std::nullopt;
  const std::optional<Frame> input = reduced_frame(node);
  const bool sums_bytes = has_bytes && reduction == Reduction::kSum;
  if (!input || (sums_bytes && (!source.is_quantized() || input->width > kMaxSummedBytes))) return std::nullopt;

  const bool is_along = input->channels == 1;
  const Reducer reducer{reduction, has_bytes, flip_of(source.type),
                        round_up(std::size_t{4} * (is_along ? kChunkLines : input->channels), kBufferAlignment),
                        finish_of(node, input->width)};
  Layer layer = (is_along ? along_layer : across_layer)(*input, static_cast<int>(element_size(node.output().type)),
                                                        reducer, toolkit.kernels);
  layer.kernel = node.op() == Op::MEAN ? "mean" : "reduce";
  layer.cost = source.elements() * 3 / toolkit.kernels.lanes + node.output().elements();
  return layer;
}

}  // namespace hone::cpu
