// Resize and Upsample. A resize is TFLite's where that reads the same cells; otherwise it gathers them.

#include <algorithm>
#include <cmath>

#include "import/formulas/sampling.h"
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

/// What the node asks of one axis.
struct Request {
  /// A vector of one.
  Term size;
  /// Absent where it is the ratio of the sizes.
  Term scale;
  /// Of a crop; absent without one.
  Term first;
  Term last;

  /// 0 unless it is a constant.
  float known_scale() const { return scale && scale.is_constant() ? scale.floats()[0] : 0; }
  bool keeps(const Term& x, int axis) const {
    return !first && (!scale || known_scale() == 1) && size.entries() == Sizes{x.sizes()[axis]};
  }
};
using Requests = std::vector<Request>;

void keep_aspect_ratio(const Call& call, Requests& requests, const Ints& axes, bool fits_inside) {
  Term scale;
  for (const std::int64_t axis : axes) {
    const Term ratio = as_real(as_scalar(requests[axis].size)) / as_real(size_of(call[0], axis));
    scale = scale ? binary(fits_inside ? Op::MINIMUM : Op::MAXIMUM, scale, ratio) : ratio;
  }
  for (const std::int64_t axis : axes) {
    requests[axis].scale = scale;
    requests[axis].size = expand_dims(cast(scale * as_real(size_of(call[0], axis)) + 0.5, kInt32), 0);
  }
}

Requests read_requests(const Call& call, const Settings& settings) {
  const Term x = call[0];
  Ints axes = call.ints("axes", count_from(0, x.rank()));
  for (std::int64_t& axis : axes) axis = resolve_axis(axis, x.rank());
  Term scales = call[call.opset < 11 ? 1 : 2];
  if (call.has("scales")) scales = call.out.constant({to_size(std::ssize(call.reals("scales")))}, call.reals("scales"));
  if (scales && scales.size(0) == 0) scales = {};
  const auto count = std::ssize(axes);
  require((scales ? scales : call[3]).size(0) == count && count > 0, "needs a scale or a size for each axis");
  const Term region = settings.places == "tf_crop_and_resize" ? cast(call[1], DataType::kFloat32) : Term();
  require(!region || region.size(0) == 2 * count, "its roi needs two values for each axis");
  const auto entry = [](const Term& vector, std::int64_t index) {
    return as_scalar(slice(vector, 0, index, index + 1));
  };
  Requests requests;
  for (int axis = 0; axis < x.rank(); ++axis) requests.push_back({shape_vector(x, axis, axis + 1)});
  for (int index = 0; index < count; ++index) {
    Request& request = requests[axes[index]];
    if (region && !(region.is_constant() && region.floats()[index] == 0 && region.floats()[count + index] == 1)) {
      request.first = entry(region, index);
      request.last = entry(region, count + index);
    }
    request.scale = scales ? entry(scales, index) : Term();
    require(!scales || !scales.is_constant() || request.known_scale() > 0, "a scale is not above 0");
    if (!scales) request.size = cast(slice(call[3], 0, index, index + 1), kInt32);
    if (scales && request.known_scale() != 1) request.size = cast(as_real(request.size) * request.scale, kInt32);
  }
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!scales && policy != "stretch") keep_aspect_ratio(call, requests, axes, policy == "not_larger");
  return requests;
}

/// As Stretch::place(), of each output cell in the run.
Term open_places(std::string_view how, const Request& request, const Term& input, const Term& scale) {
  const Term at = as_real(range(as_scalar(request.size)));
  const Term span = input - 1;
  const Term steps = as_real(as_scalar(request.size)) - 1;
  if (how == "asymmetric") return at / scale;
  if (how == "tf_half_pixel_for_nn") return (at + 0.5) / scale;
  Term along = at * span / maximum(steps, 1);
  if (how == "align_corners") return along;
  if (how == "tf_crop_and_resize") {
    const Term first = request.first ? request.first : input.emitter().scalar(0);
    const Term last = request.last ? request.last : input.emitter().scalar(1);
    return select(equal(steps, 0), at + (first + last) * span / 2, first * span + along * (last - first));
  }
  const Term middles = (at + 0.5) / scale - 0.5;
  if (how == "pytorch_half_pixel") return select(equal(steps, 0), 0, middles);
  return how == "half_pixel_symmetric" ? middles + (input - (steps + 1) / scale) / 2 : middles;
}

/// With any settings, by cells and weights that the run works out.
Term resize_open_axis(const Call& call, const Settings& settings, const Term& x, int axis, const Request& request) {
  const Term input = as_real(size_of(x, axis));
  const Term scale = request.scale ? request.scale : as_real(as_scalar(request.size)) / input;
  const Term places = open_places(settings.places, request, input, scale);
  Term result;
  if (settings.mode == "nearest") {
    const double shift = settings.rounding == "round_prefer_floor"  ? -0.5
                         : settings.rounding == "round_prefer_ceil" ? 0.5
                                                                    : 0;
    const Term cells = unary(shift < 0 || settings.rounding == "ceil" ? Op::CEIL : Op::FLOOR, places + shift);
    result = gather(x, cast(minimum(maximum(cells, 0), input - 1), kInt32), axis);
  } else {
    result = resample(x, axis, places, settings.mode == "cubic" ? cubic_filter(settings.cubic) : linear_filter(),
                      settings.antialias ? maximum(1 / scale, 1) : call.out.scalar(1), settings.excludes_outside);
  }
  if (!request.first) return result;
  const Term is_outside = either(less(places, 0), less(input - 1, places));
  return select(along_axis(is_outside, x, axis), call.real("extrapolation_value", 0), result);
}

