// Layers that work along the last axis.

#include <map>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/packing/int8_coding.h"
#include "ops/reference/softmax.h"
#include "ops/schema/option_keys.h"

namespace hone::cpu {
namespace {

/// The epilogue finds this much of the output still in the first cache.
constexpr int kLinesChunkBytes = 16 << 10;

/// On shorter lines of bytes, the calls of a softmax cost more than their vectors save.
constexpr int kLeastByteLine = 16;

using LineKernel = std::function<void(Source, Target, Extent, std::byte* scratch)>;

/// Its lines are dense. `effort` is the vector operations for each vector of elements.
Layer line_layer(std::string name, const NodeView& node, int width, int effort, const Toolkit& toolkit,
                 const LineKernel& kernel) {
  const auto lines = static_cast<int>(node.output().elements() / width);
  const Frame output{1, lines, 1, width, static_cast<int>(element_size(node.output().type))};
  const auto chunk = static_cast<int>(divide_up<std::int64_t>(kLinesChunkBytes, output.pixel_bytes()));
  return {.kernel = std::move(name),
          .input = {1, lines, 1, width, static_cast<int>(element_size(node.input(0).type))},
          .output = output,
          .cost = node.output().elements() * effort / toolkit.kernels.lanes,
          .run = [kernel, output, chunk](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end; y += std::min(chunk, band.rows.end - y)) {
              const int count = std::min(chunk, band.rows.end - y);
              kernel({band.input.row(y), band.input.row_stride}, band.target(output, y, 0), {count, output.channels},
                     band.scratch);
              band.finish(output, {y, y + count});
            }
          }};
}

class Int8Softmax {
 public:
  Int8Softmax(const NodeView& node, const KernelTable& kernels)
      : kernels_(kernels), flip_(flip_of(node.output().type)) {
    // By a value less the largest, modulo 256, which is the same for signed and unsigned bytes.
    const Distances distances = Distances::of_softmax(node);
    for (int distance = 0; distance < 256; ++distance) {
      const std::int32_t exponential = distances.exponentials[distance];
      entries_[static_cast<std::uint8_t>(-distance)] = {exponential, Distances::summand(exponential)};
    }
  }

  void operator()(Source source, Target target, Extent extent, std::byte* scratch) const {
    auto* exponentials = reinterpret_cast<std::int32_t*>(scratch);
    for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
      kernels_.reduce_each_line({source, {1, extent.width}, Reduction::kMaximum, true, flip_, scratch});
      const auto largest = static_cast<std::uint8_t>(exponentials[0] ^ flip_);
      std::int64_t sum = 0;
#pragma GCC unroll 4
      for (int at = 0; at < extent.width; ++at) {
        const Entry entry = entries_[static_cast<std::uint8_t>(std::to_integer<int>(source.data[at]) - largest)];
        exponentials[at] = entry.exponential;
        sum += entry.summand;
      }
      const Multiplier share = share_multiplier(sum, 8);
      kernels_.share_to_bytes(exponentials, extent.width, share.mantissa, -share.exponent, flip_, target.data);
    }
  }

 private:
  struct Entry {
    std::int32_t exponential;
    std::int32_t summand;
  };

  const KernelTable& kernels_;
  std::int8_t flip_;
  std::array<Entry, 256> entries_{};
};

}  // namespace

std::optional<Layer> softmax_layer(const NodeView& node, const Toolkit& toolkit) {
  const DataType type = node.output().type;
  const int width = node.output().shape.back();
  if (is_8_bit(type) && width >= kLeastByteLine) {
    const auto& softmax = toolkit.once(node, "softmax", 0, [&] { return Int8Softmax(node, toolkit.kernels); });
    Layer layer = line_layer("softmax", node, width, 3 * toolkit.kernels.lanes, toolkit, std::cref(softmax));
    layer.scratch_bytes = round_up<std::size_t>(width, toolkit.kernels.lanes) * 4;
    return layer;
  }
  if (type != DataType::kFloat32) return std::nullopt;
  return line_layer(
      "softmax", node, width, 20, toolkit,
      [softmax = toolkit.kernels.softmax_each_line, beta = node.option(opt::beta)](
          Source source, Target target, Extent extent, std::byte*) { softmax(source, target, extent, beta); });
}

Layer norm_layer(const NodeView& last, std::shared_ptr<const LayerNorm> norm, const Toolkit& toolkit) {
  return line_layer(
      "norm", last, norm->width, 8, toolkit,
      [normalize = toolkit.kernels.normalize_each_line, norm](Source source, Target target, Extent extent, std::byte*) {
        normalize({source, target, extent, norm->centres, norm->epsilon, norm->scales.data(), norm->shifts.data()});
      });
}

std::optional<Layer> function_layer(const NodeView& node, const Toolkit& toolkit) {
  using enum LineFunction;
  static const std::map<Op, LineFunction> functions = {{Op::EXP, kExp},   {Op::LOG, kLog},
                                                       {Op::SQRT, kRoot}, {Op::RSQRT, kInverseRoot},
                                                       {Op::ELU, kElu},   {Op::LOG_SOFTMAX, kLogSoftmax}};
  const Tensor& result = node.output();
  // For a few values the reference kernel is as fast, and rounds exactly.
  if (result.type != DataType::kFloat32 || result.elements() < toolkit.kernels.lanes) return std::nullopt;
  return line_layer("function", node, result.shape.back(), 20, toolkit,
                    [apply = toolkit.kernels.apply_function, function = functions.at(node.op())](
                        Source source, Target target, Extent extent, std::byte*) {
                      if (function != kLogSoftmax) extent = {1, extent.lines * extent.width};
                      for (int line = 0; line < extent.lines; ++line)
                        apply(source.data + line * source.stride, target.data + line * target.stride, extent.width,
                              function);
                    });
}

std::optional<Layer> quantize_layer(const NodeView& node, const Toolkit& toolkit) {
  const bool widens = node.op() == Op::DEQUANTIZE;
  const Tensor& reals = widens ? node.output() : node.input(0);
  const Tensor& steps = widens ? node.input(0) : node.output();
  const bool is_int16 = steps.type == DataType::kInt16;
  if (reals.type != DataType::kFloat32 || steps.quantization.scales.size() != 1 || steps.sparsity ||
      (is_int16 ? steps.zero_point() != 0 : !is_8_bit(steps.type) || std::abs(std::int64_t{steps.zero_point()}) > 255))
    return std::nullopt;
  const Int8Input input = is_int16 ? Int8Input{} : int8_input(steps.type, steps.zero_point());
  const Int8Output output = is_int16 || widens ? Int8Output{} : int8_output(steps.type, {steps, Activation::kNone});
  return line_layer(
      widens ? "dequantize" : "quantize", node, reals.shape.empty() ? 1 : reals.shape.back(), widens ? 3 : 10, toolkit,
      [=, kernels = &toolkit.kernels, scale = steps.scale()](Source source, Target target, Extent extent, std::byte*) {
        const int count = extent.lines * extent.width;
        if (widens) return kernels->dequantize(source.data, target.data, count, scale, input, is_int16);
        if (is_int16) return kernels->quantize_to_int16(source.data, target.data, count, scale);
        kernels->quantize_floats(source, target, {1, count}, scale, output);
      });
}

}  // namespace hone::cpu
