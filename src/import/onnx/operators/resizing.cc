// Resize, Upsample and GridSample. A resize is TFLite's where that reads the same cells; otherwise it gathers them.

#include <algorithm>
#include <cmath>

#include "import/onnx/operator.h"
#include "ops/layout/resize.h"

namespace hone::onnx {
namespace {

/// Each is a GATHER.
constexpr int kMaxTaps = 256;
constexpr std::int32_t kMaxSize = 1 << 20;

struct Settings {
  explicit Settings(const Call& call)
      : mode(call.choice("mode", {"nearest", "linear", "cubic"})),
        places(call.opset < 11
                   ? "asymmetric"
                   : call.choice("coordinate_transformation_mode",
                                 {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners",
                                  "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding(call.opset < 11
                     ? "floor"
                     : call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic(call.real("cubic_coeff_a", -0.75F)),
        antialias(call.flag("antialias")),
        excludes_outside(call.flag("exclude_outside")) {}

  std::string_view mode;
  std::string_view places;
  std::string_view rounding;
  float cubic;
  bool antialias;
  bool excludes_outside;
};

/// The weight of a cell at a distance below 1, and at one below 2.
template <class T>
T near_cubic(const T& distance, double a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}
template <class T>
T far_cubic(const T& distance, double a) {
  return ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// One axis of known sizes.
struct Stretch {
  std::int32_t input;
  std::int32_t output;
  float scale;
  float first = 0;
  float last = 1;

  /// Where an output cell lies in the input. In floats, as ONNX Runtime has it, since that decides the ties.
  float place(std::string_view how, std::int32_t index) const {
    const auto at = static_cast<float>(index);
    const auto span = static_cast<float>(input - 1);
    const auto steps = static_cast<float>(output - 1);
    if (how == "asymmetric") return at / scale;
    if (how == "tf_half_pixel_for_nn") return (at + 0.5F) / scale;
    if (how == "tf_crop_and_resize")
      return output == 1 ? (first + last) * span / 2 : first * span + at * (last - first) * span / steps;
    if (output == 1 && (how == "align_corners" || how == "pytorch_half_pixel")) return 0;
    if (how == "align_corners") return at * span / steps;
    const float offset = how == "half_pixel_symmetric" ? (span + 1 - (steps + 1) / scale) / 2 : 0;
    return offset + (at + 0.5F) / scale - 0.5F;
  }
};

/// The input cells of one output cell, with their weights; none if it lies outside a crop.
using Blends = std::map<std::int32_t, float>;

Blends blends_at(const Settings& settings, const Stretch& axis, std::int32_t index) {
  const double place = axis.place(settings.places, index);
  require(std::abs(place) < 1e9, "its scales or region are out of range");
  if (settings.places == "tf_crop_and_resize" && (place < 0 || place > axis.input - 1)) return {};
  const auto inside = [&](double cell) {
    return static_cast<std::int32_t>(std::clamp<double>(cell, 0, axis.input - 1));
  };
  if (settings.mode == "nearest") {
    if (settings.rounding == "round_prefer_floor") return {{inside(std::ceil(place - 0.5)), 1}};
    if (settings.rounding == "round_prefer_ceil") return {{inside(std::floor(place + 0.5)), 1}};
    return {{inside(settings.rounding == "ceil" ? std::ceil(place) : std::floor(place)), 1}};
  }
  const double narrowing = settings.antialias ? std::min(axis.scale, 1.0F) : 1;
  const double reach = (settings.mode == "cubic" ? 2 : 1) / narrowing;
  require(reach <= kMaxTaps / 2.0, "antialiasing over more than {} cells is not supported", kMaxTaps);
  Blends blends;
  double total = 0;
  for (auto cell = static_cast<std::int32_t>(std::floor(place - reach)) + 1; cell < place + reach; ++cell) {
    if (settings.excludes_outside && inside(cell) != cell) continue;
    const double distance = std::abs(cell - place) * narrowing;
    const double cubic = distance <= 1 ? near_cubic(distance, settings.cubic) : far_cubic(distance, settings.cubic);
    const double weight = settings.mode == "cubic" ? cubic : 1 - distance;
    blends[inside(cell)] += static_cast<float>(weight);
    total += weight;
  }
  for (auto& blend : blends) blend.second /= static_cast<float>(total);
  return blends;
}

bool reads_the_same_cells(const Settings& settings, const Stretch& axis, const Options& options) {
  Graph graph;
  graph.add(Node{.inputs = {graph.add(Tensor{.shape = {axis.input}})},
                 .outputs = {graph.add(Tensor{.shape = {axis.output}})},
                 .options = options});
  const ResizeAxis theirs({graph, 0}, 0);
  const std::vector<Blend<float>> linear = theirs.blends();
  for (std::int32_t index = 0; index < axis.output; ++index) {
    Blends differences = blends_at(settings, axis, index);
    const auto& [low, high, share] = linear[index];
    differences[settings.mode == "nearest" ? theirs.nearest(index) : low] -= settings.mode == "nearest" ? 1 : 1 - share;
    if (settings.mode != "nearest") differences[high] -= share;
    // Both work out their places in floats.
    const float slack = 1e-6F + 3e-7F * static_cast<float>(axis.input);
    if (std::ranges::any_of(differences, [&](const auto& entry) { return !(std::abs(entry.second) <= slack); }))
      return false;
  }
  return true;
}

Term resize_by_gathering(const Call& call, const Settings& settings, const Term& x, int axis, const Stretch& stretch) {
  std::vector<Ints> cells;
  std::vector<std::vector<float>> weights;
  std::vector<std::uint8_t> outside(stretch.output);
  for (std::int32_t index = 0; index < stretch.output; ++index) {
    const Blends blends = blends_at(settings, stretch, index);
    outside[index] = blends.empty() ? 1 : 0;
    cells.resize(std::max({cells.size(), blends.size(), std::size_t{1}}), Ints(stretch.output));
    weights.resize(cells.size(), std::vector<float>(stretch.output));
    for (std::size_t tap = 0; const auto& [cell, weight] : blends) {
      cells[tap][index] = cell;
      weights[tap++][index] = weight;
    }
  }
  Shape line(x.rank() - axis, 1);
  line[0] = stretch.output;
  Term result;
  for (std::size_t tap = 0; tap < cells.size(); ++tap) {
    Term part = gather(x, call.out.ints(cells[tap]), axis);
    if (settings.mode != "nearest") part = part * call.out.constant(line, weights[tap]);
    result = result ? result + part : part;
  }
  if (std::ranges::count(outside, 1) == 0) return result;
  return select(cast(call.out.constant(line, outside), DataType::kBool), call.real("extrapolation_value", 0), result);
}

Options flags(bool aligns_corners, bool uses_centers) {
  return Options().set(opt::align_corners, aligns_corners).set(opt::half_pixel_centers, uses_centers);
}

/// Along all axes after the channels.
Term resize_image(const Settings& settings, const Term& x, const Term& sizes, const Options& options) {
  const Node node{.op = settings.mode == "nearest" ? Op::RESIZE_NEAREST_NEIGHBOR : Op::RESIZE_BILINEAR,
                  .options = options};
  Emitter& out = x.emitter();
  const bool is_line = x.rank() == 3;
  const Term image = is_line ? expand_dims(move_axis(x, 1, -1), 1) : move_axis(x, 1, -1);
  const Term sides = is_line ? concat({out.ints({1}), sizes}, 0) : sizes;
  Sizes stated = image.sizes();
  std::ranges::copy(sides.entries().value_or(sizes_of(out, {kUnknownSize, kUnknownSize})), stated.begin() + 1);
  const Term result = out.emit(node, {image, sides}, {{x.type(), stated}})[0];
  return move_axis(is_line ? squeeze(result, {1}) : result, -1, 1);
}

/// What the node asks of each axis: a scale, or else a size, as a vector of one.
struct Request {
  std::vector<float> scales;
  Terms sizes;
  std::vector<float> region;
};

void keep_aspect_ratio(const Call& call, Request& request, const Ints& axes, bool fits_inside) {
  std::vector<float> ratios;
  for (const std::int64_t axis : axes) {
    require(call[0].size(axis) > 0, "keeping the aspect ratio needs fixed input shapes");
    ratios.push_back(request.sizes[axis].floats("'sizes'")[0] / static_cast<float>(call[0].size(axis)));
  }
  for (const std::int64_t axis : axes) {
    request.scales[axis] = fits_inside ? std::ranges::min(ratios) : std::ranges::max(ratios);
    request.sizes[axis] = call.out.ints({std::llround(request.scales[axis] * static_cast<float>(call[0].size(axis)))});
  }
}

Request read_request(const Call& call, const Settings& settings) {
  const Term x = call[0];
  Ints axes = call.ints("axes", count_from(0, x.rank()));
  for (std::int64_t& axis : axes) axis = resolve_axis(axis, x.rank());
  const Term stated = call[call.opset < 11 ? 1 : 2];
  const std::vector<float> scales = stated && stated.size(0) != 0 ? stated.floats("'scales'") : call.reals("scales");
  require((scales.empty() ? call[3].size(0) : std::ssize(scales)) == std::ssize(axes) && !axes.empty(),
          "needs a scale or a size for each axis");
  require(!scales.empty() || call[3].entries(), "its sizes must be constants, or follow from the sizes of tensors");
  Request request{std::vector<float>(x.rank(), 1), {}, std::vector<float>(x.rank(), 0)};
  request.region.resize(2 * request.region.size(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) request.sizes.push_back(shape_vector(x, axis, axis + 1));
  const std::vector<float> region =
      settings.places == "tf_crop_and_resize" ? call[1].floats("'roi'") : std::vector<float>();
  require(region.empty() || region.size() == 2 * axes.size(), "its roi needs two values for each axis");
  for (int index = 0; index < std::ssize(axes); ++index) {
    const std::int64_t axis = axes[index];
    if (!region.empty()) {
      request.region[axis] = region[index];
      request.region[x.rank() + axis] = region[axes.size() + index];
    }
    // A scale of 0 stands for the ratio of the sizes.
    request.scales[axis] = scales.empty() ? 0 : scales[index];
    require(scales.empty() || scales[index] > 0, "a scale is not above 0");
    Term& size = request.sizes[axis];
    if (scales.empty()) size = cast(slice(call[3], 0, index, index + 1), DataType::kInt32);
    if (!scales.empty() && scales[index] != 1)
      size = cast(cast(size, DataType::kFloat32) * scales[index], DataType::kInt32);
  }
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (scales.empty() && policy != "stretch") keep_aspect_ratio(call, request, axes, policy == "not_larger");
  return request;
}

/// Only for the settings whose formulas are TFLite's at every size.
Term resize_open_sizes(const Settings& settings, Term x, Request request) {
  const std::string_view places = settings.places;
  const bool is_nearest = settings.mode == "nearest";
  const bool has_centers = places == "half_pixel" || places == "pytorch_half_pixel";
  const bool multiplies =
      std::ranges::all_of(request.scales, [](float scale) { return scale >= 1 && scale == std::floor(scale); });
  const bool has_ratios = std::ranges::all_of(request.scales, [](float scale) { return scale == std::floor(scale); });
  bool fits = !is_nearest && (has_centers || places == "align_corners" || places == "asymmetric");
  if (is_nearest && (places == "asymmetric" || places == "tf_half_pixel_for_nn")) fits = settings.rounding == "floor";
  if (is_nearest && (has_centers || places == "align_corners"))
    fits = settings.rounding == "round_prefer_ceil" ||
           (has_centers && multiplies && settings.rounding == "round_prefer_floor");
  const auto may_be_kept = [&](int axis) { return request.scales[axis] == 0 || request.scales[axis] == 1; };
  const auto is_kept = [&](int axis) { return request.sizes[axis].entries() == Sizes{x.sizes()[axis]}; };
  const bool is_channels_last = x.rank() == 4 && !is_kept(1) && is_kept(3);
  if (is_channels_last) {
    x = move_axis(x, 3, 1);
    std::rotate(request.sizes.begin() + 1, request.sizes.begin() + 3, request.sizes.end());
    std::rotate(request.scales.begin() + 1, request.scales.begin() + 3, request.scales.end());
  }
  require(fits && settings.mode != "cubic" && !settings.antialias && (has_ratios || places == "align_corners") &&
              (x.rank() == 3 || x.rank() == 4) && may_be_kept(0) && may_be_kept(1),
          "with these settings it needs fixed input shapes");
  Term sizes = concat({request.sizes.begin() + 2, request.sizes.end()}, 0);
  for (const int axis : {0, 1}) {
    if (!is_kept(axis)) sizes = only_if(reshape(equal(request.sizes[axis], size_of(x, axis)), Shape()), sizes);
  }
  if (places == "pytorch_half_pixel" && !multiplies) {
    // There a single cell is the first, not the middle one.
    const Term is_plain = binary(Op::LOGICAL_OR, less(1, sizes), equal(shape_vector(x, 2), 1));
    const Term all_plain = reduce(Op::REDUCE_ALL, is_plain, {0}, false);
    if (is_plain.entries() != Sizes(sizes.size(0), Size{1})) sizes = only_if(all_plain, sizes);
  }
  x = resize_image(settings, x, sizes,
                   flags(places == "align_corners", has_centers || places == "tf_half_pixel_for_nn"));
  return is_channels_last ? move_axis(x, 1, 3) : x;
}

Term resize(const Call& call) {
  const Settings settings(call);
  Term x = call[0];
  require(settings.mode == "nearest" || is_float(x.type()), "only floats can be interpolated");
  const Request request = read_request(call, settings);
  std::map<int, Stretch> stretches;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Term& size = request.sizes[axis];
    const bool is_cropped = request.region[axis] != 0 || request.region[x.rank() + axis] != 1;
    if (!is_cropped && size.entries() == Sizes{x.sizes()[axis]} &&
        (request.scales[axis] == 0 || request.scales[axis] == 1))
      continue;
    if (!size.is_constant() || x.size(axis) == kUnknownSize) return resize_open_sizes(settings, x, request);
    const std::int32_t output = to_size(size.ints()[0]);
    require(x.size(axis) > 0 && output > 0 && output <= kMaxSize, "its sizes must be 1 to {}", kMaxSize);
    const float scale = request.scales[axis] != 0 ? request.scales[axis]
                                                  : static_cast<float>(output) / static_cast<float>(x.size(axis));
    stretches.emplace(axis,
                      Stretch{x.size(axis), output, scale, request.region[axis], request.region[x.rank() + axis]});
  }
  if ((x.rank() == 3 || x.rank() == 4) && !stretches.empty() && stretches.begin()->first >= 2 &&
      settings.mode != "cubic") {
    for (const Options& options : {flags(false, false), flags(false, true), flags(true, false)}) {
      if (std::ranges::all_of(stretches,
                              [&](const auto& entry) { return reads_the_same_cells(settings, entry.second, options); }))
        return resize_image(settings, x, concat({request.sizes.begin() + 2, request.sizes.end()}, 0), options);
    }
  }
  for (const auto& [axis, stretch] : stretches) x = resize_by_gathering(call, settings, x, axis, stretch);
  return x;
}

/// One cell along one axis, for every point of the grid.
struct Tap {
  Term cell;
  Term weight;
};

/// Folds a place back into low..high.
Term reflect(const Term& place, const Term& low, const Term& high) {
  const Term period = maximum((high - low) * 2, 1e-6);
  const Term rest = binary(Op::FLOOR_MOD, unary(Op::ABS, place - low), period);
  return low + minimum(rest, period - rest);
}

std::vector<Tap> grid_taps(const Call& call, const Term& coordinate, const Term& cells) {
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view border = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool is_cubic = mode.ends_with("cubic");
  const Term size = cast(cells, DataType::kFloat32);
  const Term low = call.out.scalar(call.flag("align_corners") ? 0 : -0.5);
  const Term high = size - 1 - low;
  Term place = low + (coordinate + 1) * ((high - low) * 0.5);
  if (border == "reflection" && !is_cubic) place = reflect(place, low, high);
  const Term first = unary(mode == "nearest" ? Op::ROUND : Op::FLOOR, place);
  const Term share = place - first;
  std::vector<Tap> taps = {{first, call.out.scalar(1)}};
  if (mode != "nearest") taps = {{first, 1 - share}, {first + 1, share}};
  if (is_cubic) {
    constexpr double kA = -0.75;
    taps = {{first - 1, far_cubic(share + 1, kA)},
            {first, near_cubic(share, kA)},
            {first + 1, near_cubic(1 - share, kA)},
            {first + 2, far_cubic(2 - share, kA)}};
  }
  for (Tap& tap : taps) {
    const Term cell = border == "reflection" && is_cubic ? unary(Op::ROUND, reflect(tap.cell, low, high)) : tap.cell;
    const Term inside = minimum(maximum(cell, 0), size - 1);
    if (border == "zeros") tap.weight = select(equal(inside, cell), tap.weight, 0);
    tap.cell = cast(inside, DataType::kInt32);
  }
  return taps;
}

Term grid_sample(const Call& call) {
  const Term x = move_axis(call[0], 1, -1);
  const int axes = x.rank() - 2;
  require(axes >= 1 && axes <= 3 && call[1].size(-1) == axes, "needs 1 to 3 axes, and a coordinate for each");
  const Terms coordinates = unstack(call[1], -1);
  std::vector<Tap> corners = grid_taps(call, coordinates.back(), size_of(x, 1));
  for (int axis = 1; axis < axes; ++axis) {
    const Term size = size_of(x, axis + 1);
    const std::vector<Tap> taps = grid_taps(call, coordinates[axes - 1 - axis], size);
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : taps) corners.push_back({corner.cell * size + tap.cell, corner.weight * tap.weight});
    }
  }
  const Term pixels = merge_axes(x, 1, axes + 1);
  Term result;
  for (const Tap& corner : corners) {
    const Term part = gather(pixels, corner.cell, 1, 1) * expand_dims(corner.weight, -1);
    result = result ? result + part : part;
  }
  return move_axis(result, -1, 1);
}

}  // namespace

Translations resizing_translations() { return {{"Resize", resize}, {"Upsample", resize}, {"GridSample", grid_sample}}; }

}  // namespace hone::onnx