/// Absent unless the settings' formulas are TFLite's at every size.
Term resize_open_image(const Settings& settings, Term x, Requests requests) {
  const std::string_view places = settings.places;
  const bool is_nearest = settings.mode == "nearest";
  const bool has_centers = places == "half_pixel" || places == "pytorch_half_pixel";
  const auto is_whole = [](const Request& axis) {
    return axis.known_scale() >= 1 && axis.known_scale() == std::floor(axis.known_scale());
  };
  const bool multiplies = std::ranges::all_of(requests, is_whole);
  const bool has_ratios =
      std::ranges::all_of(requests, [&](const Request& axis) { return !axis.scale || is_whole(axis); });
  bool fits = !is_nearest && (has_centers || places == "align_corners" || places == "asymmetric");
  if (is_nearest && (places == "asymmetric" || places == "tf_half_pixel_for_nn")) fits = settings.rounding == "floor";
  if (is_nearest && (has_centers || places == "align_corners"))
    fits = settings.rounding == "round_prefer_ceil" ||
           (has_centers && multiplies && settings.rounding == "round_prefer_floor");
  if (!fits || settings.mode == "cubic" || settings.antialias || (!has_ratios && places != "align_corners") ||
      (x.rank() != 3 && x.rank() != 4))
    return {};
  const auto may_be_kept = [&](int axis) {
    return requests[axis].keeps(x, axis) ||
           (!requests[axis].scale && !(requests[axis].size.is_constant() && x.size(axis) != kUnknownSize));
  };
  const bool is_channels_last = x.rank() == 4 && !requests[1].keeps(x, 1) && requests[3].keeps(x, 3);
  if (!may_be_kept(0) || (!is_channels_last && !may_be_kept(1))) return {};
  if (is_channels_last) {
    x = move_axis(x, 3, 1);
    std::rotate(requests.begin() + 1, requests.begin() + 3, requests.end());
  }
  Term sizes = x.rank() == 3 ? requests[2].size : concat({requests[2].size, requests[3].size}, 0);
  for (const int axis : {0, 1}) {
    if (!requests[axis].keeps(x, axis)) sizes = only_if(as_scalar(equal(requests[axis].size, size_of(x, axis))), sizes);
  }
  if (places == "pytorch_half_pixel" && !multiplies) {
    // There a single cell is the first, not the middle one.
    for (int axis = 2; axis < x.rank(); ++axis) {
      const Term& size = requests[axis].size;
      if (size.is_constant() && size.ints()[0] > 1) continue;
      x = slice(x, {{axis, x.emitter().ints({0}), select(less(1, size), shape_vector(x, axis, axis + 1), 1)}});
    }
  }
  x = resize_image(settings, x, sizes,
                   flags(places == "align_corners", has_centers || places == "tf_half_pixel_for_nn"));
  return is_channels_last ? move_axis(x, 1, 3) : x;
}

Term resize_open_sizes(const Call& call, const Settings& settings, const Requests& requests) {
  Term x = call[0];
  if (const Term image = resize_open_image(settings, x, requests)) return image;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!requests[axis].keeps(call[0], axis)) x = resize_open_axis(call, settings, x, axis, requests[axis]);
  }
  return x;
}

Term resize(const Call& call) {
  const Settings settings(call);
  Term x = call[0];
  require(settings.mode == "nearest" || is_float(x.type()), "only floats can be interpolated");
  const Requests requests = read_requests(call, settings);
  std::map<int, Stretch> stretches;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto& [size, scale, first, last] = requests[axis];
    if (requests[axis].keeps(x, axis)) continue;
    if (!size.is_constant() || x.size(axis) == kUnknownSize || (first && !first.is_constant()))
      return resize_open_sizes(call, settings, requests);
    const std::int32_t output = to_size(size.ints()[0]);
    require(x.size(axis) > 0 && output > 0 && output <= kMaxSize, "its sizes must be 1 to {}", kMaxSize);
    const float ratio = scale ? scale.floats()[0] : static_cast<float>(output) / static_cast<float>(x.size(axis));
    stretches.emplace(axis,
                      Stretch{x.size(axis), output, ratio, first ? first.floats()[0] : 0, last ? last.floats()[0] : 1});
  }
  if ((x.rank() == 3 || x.rank() == 4) && !stretches.empty() && stretches.begin()->first >= 2 &&
      settings.mode != "cubic") {
    for (const Options& options : {flags(false, false), flags(false, true), flags(true, false)}) {
      if (std::ranges::all_of(stretches,
                              [&](const auto& entry) { return reads_the_same_cells(settings, entry.second, options); }))
        return resize_image(
            settings, x, x.rank() == 3 ? requests[2].size : concat({requests[2].size, requests[3].size}, 0), options);
    }
  }
  for (const auto& [axis, stretch] : stretches) x = resize_by_gathering(call, settings, x, axis, stretch);
  return x;
}

}  // namespace

Translations resizing_translations() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace hone::onnx
