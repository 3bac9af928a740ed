// Convolutions and matrix products: the choice of kernel and tile, and the layouts of their weights.

#include <algorithm>
#include <utility>

#include "backends/opencl/operators.h"
#include "base/arithmetic.h"
#include "ops/layout/view.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/registry.h"

namespace hone::opencl {
namespace {

/// The sums that a work-item keeps in registers.
struct Tile {
  int rows;
  int vectors;
};

/// A CPU's twelve sums fit AVX2's sixteen registers. A GPU's eight float4 are as many as mobile GPUs hold while they
/// keep enough items in flight.
Tile choose_tile(const Style& style, std::int64_t pixels, int channels) {
  if (style.is_plain) return {1, 1};
  const int vectors = divide_up(channels, style.lanes);
  if (pixels == 1) return {1, style.is_gpu ? 1 : 4};
  if (vectors % 2 == 1 && vectors < 6) return {style.is_gpu ? 4 : 8, 1};
  return {style.is_gpu ? 4 : 6, 2};
}

/// [layers][panels][depth][panel], where `weight(layer, channel, at)` gives the values.
template <class Weight>
std::vector<float> pack_panels(int layers, int channels, int depth, int panel, const Weight& weight) {
  const int panels = divide_up(channels, panel);
  std::vector<float> packed(to_size(std::int64_t{layers} * panels * panel * depth));
  float* target = packed.data();
  for (int layer = 0; layer < layers; ++layer) {
    for (int first = 0; first < channels; first += panel) {
      for (int at = 0; at < depth; ++at, target += panel) {
        for (int lane = 0; lane < std::min(panel, channels - first); ++lane)
          target[lane] = weight(layer, first + lane, at);
      }
    }
  }
  return packed;
}

bool is_pointwise(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
}

/// The right side of a product, which is input 1.
struct Factor {
  /// Whether the axis that is summed is the last.
  bool is_along_depth;
  /// For each product, the matrix that it takes.
  std::vector<std::int64_t> positions = {0};
};

class Layer {
 public:
  Layer(const Graph& graph, const Fusion& fusion, Recorder& recorder)
      : node_(graph, fusion.layer),
        fusion_(fusion),
        recorder_(recorder),
        style_(recorder.style()),
        channels_(node_.output().shape.back()),
        pixels_(static_cast<int>(node_.output().elements() / channels_)) {
    const auto fits = [&](NodeId id) { return may_use_halves({graph, id}, style_); };
    format_ = std::ranges::all_of(fusion.nodes, fits) ? Format::kHalf : Format::kFloat;
  }

  void lower() {
    if (node_.op() == Op::BATCH_MATMUL) return batch_matmul();
    if (node_.op() == Op::TRANSPOSE_CONV) return transposed();
    if (node_.op() != Op::FULLY_CONNECTED) return windowed();
    const int depth = node_.input(1).shape[1];
    if (!style_.is_plain) return multiply(recorder_.read(node_, 0, format_), {0}, pixels_, depth, {true});
    plain(recorder_.read(node_, 0, format_), {{}, {pixels_, pixels_}}, depth, depth, channels_);
  }

 private:
  const float* weights() const { return node_.input(1).data.as<float>().data(); }

  Buffer zeros(std::int64_t count) { return recorder_.constant(std::vector<float>(count), format_); }

  Macros macros_of(const Tile& tile) const {
    const bool multiplies_halves = format_ == Format::kHalf && style_.multiplies_halves && !style_.is_plain;
    return {{"ROWS", tile.rows},
            {"VECTORS", tile.vectors},
            {"DEPTH", (style_.is_gpu && !style_.is_plain) || multiplies_halves ? 4 : 1},
            {"HALF_PRODUCTS", multiplies_halves}};
  }

  /// Adds the arguments that kernels/common.cl calls EPILOGUE.
  void launch(std::string kernel, int lanes, Macros macros, std::array<std::int64_t, 3> items,
              std::vector<Argument> arguments) {
    const int bias_input = node_.op() == Op::BATCH_MATMUL ? node_.input_count() : linear_layout(node_).bias;
    const Buffer bias = node_.has_input(bias_input) ? recorder_.read(node_, bias_input, format_) : zeros(channels_);
    // What is not read still needs a buffer.
    Buffer residual = bias;
    int residual_channels = 0;
    if (fusion_.residual) {
      const NodeView reader(node_.graph(), fusion_.residual->node);
      residual = recorder_.read(reader, fusion_.residual->input, format_);
      residual_channels = reader.input(fusion_.residual->input).shape.back();
    }
    const Buffer slopes = fusion_.slopes.empty() ? bias : recorder_.constant(fusion_.slopes, format_);
    const std::array bounds = {fusion_.bounds.low, fusion_.bounds.high, fusion_.residual_bounds.low,
                               fusion_.residual_bounds.high};
    arguments.insert(arguments.end(), {recorder_.write(fusion_.output, format_), channels_, bias, bounds, residual,
                                       residual_channels, static_cast<int>(fusion_.function), slopes});
    recorder_.launch({std::move(kernel), format_, lanes, std::move(macros), {}, items, std::move(arguments)});
  }

