// Resizing, warping, colours, and the choice among boxes.

#include <algorithm>
#include <limits>
#include <numbers>

#include "base/text.h"
#include "import/formulas/ordering.h"
#include "import/formulas/sampling.h"
#include "import/tensorflow/lowering.h"
#include "ops/layout/resize.h"
#include "passes/builder/scan.h"

namespace hone::tensorflow {
namespace {

using namespace build;

Lowering resize(Op op) {
  return [op](const Call& call) {
    Options options;
    options.set(opt::align_corners, call.node.integer("align_corners") != 0);
    options.set(opt::half_pixel_centers, call.node.integer("half_pixel_centers") != 0);
    const Term x = op == Op::RESIZE_BILINEAR ? cast(call[0], DataType::kFloat32) : call[0];
    Sizes sizes = x.sizes();
    const Sizes target = call[1].entries().value_or(Sizes(2, kOpenSize));
    require(sizes.size() == 4 && target.size() == 2, "it needs an image, and two sizes");
    std::ranges::copy(target, sizes.begin() + 1);
    return call.emitter.emit({.op = op, .options = options}, {x, call[1]}, {{x.type(), sizes}})[0];
  };
}

Term entry_of(const Term& vector, int index) { return as_scalar(slice(vector, 0, index, index + 1)); }

Term float_images(const Call& call) {
  require(call[0].rank() == 4, "its input has rank {}, not 4", call[0].rank());
  return cast(call[0], DataType::kFloat32);
}

/// Calls `stretch` for the rows and the columns, with the numbers of the output's cells and the input cells to each.
Term resize_axes(const Call& call,
                 const std::function<Term(const Term& x, int axis, const Term& cells, const Term& step)>& stretch) {
  Term x = float_images(call);
  for (const int axis : {1, 2}) {
    const Term count = entry_of(call[1], axis - 1);
    const Term input = as_real(size_of(x, axis));
    Term step = input / as_real(count);
    if (call.node.integer("align_corners") != 0)
      step = select(less(1, count), (input - 1) / as_real(maximum(count - 1, 1)), step);
    x = stretch(x, axis, as_real(range(count)), step);
  }
  return x;
}

Term resize_bicubic(const Call& call) {
  const bool has_centres = call.node.integer("half_pixel_centers") != 0;
  return resize_axes(call, [&](const Term& x, int axis, const Term& cells, const Term& step) {
    // TensorFlow reads its weights from a table.
    constexpr double kTableSize = 1024;
    const Term places = has_centres ? (cells + 0.5) * step - 0.5 : cells * step;
    const Term rounded = floor(places) + unary(Op::ROUND, (places - floor(places)) * kTableSize) / kTableSize;
    return resample(x, axis, rounded, cubic_filter(has_centres ? -0.5 : -0.75), call.emitter.scalar(1), has_centres);
  });
}

Term resize_area(const Call& call) {
  return resize_axes(call, [&](const Term& x, int axis, const Term& cells, const Term& step) {
    const Term reach = (step + 1) / 2;
    const Filter overlap{
        1, [&](const Term& distance) { return minimum(maximum((1 - distance) * reach, 0), minimum(step, 1)); }};
    return resample(x, axis, (cells + 0.5) * step - 0.5, overlap, reach, false);
  });
}

Filter named_filter(std::string_view name) {
  if (name == "triangle") return linear_filter();
  if (name == "keyscubic") return cubic_filter(-0.5);
  // A cell at the very edge counts half, so the filter must reach it.
  if (name == "box") return {1, [](const Term& d) { return select(less(d, 0.5), 1, select(equal(d, 0.5), 0.5, 0)); }};
  if (name == "gaussian") return {1.5, [](const Term& d) { return select(less(d, 1.5), exp(d * d * -2), 0); }};
  if (name == "mitchellcubic") {
    return {2, [](const Term& d) {
              const Term outer = ((d * (-7.0 / 18) + 2) * d - 10.0 / 3) * d + 16.0 / 9;
              return select(less(d, 1), (d * (7.0 / 6) - 2) * d * d + 8.0 / 9, select(less(d, 2), outer, 0));
            }};
  }
  require(name == "lanczos1" || name == "lanczos3" || name == "lanczos5", "kernel_type {} is not supported",
          quote(name));
  const double radius = name.back() - '0';
  return {radius, [radius](const Term& d) {
            const Term angle = maximum(d, 1e-3) * std::numbers::pi;
            return select(less(radius, d), 0,
                          unary(Op::SIN, angle) * unary(Op::SIN, angle / radius) * radius / (angle * angle));
          }};
}

Term scale_and_translate(const Call& call) {
  const Filter filter = named_filter(call.node.text("kernel_type", "lanczos3"));
  return resize_axes(call, [&](const Term& x, int axis, const Term& cells, const Term& /*step*/) {
    const Term step = 1 / entry_of(call[2], axis - 1);
    const Term places = (cells + 0.5) * step - step * entry_of(call[3], axis - 1);
    const Term width = call.node.integer("antialias", 1) != 0 ? maximum(step, 1) : call.emitter.scalar(1);
    const Term is_inside =
        both(binary(Op::LESS_EQUAL, 0, places), binary(Op::LESS_EQUAL, places, as_real(size_of(x, axis))));
    return resample(x, axis, places - 0.5, filter, width, true) * along_axis(as_real(is_inside), x, axis);
  });
}

/// Halves go away from zero.
Taps nearest_tap(const Term& places) {
  return {{unary(Op::SIGN, places) * floor(abs(places) + 0.5), places.emitter().scalar(1)}};
}

Term crop_and_resize(const Call& call) {
  const Term images = float_images(call);
  const Terms edges = split(call[1], 1, 4);
  std::vector<Taps> axes;
  Terms outside;
  for (const int axis : {0, 1}) {
    const Term span = as_real(size_of(images, axis + 1)) - 1;
    const Term count = entry_of(call[3], axis);
    const Term length = (edges[axis + 2] - edges[axis]) * span;
    const Term step = length / as_real(maximum(count - 1, 1));
    const Term first = select(less(1, count), edges[axis] * span, (edges[axis] + edges[axis + 2]) * 0.5 * span);
    const Term places = expand_dims(first + as_real(range(count)) * step, 2 - axis);
    axes.push_back(call.node.text("method") == "nearest" ? nearest_tap(places) : linear_taps(places));
    outside.push_back(either(less(places, 0), less(span, places)));
  }
  return select(expand_dims(either(outside[0], outside[1]), 3), call.node.real("extrapolation_value", 0),
                blend(images, axes, reshape(call[2], Shape{-1, 1, 1})));
}

/// Where a place outside an axis reads, as SciPy has it.
Term mapped_inside(const Term& places, const Term& size, std::string_view mode) {
  if (mode == "CONSTANT") return places;
  Term mapped = places;
  if (mode == "REFLECT") {
    const Term rest = floor_mod(abs(places), size * 2);
    const Term is_far = less(size, rest);
    mapped = select(less(places, 0), select(is_far, size * 2 - rest, rest - 1),
                    select(less(rest, size), rest, size * 2 - rest - 1));
  } else if (mode == "WRAP") {
    const Term turns = floor(abs(places) / maximum(size - 1, 1));
    mapped = select(less(places, 0), places + size * (turns + 1),
                    select(less(size - 1, places), places - size * turns, places));
  } else {
    require(mode == "NEAREST", "fill_mode {} is not supported", quote(mode));
  }
  return minimum(maximum(mapped, 0), size - 1);
}

Term project(const Call& call) {
  const Term images = float_images(call);
  const Terms entries = split(reshape(call[1], Shape{-1, 1, 8}), 2, 8);
  const Term y = expand_dims(as_real(range(entry_of(call[2], 0))), 1);
  const Term x = as_real(range(entry_of(call[2], 1)));
  const Term depth = entries[6] * x + entries[7] * y + 1;
  std::vector<Taps> axes;
  // The share of each result that lies in the image.
  Term inside = as_real(binary(Op::NOT_EQUAL, depth, 0));
  const Term is_finite = inside;
  for (const int axis : {1, 2}) {
    const int row = axis == 1 ? 3 : 0;
    const Term size = size_of(images, axis);
    const Term places =
        mapped_inside((entries[row] * x + entries[row + 1] * y + entries[row + 2]) / (depth + (1 - is_finite)),
                      as_real(size), call.node.text("fill_mode", "CONSTANT"));
    axes.push_back(with_zeros_outside(
        call.node.text("interpolation") == "NEAREST" ? nearest_tap(places) : linear_taps(places), size));
    inside = inside * (axes.back().size() == 1 ? axes.back()[0].weight : axes.back()[0].weight + axes.back()[1].weight);
  }
  Term result = blend(images, axes, reshape(range(size_of(images, 0)), Shape{-1, 1, 1})) * expand_dims(is_finite, 3);
  if (call.inputs.size() > 3) result = result + expand_dims(1 - inside, 3) * call[3];
  return cast(result, call[0].type());
}

Terms to_hsv(const Term& rgb) {
  const Terms parts = unstack(rgb, -1);
  require(parts.size() == 3, "its input must have 3 channels");
  const Term value = reduce(Op::REDUCE_MAX, rgb, {-1}, false);
  const Term spread = value - reduce(Op::REDUCE_MIN, rgb, {-1}, false);
  const Term sixths =
      select(equal(parts[0], value), parts[1] - parts[2],
             select(equal(parts[1], value), parts[2] - parts[0] + spread * 2, parts[0] - parts[1] + spread * 4));
  const Term hue = select(less(0, spread), sixths / (spread * 6), 0);
  return {select(less(hue, 0), hue + 1, hue), select(less(0, value), spread / value, 0), value};
}

Term to_rgb(const Terms& hsv) {
  require(hsv.size() == 3, "its input must have 3 channels");
  const Term sixths = hsv[0] * 6;
  const Term pure = clamp(stack({abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)}, -1), 0, 1);
  return ((pure - 1) * expand_dims(hsv[1], -1) + 1) * expand_dims(hsv[2], -1);
}

Term adjust_colour(const Call& call) {
  Terms hsv = to_hsv(call[0]);
  if (call.node.op == "AdjustHue") hsv[0] = floor_mod(hsv[0] + call[1], 1);
  if (call.node.op != "AdjustHue") hsv[1] = clamp(hsv[1] * call[1], 0, 1);
  return to_rgb(hsv);
}

Term adjust_contrast(const Call& call) {
  const Term mean = reduce(Op::MEAN, call[0], {-3, -2}, true);
  return (call[0] - mean) * call[1] + mean;
}

/// TensorFlow keeps a box whose overlap equals the threshold, and TFLite does not.
Term just_above(const Term& overlap) {
  using Limits = std::numeric_limits<float>;
  return overlap + (overlap * Limits::epsilon() + Limits::min());
}

/// The results of Hone's operator always have the most entries; TensorFlow's only if it is asked to pad them.
Terms suppress(const Call& call) {
  const bool is_soft = call.node.op == "NonMaxSuppressionV5";
  const Term lowest = call.inputs.size() > 4 ? call[4] : call.emitter.scalar(std::numeric_limits<float>::lowest());
  const Term overlap = call.inputs.size() > 3 ? call[3] : call.emitter.scalar(call.node.real("iou_threshold", 0.5F));
  Term too_much = just_above(overlap);
  // TensorFlow ignores the threshold when it suppresses softly.
  if (is_soft) too_much = select(less(0, call[5]), 2, too_much);
  Terms inputs = {call[0], call[1], call[2], too_much, lowest};
  std::vector<Result> forms = {{DataType::kInt32}, {DataType::kInt32}};
  if (is_soft) {
    inputs.push_back(call[5]);
    forms.insert(forms.begin() + 1, {DataType::kFloat32});
  }
  Terms results =
      call.emitter.emit({.op = is_soft ? Op::NON_MAX_SUPPRESSION_V5 : Op::NON_MAX_SUPPRESSION_V4}, inputs, forms);
  for (std::size_t index = 0; index + 1 < results.size() && call.node.integer("pad_to_max_output_size") == 0; ++index) {
    results[index] = slice(results[index], {{0, call.emitter.ints({0}), results.back()}});
  }
  if (!is_soft && call.node.op != "NonMaxSuppressionV4") results.pop_back();
  return results;
}

/// Each class of each image on its own, and then the best of an image.
Terms suppress_combined(const Call& call) {
  constexpr double kNoScore = std::numeric_limits<float>::lowest();
  Emitter& emitter = call.emitter;
  require(call[0].rank() == 4 && call[1].rank() == 3, "its boxes must have rank 4, and its scores rank 3");
  const Term classes = size_of(call[1], 2);
  const Term kinds = size_of(call[0], 2);
  const Term each = minimum(call[2], size_of(call[1], 1));
  const Term lists = merge_axes(transpose(call[1], {0, 2, 1}), 0, 2);
  const Term layouts = merge_axes(transpose(call[0], {0, 2, 1, 3}), 0, 2);
  const Term slots = range(each);
  const Terms found = scan(size_of(lists, 0), {}, [&](const Term& list, const Terms& /*state*/) {
    const Term boxes = element_at(layouts, list / classes * kinds + floor_mod(list, kinds));
    const Term scores = element_at(lists, list);
    const Terms chosen =
        emitter.emit({.op = Op::NON_MAX_SUPPRESSION_V4}, {boxes, scores, each, just_above(call[4]), call[5]},
                     {{DataType::kInt32, slots.sizes()}, {DataType::kInt32}});
    const Term is_filled = less(slots, chosen[1]);
    const Term indices = emitter.refine(select(is_filled, chosen[0], 0), slots.sizes());
    return Terms{emitter.refine(select(is_filled, gather(scores, indices, 0), kNoScore), slots.sizes()),
                 gather(boxes, indices, 0)};
  });
  const Term total = call.node.integer("pad_per_class") != 0 ? minimum(call[3], call[2] * classes) : call[3];
  const Term batch = shape_vector(call[1], 0, 1);
  const Term candidates = expand_dims(classes * each, 0);
  const Term spare = fill(concat({batch, maximum(total - candidates, 0)}, 0), emitter.scalar(kNoScore));
  const Terms best = top_k(concat({reshape(found[0], concat({batch, candidates}, 0)), spare}, 1), total, true);
  const Term is_valid = less(kNoScore, best[0]);
  const Term places = select(is_valid, best[1], 0);
  Term boxes = gather(reshape(found[1], concat({batch, candidates, emitter.ints({4})}, 0)), places, 1, 1);
  if (call.node.integer("clip_boxes", 1) != 0) boxes = clamp(boxes, 0, 1);
  return {select(expand_dims(is_valid, 2), boxes, 0), select(is_valid, best[0], 0), as_real(places / each),
          reduce(Op::SUM, int32(is_valid), {1}, false)};
}

}  // namespace

Lowerings image_lowerings() {
  using C = const Call&;
  return {
      {"AdjustContrastv2", adjust_contrast},
      {"AdjustHue", adjust_colour},
      {"AdjustSaturation", adjust_colour},
      {"CombinedNonMaxSuppression", suppress_combined},
      {"CropAndResize", crop_and_resize},
      {"HSVToRGB", [](C call) { return to_rgb(unstack(call[0], -1)); }},
      {"ImageProjectiveTransformV2", project},
      {"ImageProjectiveTransformV3", project},
      {"NonMaxSuppression", suppress},
      {"NonMaxSuppressionV2", suppress},
      {"NonMaxSuppressionV3", suppress},
      {"NonMaxSuppressionV4", suppress},
      {"NonMaxSuppressionV5", suppress},
      {"RGBToHSV", [](C call) { return stack(to_hsv(call[0]), -1); }},
      {"ResizeArea", resize_area},
      {"ResizeBicubic", resize_bicubic},
      {"ResizeBilinear", resize(Op::RESIZE_BILINEAR)},
      {"ResizeNearestNeighbor", resize(Op::RESIZE_NEAREST_NEIGHBOR)},
      {"ScaleAndTranslate", scale_and_translate},
  };
}

}  // namespace hone::tensorflow
