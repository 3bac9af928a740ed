// Convolutions and pools over 1 to 3 axes. They work on channels-last tensors, in which one axis becomes two.

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "import/formulas/scatter.h"
#include "import/onnx/operator.h"
#include "ops/layout/window.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"

namespace hone::onnx {
namespace {

/// The default is the axis that is added to a single one.
struct Axis {
  std::int32_t size = 1;
  std::int32_t taps = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  /// Further cells at the end, which ceil_mode or output_padding adds.
  std::int64_t extra = 0;

  std::int64_t extent() const { return std::int64_t{taps - 1} * dilation + 1; }
  bool is_padded() const { return before != 0 || after != 0 || extra != 0; }

  /// Whether TFLite's SAME has the same windows.
  bool is_same() const {
    if (size == kUnknownSize) return stride == 1 && before == (extent() - 1) / 2 && after + extra == extent() / 2;
    const WindowAxis same = WindowAxis::slide(size, taps, stride, dilation, Padding::kSame);
    const std::int64_t room = size + before + after + extra - extent();
    return room >= 0 && same.padding == before && same.output == room / stride + 1;
  }
};
using Axes = std::vector<Axis>;

Term channels_last(const Term& x) {
  require(x.rank() >= 3 && x.rank() <= 5, "windows over 1 to 3 axes are supported, not over {}", x.rank() - 2);
  return x.rank() == 3 ? expand_dims(move_axis(x, 1, -1), 1) : move_axis(x, 1, -1);
}

Term channels_first(const Term& x, int rank) { return move_axis(rank == 3 ? squeeze(x, {1}) : x, -1, 1); }

std::string_view auto_pad(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void share_padding(const Call& call, Axis& axis, std::int64_t total) {
  // The odd cell goes to the end only in SAME_UPPER.
  axis.before = auto_pad(call) == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

/// The attribute's value for each axis.
Ints per_axis(const Call& call, std::string_view name, std::size_t count, std::int64_t absent, std::int64_t least) {
  Ints values = call.ints(name, Ints(count, absent));
  require(values.size() == count, "its {} has {} values, and needs {}", name, values.size(), count);
  for (const std::int64_t value : values)
    require(value >= least && value <= kMaxElements, "its {} has the value {}", name, value);
  return values;
}

/// As the attributes state them, but for auto_pad.
Axes stated_axes(const Call& call, const Ints& taps) {
  const Term x = call[0];
  const std::size_t count = x.rank() - 2;
  require(taps.size() == count && std::ranges::all_of(taps, [](std::int64_t size) { return size > 0; }),
          "needs a window of known sizes over {} axes", count);
  const Ints strides = per_axis(call, "strides", count, 1, 1);
  const Ints dilations = per_axis(call, "dilations", count, 1, 1);
  const Ints pads = auto_pad(call) == "NOTSET" ? per_axis(call, "pads", 2 * count, 0, 0) : Ints(2 * count);
  Axes axes(count == 1 ? 1 : 0);
  for (std::size_t index = 0; index < count; ++index) {
    axes.push_back({x.size(static_cast<int>(index) + 2), to_size(taps[index]), to_size(strides[index]),
                    to_size(dilations[index]), pads[index], pads[count + index]});
  }
  return axes;
}

/// Where `has_same`, TFLite's SAME is exact even on open sizes.
struct Windows {
  Axes axes;
  bool has_same = false;
};

Windows sliding_windows(const Call& call, const Ints& taps) {
  Windows windows{stated_axes(call, taps), auto_pad(call) == "SAME_UPPER"};
  const bool pads_itself = auto_pad(call).starts_with("SAME");
  for (Axis& axis : windows.axes) {
    if (pads_itself && (axis.size != kUnknownSize || axis.stride == 1)) {
      const std::int64_t size = std::max(axis.size, 1);
      share_padding(call, axis,
                    std::max<std::int64_t>(
                        (divide_up(size, std::int64_t{axis.stride}) - 1) * axis.stride + axis.extent() - size, 0));
    } else if (pads_itself) {
      require(windows.has_same && !call.flag("count_include_pad") && call.node.op != "LpPool" &&
                  windows.axes.size() == 2 && axis.dilation == 1,
              "this auto_pad with a stride needs fixed input shapes");
    } else if (call.flag("ceil_mode")) {
      // So many that a last, partial window fits, but none that starts in the padding.
      axis.extra = std::clamp<std::int64_t>(axis.extent() - 1 - axis.after, 0, axis.stride - 1);
      if (axis.size != kUnknownSize) {
        const std::int64_t left_over =
            (axis.size + axis.before + axis.after + axis.extra - axis.extent()) % axis.stride;
        axis.extra = std::max<std::int64_t>(axis.extra - std::max<std::int64_t>(left_over, 0), 0);
      }
    }
  }
  windows.has_same = windows.has_same || (std::ranges::any_of(windows.axes, &Axis::is_padded) &&
                                          std::ranges::all_of(windows.axes, &Axis::is_same));
  return windows;
}

Term pad_axes(const Term& x, const Axes& axes,
              const std::function<std::pair<std::int64_t, std::int64_t>(const Axis&)>& cells, const Term& value = {}) {
  Ints all = {0, 0};
  for (const Axis& axis : axes) all.insert(all.end(), {cells(axis).first, cells(axis).second});
  all.insert(all.end(), {0, 0});
  return pad(x, reshape(x.emitter().ints(all), Shape{-1, 2}), value);
}

Term pad_whole(const Term& x, const Axes& axes, const Term& value = {}) {
  return pad_axes(
      x, axes, [](const Axis& axis) { return std::pair(axis.before, axis.after + axis.extra); }, value);
}

Options window_options(const Axes& axes, bool is_same) {
  const Axis& rows = axes[axes.size() - 2];
  Options options;
  options.set(opt::padding, is_same ? Padding::kSame : Padding::kValid);
  options.set(opt::stride_h, rows.stride).set(opt::stride_w, axes.back().stride);
  if (axes.size() == 3) options.set(opt::stride_d, axes[0].stride);
  return options;
}

Ints filter_taps(const Term& weights, int rank) {
  const Shape shape = weights.shape();
  require(rank_of(shape) == rank && element_count(shape) > 0, "its weights need rank {} and known sizes", rank);
  return {shape.begin() + 2, shape.end()};
}

Term bias_of(const Call& call, std::int32_t channels) {
  return call[2] ? call[2] : call.out.constant({channels}, std::vector<float>(channels));
}

/// For the operators that have no groups. The weights are cut along axis 0.
Term by_groups(int groups, const Term& x, const Term& weights, const Term& bias,
               const std::function<Term(const Term&, const Term&, const Term&)>& layer) {
  const Terms inputs = split(x, -1, groups);
  const Terms filters = split(weights, 0, groups);
  const Terms biases = split(bias, 0, groups);
  Terms parts;
  for (int group = 0; group < groups; ++group) parts.push_back(layer(inputs[group], filters[group], biases[group]));
  return concat(parts, -1);
}

int groups_of(const Call& call) {
  const std::int64_t groups = call.integer("group", 1);
  require(groups > 0 && call[1].size(0) % groups == 0, "its weights do not divide into {} groups", groups);
  return static_cast<int>(groups);
}

Term convolution(const Call& call) {
  const int rank = call[0].rank();
  Term x = channels_last(call[0]);
  const auto [axes, is_same] = sliding_windows(call, filter_taps(call[1], rank));
  const int groups = groups_of(call);
  const std::int32_t outputs = call[1].size(0);
  unify_sizes(x.size(-1), to_size(std::int64_t{groups} * call[1].size(1)),
              "the channels of the input and of the weights");
  if (!is_same) x = pad_whole(x, axes);
  Options options = window_options(axes, is_same);
  options.set(opt::dilation_h, axes[axes.size() - 2].dilation).set(opt::dilation_w, axes.back().dilation);
  const Term bias = bias_of(call, outputs);
  if (rank == 5) {
    options.set(opt::dilation_d, axes[0].dilation);
    const auto layer = [&](const Term& part, const Term& filter, const Term& shift) {
      return call.out.apply(Op::CONV_3D, {part, transpose(filter, {2, 3, 4, 1, 0}), shift}, options);
    };
    return channels_first(by_groups(groups, x, call[1], bias, layer), rank);
  }
  const Term weights = rank == 3 ? expand_dims(call[1], 2) : call[1];
  if (groups == 1 || weights.size(1) != 1)
    return channels_first(call.out.apply(Op::CONV_2D, {x, transpose(weights, {0, 2, 3, 1}), bias}, options), rank);
  options.set(opt::depth_multiplier, outputs / groups);
  return channels_first(call.out.apply(Op::DEPTHWISE_CONV_2D, {x, transpose(weights, {1, 2, 3, 0}), bias}, options),
                        rank);
}

/// Here `before` and `after` are cut from the whole result, and a negative one adds cells.
Axes transposed_axes(const Call& call) {
  const std::size_t count = call[0].rank() - 2;
  Axes axes = stated_axes(call, filter_taps(call[1], call[0].rank()));
  const Ints extras = per_axis(call, "output_padding", count, 0, 0);
  const Ints sizes = call.ints("output_shape");
  require(sizes.empty() || sizes.size() >= count, "its output_shape has {} sizes", sizes.size());
  for (std::size_t index = 0; index < count; ++index) {
    Axis& axis = axes[axes.size() - count + index];
    const std::int64_t spare = axis.extent() + extras[index] - axis.stride;
    if (!sizes.empty()) {
      require(axis.size != kUnknownSize, "an output_shape needs fixed input shapes");
      const std::int64_t total =
          std::int64_t{axis.size} * axis.stride + spare - to_size(sizes[sizes.size() - count + index]);
      share_padding(call, axis, std::max<std::int64_t>(total, 0));
      axis.after += std::min<std::int64_t>(total, 0);
    } else if (auto_pad(call).starts_with("SAME")) {
      share_padding(call, axis, std::max<std::int64_t>(spare, 0));
    }
    axis.after -= extras[index];
  }
  return axes;
}

Term transposed_convolution(const Call& call) {
  const int rank = call[0].rank();
  const Term x = channels_last(call[0]);
  const Axes axes = transposed_axes(call);
  Term weights = rank == 3 ? expand_dims(call[1], 2) : call[1];
  const bool is_same = std::ranges::all_of(axes, [](const Axis& axis) {
    const std::int64_t total = axis.extent() - axis.stride;
    return total >= 0 && axis.before == total / 2 && axis.after == total - total / 2;
  });
  Terms sizes = {shape_vector(x, 0, 1)};
  std::vector<AxisRange> kept;
  for (int index = 0; index < std::ssize(axes); ++index) {
    const Axis& axis = axes[index];
    weights = dilate(weights, index + 2, axis.dilation);
    require(-axis.after < axis.stride, "its output is larger than its stride allows");
    const std::int64_t beyond = is_same ? 0 : axis.extent() - axis.stride + std::max<std::int64_t>(-axis.after, 0);
    sizes.push_back(shape_vector(x, index + 1, index + 2) * axis.stride + static_cast<double>(beyond));
    if (!is_same)
      kept.push_back({index + 1, call.out.ints({axis.before}), call.out.ints({axis.after > 0 ? -axis.after : kToEnd})});
  }
  sizes.push_back(call.out.ints({weights.size(1)}));
  const Term shape = concat(sizes, 0);
  const auto layer = [&, options = window_options(axes, is_same)](const Term& part, const Term& filter,
                                                                  const Term& shift) {
    const Node node{.op = rank == 5 ? Op::CONV_3D_TRANSPOSE : Op::TRANSPOSE_CONV, .options = options};
    const Term turned = transpose(filter, rank == 5 ? Ints{2, 3, 4, 1, 0} : Ints{1, 2, 3, 0});
    return call.out.emit(node, {shape, turned, part, shift}, {{part.type(), shape.entries()}})[0];
  };
  const int groups = groups_of(call);
  const Term bias = bias_of(call, to_size(std::int64_t{groups} * weights.size(1)));
  return channels_first(slice(by_groups(groups, x, weights, bias, layer), kept), rank);
}

bool has_pool_operator(const Axes& axes) {
  return axes.size() == 2 && std::ranges::all_of(axes, [](const Axis& axis) { return axis.dilation == 1; });
}

/// The cell at `first` of each window.
Term tap_of(const Term& x, int along, const Axis& axis, std::int64_t first) {
  return slice(x, along, first, first + 1 == axis.extent() ? kToEnd : first + 1 - axis.extent(), axis.stride);
}

/// MAX_POOL_2D or AVERAGE_POOL_2D. Where that cannot do it, one axis at a time, from a slice for each tap.
Term pool(Op op, Term x, const Axes& axes, bool is_same) {
  if (has_pool_operator(axes)) {
    Options options = window_options(axes, is_same);
    return x.emitter().apply(op, {x}, options.set(opt::filter_h, axes[0].taps).set(opt::filter_w, axes[1].taps));
  }
  for (int index = 0; index < std::ssize(axes); ++index) {
    constexpr int kMaxTaps = 1024;
    const Axis& axis = axes[index];
    require(axis.taps <= kMaxTaps, "a window of more than {} cells along an axis is not supported here", kMaxTaps);
    Term joined;
    for (std::int64_t first = 0; first < axis.extent(); first += axis.dilation) {
      const Term tap = tap_of(x, index + 1, axis, first);
      joined = joined ? binary(op == Op::MAX_POOL_2D ? Op::MAXIMUM : Op::ADD, joined, tap) : tap;
    }
    x = op == Op::MAX_POOL_2D ? joined : joined / axis.taps;
  }
  return x;
}

/// Where in the flat input each of the `largest` first stands in its window.
Term places_of(const Call& call, const Term& largest, const Axes& axes) {
  constexpr std::int64_t kMaxCells = 1024;
  const Term x = call[0];
  Ints order = count_from(0, x.rank());
  if (call.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Term all = range(reduce(Op::REDUCE_PROD, shape_vector(x), {0}, false));
  const Term numbers = transpose(reshape(all, gather(shape_vector(x), call.out.ints(order), 0)), order);
  // No value equals the padding.
  std::vector<Terms> taps = {
      {pad_whole(channels_last(as_real(x)), axes, call.out.scalar(NAN)), pad_whole(channels_last(numbers), axes)}};
  for (int index = 0; index < std::ssize(axes); ++index) {
    const Axis& axis = axes[index];
    require(std::ssize(taps) * axis.taps <= kMaxCells, "indices of windows of over {} cells are not supported",
            kMaxCells);
    for (const Terms& whole : std::exchange(taps, {})) {
      for (std::int64_t first = 0; first < axis.extent(); first += axis.dilation)
        taps.push_back({tap_of(whole[0], index + 1, axis, first), tap_of(whole[1], index + 1, axis, first)});
    }
  }
  Term places = taps.back()[1];
  for (auto tap = taps.rbegin() + 1; tap != taps.rend(); ++tap)
    places = select(equal((*tap)[0], as_real(largest)), (*tap)[1], places);
  return channels_first(cast(places, kInt64), x.rank());
}

Results max_pool(const Call& call) {
  Term x = channels_last(call[0]);
  const auto [axes, has_same] = sliding_windows(call, call.ints("kernel_shape"));
  const bool is_same = has_same && has_pool_operator(axes);
  if (!x.tensor().is_quantized() || !has_pool_operator(axes)) x = as_real(x);
  if (!is_same) x = pad_whole(x, axes, call.out.scalar(std::numeric_limits<float>::lowest(), x.type()));
  const Term largest = cast(pool(Op::MAX_POOL_2D, x, axes, is_same), call[0].type());
  require(!call.wants(1) || !is_same || is_known(x.shape()) || auto_pad(call) == "NOTSET",
          "indices with this auto_pad need fixed input shapes");
  return Terms{channels_first(largest, call[0].rank()), call.wants(1) ? places_of(call, largest, axes) : Term()};
}

Term max_unpool(const Call& call) {
  const Term x = call[0];
  const Axes axes = stated_axes(call, call.ints("kernel_shape"));
  Terms grown = {shape_vector(x, 0, 2)};
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Axis& along = axes.end()[axis - x.rank()];
    grown.push_back((shape_vector(x, axis, axis + 1) - 1) * along.stride +
                    static_cast<double>(along.taps - along.before - along.after));
  }
  const Term sizes = call[2] ? narrow(call[2]) : concat(grown, 0);
  const Term zeros = fill(reduce(Op::REDUCE_PROD, sizes, {0}, true), call.out.scalar(0, x.type()));
  return reshape(scatter(zeros, expand_dims(as_vector(call[1]), 1), as_vector(x), Scatter::kReplace), sizes);
}

Term average_pool(const Call& call) {
  const Term x = channels_last(call[0]);
  const auto [axes, has_same] = sliding_windows(call, call.ints("kernel_shape"));
  const bool counts_padding = call.flag("count_include_pad");
  if (has_same && has_pool_operator(axes) && !counts_padding)
    return channels_first(pool(Op::AVERAGE_POOL_2D, x, axes, true), call[0].rank());
  // ONNX's tests count the cells that ceil_mode adds to a dilated window, and ONNX Runtime does not.
  require(!counts_padding ||
              std::ranges::none_of(axes, [](const Axis& axis) { return axis.extra != 0 && axis.dilation != 1; }),
          "dilations with both ceil_mode and count_include_pad are not supported, since runtimes disagree on them");
  Term means = pool(Op::AVERAGE_POOL_2D, pad_whole(x, axes), axes, false);
  if (std::ranges::any_of(axes,
                          [&](const Axis& axis) { return counts_padding ? axis.extra != 0 : axis.is_padded(); })) {
    // The same pool over ones gives the share of each window that counts.
    const Term one = call.out.scalar(1);
    Term counted = fill(concat({call.out.ints({1}), shape_vector(x, 1, x.rank() - 1), call.out.ints({1})}, 0), one);
    counted = pad_axes(
        counted, axes, [](const Axis& axis) { return std::pair(axis.before, axis.after); },
        counts_padding ? one : Term());
    counted = pad_axes(counted, axes, [](const Axis& axis) { return std::pair(std::int64_t{0}, axis.extra); });
    means = means / maximum(pool(Op::AVERAGE_POOL_2D, counted, axes, false), std::numeric_limits<float>::min());
  }
  return channels_first(means, call[0].rank());
}

Term lp_of(const Call& call, const Term& x, const std::function<Term(const Term&)>& sum) {
  const auto order = static_cast<double>(call.integer("p", 2));
  return binary(Op::POW, sum(binary(Op::POW, unary(Op::ABS, x), order)), 1 / order);
}

Term lp_pool(const Call& call) {
  const Term x = channels_last(call[0]);
  const Axes axes = sliding_windows(call, call.ints("kernel_shape")).axes;
  double cells = 1;
  for (const Axis& axis : axes) cells *= axis.taps;
  const auto sum = [&](const Term& powers) {
    return pool(Op::AVERAGE_POOL_2D, pad_whole(powers, axes), axes, false) * cells;
  };
  return channels_first(lp_of(call, x, sum), call[0].rank());
}

Term over_image(Op op, const Term& x) { return reduce(op, x, count_from(2, x.rank()), true); }

}  // namespace

Translations windows_translations() {
  using C = const Call&;
  return {
      {"Conv", convolution},
      {"ConvTranspose", transposed_convolution},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
      {"com.microsoft.NhwcMaxPool",
       [](C call) { return move_axis(max_pool(call.with({move_axis(call[0], -1, 1)})).terms[0], 1, -1); }},
      {"com.microsoft.NhwcConv",
       [](C call) {
         return move_axis(convolution(call.with({move_axis(call[0], -1, 1), move_axis(call[1], -1, 1), call[2]})), 1,
                          -1);
       }},
      {"AveragePool", average_pool},
      {"LpPool", lp_pool},
      {"GlobalAveragePool", [](C call) { return over_image(Op::MEAN, call[0]); }},
      {"GlobalMaxPool", [](C call) { return over_image(Op::REDUCE_MAX, call[0]); }},
      {"GlobalLpPool",
       [](C call) { return lp_of(call, call[0], [](const Term& x) { return over_image(Op::SUM, x); }); }},
  };
}

}  // namespace hone::onnx