  void plain(Buffer input, const Window& window, int input_channels, int depth, int width) {
    launch("plain", 1,
           {{"DEPTHWISE", node_.op() == Op::DEPTHWISE_CONV_2D}, {"TRANSPOSED", node_.op() == Op::TRANSPOSE_CONV}},
           {channels_, pixels_, 1},
           {input, recorder_.read(node_, 1, format_), argument_of(window.y), argument_of(window.x), input_channels,
            depth, width});
  }

  void windowed() {
    Window window = Window::of(node_);
    const NodeView reader(node_.graph(), fusion_.padding.value_or(fusion_.layer));
    if (fusion_.padding) {
      const std::vector<std::int64_t> cells = reader.constant_ints(1);
      window.y.input = reader.input(0).shape[1];
      window.x.input = reader.input(0).shape[2];
      window.y.padding += static_cast<int>(cells[2]);
      window.x.padding += static_cast<int>(cells[4]);
    }
    // Tiles lie along rows, so an image of one column counts as one row.
    if (is_pointwise(window.x) && window.x.input == 1) std::swap(window.y, window.x);
    const Buffer input = recorder_.read(reader, 0, format_);
    const bool is_depthwise = node_.op() == Op::DEPTHWISE_CONV_2D;
    const int input_channels = node_.input(0).shape[3];
    const int depth = is_depthwise ? 1 : node_.input(1).shape[3];
    const int groups = input_channels / depth;
    const int width = channels_ / groups;

    if (style_.is_plain) return plain(input, window, input_channels, depth, width);
    if (is_depthwise && width == 1) return depthwise(input, window);
    if (!is_depthwise && groups == 1 && is_pointwise(window.y) && is_pointwise(window.x))
      return multiply(input, {0}, pixels_, depth, {true});
    const int run = groups == 1 && window.x.dilation == 1 ? window.x.taps * depth : depth;
    const bool takes_dots = !is_depthwise && width * 4 <= style_.lanes && run >= style_.lanes;
    if (!takes_dots && !node_.input(1).is_constant()) return plain(input, window, input_channels, depth, width);

    const Tile tile = takes_dots ? Tile{style_.is_gpu ? 4 : 8, 1} : choose_tile(style_, std::max(pixels_, 2), width);
    const int panel = takes_dots ? 1 : tile.vectors * style_.lanes;
    const int length = window.y.taps * window.x.taps * depth;
    const auto pack = [&] {
      return pack_panels(groups, width, length, panel, [&, all = weights()](int group, int channel, int at) {
        return is_depthwise ? all[at * channels_ + group * width + channel]
                            : all[(group * width + channel) * length + at];
      });
    };
    const Buffer taps = takes_dots ? recorder_.read(node_, 1, format_) : packed(panel, pack);
    Macros macros = macros_of(tile);
    macros.emplace_back("DOTS", takes_dots);
    launch("convolve", style_.lanes, macros, {divide_up(width, panel), divide_up(pixels_, tile.rows), groups},
           {input, taps, zeros(run), argument_of(window.y), argument_of(window.x), argument_of({}), argument_of({}),
            pixels_, input_channels, depth, width});
  }

  Buffer packed(int panel, const std::function<std::vector<float>()>& pack) {
    return recorder_.packed(node_, 1, fmt::format("panels of {}", panel), format_, pack);
  }

  void depthwise(Buffer input, const Window& window) {
    const bool slides = window.x.dilation == 1 && window.x.stride <= 2 && (window.x.taps == 3 || window.x.taps == 5);
    const int tile = style_.is_gpu ? 4 : 8;
    launch("depthwise", style_.lanes,
           {{"PIXELS", tile}, {"TAPS", slides ? window.x.taps : 0}, {"STRIDE", slides ? window.x.stride : 0}},
           {divide_up(channels_, style_.lanes), pixels_ / window.x.output * divide_up(window.x.output, tile), 1},
           {input, recorder_.read(node_, 1, format_), argument_of(window.y), argument_of(window.x)});
  }

  void transposed() {
    const Shape& image = node_.input(2).shape;
    const Shape& filter = node_.input(1).shape;
    const int depth = image[3];
    const Buffer input = recorder_.read(node_, 2, format_);
    const Window whole = Window::slide(node_, node_.output().shape, filter[1], filter[2]);
    // A stride beyond the window would make phases that have no taps.
    if (style_.is_plain || !node_.input(1).is_constant() || whole.y.stride > filter[1] || whole.x.stride > filter[2]) {
      const auto reversed = [](WindowAxis axis, int size) {
        axis.output = std::exchange(axis.input, size);
        return axis;
      };
      return plain(input, {reversed(whole.y, image[1]), reversed(whole.x, image[2])}, depth, depth, channels_);
    }

    const auto phase_of = [](const WindowAxis& axis, int size) {
      return WindowAxis{size, divide_up(axis.input + axis.padding, axis.stride), divide_up(axis.taps, axis.stride), 1,
                        -1};
    };
    const Window phase{phase_of(whole.y, image[1]), phase_of(whole.x, image[2])};
    const int phases = whole.y.stride * whole.x.stride;
    const int pixels = to_size(std::int64_t{image[0]} * phase.y.output * phase.x.output);
    const Tile tile = choose_tile(style_, std::max(pixels, 2), channels_);
    const int panel = tile.vectors * style_.lanes;
    const auto weight = [&, all = weights()](int layer, int channel, int at) {
      const int y = layer / whole.x.stride + at / depth / phase.x.taps * whole.y.stride;
      const int x = layer % whole.x.stride + at / depth % phase.x.taps * whole.x.stride;
      return y < filter[1] && x < filter[2] ? all[((channel * filter[1] + y) * filter[2] + x) * depth + at % depth] : 0;
    };
    const Buffer taps = packed(
        panel, [&] { return pack_panels(phases, channels_, phase.y.taps * phase.x.taps * depth, panel, weight); });
    Macros macros = macros_of(tile);
    macros.emplace_back("TRANSPOSED", 1);
    launch("convolve", style_.lanes, macros, {divide_up(channels_, panel), divide_up(pixels, tile.rows), phases},
           {input, taps, zeros(depth), argument_of(phase.y), argument_of(phase.x), argument_of(whole.y),
            argument_of(whole.x), pixels, depth, depth, channels_});
  }

  /// An input whose matrices have `rows` and `columns`, with each transposed.
  Buffer read_transposed(int input, int rows, int columns) {
    const std::int64_t elements = node_.input(input).elements();
    const Shape block = {static_cast<int>(elements / rows / columns), columns, rows};
    const Buffer source = recorder_.read(node_, input, format_);
    const Buffer target = recorder_.temporary(elements, format_);
    copy_block(recorder_, format_, block, source, {{std::int64_t{rows} * columns, 1, columns}}, target,
               {dense_strides(block)});
    return target;
  }

  void batch_matmul() {
    const auto batch_of = [](const Tensor& tensor) { return Shape(tensor.shape.begin(), tensor.shape.end() - 2); };
    const auto positions = [&](int input) {
      return broadcast_positions(batch_of(node_.input(input)), batch_of(node_.output()));
    };
    const bool is_adjoint = node_.option(opt::adjoint_left);
    const int height = node_.output().shape.end()[-2];
    const int depth = node_.input(0).shape.end()[is_adjoint ? -2 : -1];
    const Buffer left = is_adjoint ? read_transposed(0, depth, height) : recorder_.read(node_, 0, format_);
    Factor right{node_.option(opt::adjoint_right)};
    // With one right matrix, the left ones are one tall matrix.
    if (element_count(batch_of(node_.input(1))) == 1) return multiply(left, {0}, pixels_, depth, right);
    right.positions = positions(1);
    multiply(left, positions(0), height, depth, right);
  }

  void multiply(Buffer left, const std::vector<std::int64_t>& left_positions, int height, int depth,
                const Factor& right) {
    const Tile tile = choose_tile(style_, height, channels_);
    const int panel = tile.vectors * style_.lanes;
    const int panels = divide_up(channels_, panel);
    const int size = channels_ * depth;
    const bool is_packed = node_.input(1).is_constant();
    Buffer matrices;
    if (is_packed) {
      const auto weight = [&, all = weights()](int matrix, int channel, int at) {
        return all[matrix * size + (right.is_along_depth ? channel * depth + at : at * channels_ + channel)];
      };
      const auto count = static_cast<int>(node_.input(1).elements() / size);
      matrices = packed(panel, [&] { return pack_panels(count, channels_, depth, panel, weight); });
    } else {
      matrices = right.is_along_depth ? read_transposed(1, channels_, depth) : recorder_.read(node_, 1, format_);
    }
    std::vector<int> starts;
    for (std::size_t product = 0; product < left_positions.size(); ++product) {
      starts.push_back(to_size(left_positions[product] * height * depth));
      starts.push_back(to_size(right.positions[product] * (is_packed ? panels * panel : channels_) * depth));
    }
    launch("multiply", style_.lanes, macros_of(tile),
           {panels, divide_up(height, tile.rows), std::ssize(left_positions)},
           {left, matrices, recorder_.table(starts), height, depth, is_packed ? panel : channels_,
            is_packed ? panel * depth : panel});
  }

  NodeView node_;
  const Fusion& fusion_;
  Recorder& recorder_;
  const Style& style_;
  int channels_;
  int pixels_;
  Format format_;
};

}  // namespace

void lower_layer(const Graph& graph, const Fusion& fusion, Recorder& recorder) {
  Layer(graph, fusion, recorder).lower();
}

}  // namespace hone::opencl
