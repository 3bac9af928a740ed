// Operators that read an image at computed places, and the one that adds patches back into it.

#include <array>

#include "import/formulas/sampling.h"
#include "import/formulas/scatter.h"
#include "import/onnx/operator.h"
#include "passes/builder/scan.h"

namespace hone::onnx {
namespace {

/// Folds a place back into low..high.
Term reflect(const Term& place, const Term& low, const Term& high) {
  const Term period = maximum((high - low) * 2, 1e-6);
  const Term rest = floor_mod(abs(place - low), period);
  return low + minimum(rest, period - rest);
}

Taps grid_taps(const Call& call, const Term& coordinate, const Term& cells) {
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view border = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool is_cubic = mode.ends_with("cubic");
  const Term low = call.out.scalar(call.flag("align_corners") ? 0 : -0.5);
  const Term high = as_real(cells) - 1 - low;
  Term place = low + (coordinate + 1) * ((high - low) * 0.5);
  if (border == "reflection" && !is_cubic) place = reflect(place, low, high);
  Taps taps = is_cubic            ? cubic_taps(place, -0.75)
              : mode == "nearest" ? Taps{{unary(Op::ROUND, place), call.out.scalar(1)}}
                                  : linear_taps(place);
  for (Tap& tap : taps) {
    if (border == "reflection" && is_cubic) tap.cell = unary(Op::ROUND, reflect(tap.cell, low, high));
  }
  return border == "zeros" ? with_zeros_outside(taps, cells) : taps;
}

Term grid_sample(const Call& call) {
  const Term x = move_axis(call[0], 1, -1);
  const int count = x.rank() - 2;
  require(count >= 1 && count <= 3 && call[1].size(-1) == count, "needs 1 to 3 axes, and a coordinate for each");
  const Terms coordinates = unstack(call[1], -1);
  std::vector<Taps> axes;
  for (int axis = 1; axis <= count; ++axis)
    axes.push_back(grid_taps(call, coordinates[count - axis], size_of(x, axis)));
  return move_axis(blend(x, axes), -1, 1);
}

Term entry_of(const Term& sizes, std::int64_t index) { return as_scalar(slice(sizes, 0, index, index + 1)); }

Term affine_grid(const Call& call) {
  const Term sizes = narrow(call[1]);
  const int count = sizes.size(0) - 2;
  require(count == 2 || count == 3, "its size must have 4 or 5 values");
  const Terms columns = unstack(split_axis(call[0], 2, {count + 1}), 2);
  const auto spread = [&](Term column) {
    for (int axis = 0; axis < count; ++axis) column = expand_dims(column, 1);
    return column;
  };
  Term grid = spread(columns[count]);
  for (int axis = 0; axis < count; ++axis) {
    const Term size = as_real(entry_of(sizes, axis + 2));
    const Term at = as_real(range(entry_of(sizes, axis + 2)));
    const Term places = call.flag("align_corners") ? at * 2 / maximum(size - 1, 1) - 1 : (at * 2 + 1) / size - 1;
    grid = grid + spread(columns[count - 1 - axis]) * along_axis(places, grid, axis + 1);
  }
  return grid;
}

/// [box, cell, sample] places along one axis, which a box starts at `low` and is `length` long.
Taps box_taps(const Term& low, const Term& length, std::int32_t cells, const Term& samples, const Term& size) {
  const Term within = (as_real(range(samples)) + 0.5) / as_real(samples);
  const Term steps = expand_dims(as_real(range(low.emitter().scalar(cells, kInt32))), 1) + within;
  const Term places = expand_dims(low, 2) + expand_dims(length / cells, 2) * steps;
  const Term is_outside = either(less(places, -1), less(as_real(size), places));
  Taps taps = linear_taps(minimum(maximum(places, 0), as_real(size) - 1));
  for (Tap& tap : taps) tap.weight = select(is_outside, 0, tap.weight);
  return taps;
}

/// [box, row, column, channel]. With no sampling ratio, there must be one box.
Term align_boxes(const Call& call, const Term& images, const Term& boxes, const Term& numbers) {
  const bool has_centres = call.opset >= 16 && call.choice("coordinate_transformation_mode",
                                                           {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Terms edges = split(boxes * call.real("spatial_scale", 1) - (has_centres ? 0.5 : 0), 1, 4);
  const std::array cells = {to_size(call.integer("output_height", 1)), to_size(call.integer("output_width", 1))};
  const std::int32_t ratio = to_size(std::max<std::int64_t>(call.integer("sampling_ratio", 0), 0));
  std::vector<Taps> axes;
  Terms sizes = {shape_vector(boxes, 0, 1)};
  for (const int axis : {0, 1}) {
    const Term& low = edges[1 - axis];
    const Term length = has_centres ? edges[3 - axis] - low : maximum(edges[3 - axis] - low, 1);
    const Term wanted =
        ratio > 0 ? call.out.scalar(ratio, kInt32) : cast(unary(Op::CEIL, as_scalar(length) / cells[axis]), kInt32);
    const Term samples = maximum(wanted, 1);
    axes.push_back(box_taps(low, length, cells[axis], samples, size_of(images, axis + 1)));
    const auto placed = [&](const Term& x) { return expand_dims(merge_axes(x, 1, 3), 2 - axis); };
    for (Tap& tap : axes.back()) tap = {placed(tap.cell), placed(select(less(wanted, 1), 0, tap.weight))};
    sizes.insert(sizes.end(), {call.out.ints({cells[axis]}), expand_dims(samples, 0)});
  }
  const Term chosen = reshape(narrow(numbers), Shape{-1, 1, 1});
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  Term values = averages ? blend(images, axes, chosen) : Term();
  // ONNX's maximum is over the weighted corners, not over their blends.
  for (int corner = 0; !averages && corner < 4; ++corner) {
    const Term part = blend(images, {{axes[0][corner / 2]}, {axes[1][corner % 2]}}, chosen);
    values = values ? maximum(values, part) : part;
  }
  const Op op = averages ? Op::MEAN : Op::REDUCE_MAX;
  const Term channels = shape_vector(images, 3);
  const Term across = reduce(
      op, reshape(values, concat({sizes[0] * sizes[1] * sizes[2], sizes[3], sizes[4], channels}, 0)), {2}, false);
  const Term down =
      reduce(op, reshape(across, concat({sizes[0] * sizes[1], sizes[2], sizes[3], channels}, 0)), {1}, false);
  const Term result = reshape(down, concat({sizes[0], sizes[1], sizes[3], channels}, 0));
  return call.out.refine(result, {boxes.sizes()[0], {cells[0]}, {cells[1]}, images.sizes()[3]});
}

Term roi_align(const Call& call) {
  require(call[0].rank() == 4 && call[1].rank() == 2, "its input must have rank 4, and its boxes rank 2");
  const Term images = move_axis(call[0], 1, -1);
  if (call.integer("sampling_ratio", 0) > 0) return move_axis(align_boxes(call, images, call[1], call[2]), -1, 1);
  const Terms each = scan(size_of(call[1], 0), {}, [&](const Term& box, const Terms& /*state*/) {
    return Terms{
        squeeze(align_boxes(call, images, expand_dims(element_at(call[1], box), 0), element_at(call[2], box)), {0})};
  });
  return move_axis(each[0], -1, 1);
}

struct Slide {
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;
  std::int64_t after;
};

std::vector<Slide> slides_of(const Call& call, std::size_t count) {
  const Ints strides = call.ints("strides", Ints(count, 1));
  const Ints dilations = call.ints("dilations", Ints(count, 1));
  const Ints pads = call.ints("pads", Ints(2 * count));
  require(strides.size() == count && dilations.size() == count && pads.size() == 2 * count,
          "its strides, dilations and pads do not fit {} axes", count);
  std::vector<Slide> slides;
  for (std::size_t axis = 0; axis < count; ++axis) {
    require(strides[axis] > 0, "a stride is {}", strides[axis]);
    slides.push_back(
        {to_size(strides[axis]), to_size(dilations[axis]), to_size(pads[axis]), to_size(pads[count + axis])});
  }
  return slides;
}

/// For each axis, the [tap, window] cells of all windows, both counted over all axes.
Terms window_cells(const std::vector<Slide>& slides, const Ints& taps, const Terms& windows) {
  Emitter& out = windows[0].emitter();
  Term total = windows[0];
  for (const Term& count : std::span(windows).subspan(1)) total = total * count;
  Term window = range(total);
  Term tap =
      expand_dims(range(out.scalar(static_cast<double>(element_count(Shape(taps.begin(), taps.end()))), kInt32)), 1);
  Terms cells(slides.size());
  for (std::size_t axis = slides.size(); axis-- > 0;) {
    const auto size = static_cast<double>(taps[axis]);
    const auto [stride, dilation, before, after] = slides[axis];
    cells[axis] = floor_mod(tap, size) * static_cast<double>(dilation) +
                  (floor_mod(window, windows[axis]) * static_cast<double>(stride) - static_cast<double>(before));
    tap = tap / size;
    window = window / windows[axis];
  }
  return cells;
}

/// The image is read at each tap of each window, and a 1 x 1 convolution does the rest.
Term deformable_convolution(const Call& call) {
  const Term x = call[0];
  const int count = x.rank() - 2;
  const Shape filter = call[1].shape();
  require(count >= 1 && count <= 3 && rank_of(filter) == x.rank() && element_count(filter) > 0 &&
              call[2].rank() == x.rank(),
          "needs 1 to 3 axes, and weights of known sizes");
  const std::int64_t area = element_count(filter, 2, x.rank());
  const std::int64_t groups = to_size(call.integer("offset_group", 1));
  const std::int64_t channels = filter[1] * std::int64_t{to_size(call.integer("group", 1))};
  require(groups > 0 && channels % groups == 0, "its channels do not divide into {} groups of offsets", groups);
  Terms windows;
  for (int axis = 0; axis < count; ++axis) windows.push_back(size_of(call[2], axis + 2));
  const Terms cells = window_cells(slides_of(call, count), {filter.begin() + 2, filter.end()}, windows);
  const Term batch = shape_vector(x, 0, 1) * static_cast<double>(groups);
  const auto by_group = [&](const Term& all, const Ints& inner, const Term& rest) {
    return reshape(all, concat({batch, call.out.ints(inner), rest}, 0));
  };
  const Term all_windows = shape_vector(cells[0], 1);
  const Terms offsets = unstack(split_axis(by_group(call[2], {area, count}, all_windows), 2, {count}), 2);
  const Term images = move_axis(by_group(x, {channels / groups}, shape_vector(x, 2)), 1, -1);
  std::vector<Taps> axes;
  for (int axis = 0; axis < count; ++axis)
    axes.push_back(with_zeros_outside(linear_taps(offsets[axis] + as_real(cells[axis])), size_of(x, axis + 2)));
  for (Tap& tap : axes[0]) tap.weight = call[4] ? tap.weight * by_group(call[4], {area}, all_windows) : tap.weight;
  const Term columns =
      reshape(move_axis(blend(images, axes), -1, 1),
              concat({shape_vector(x, 0, 1), call.out.ints({channels * area}), shape_vector(call[2], 2)}, 0));
  Shape pointwise(filter.size(), 1);
  pointwise[0] = filter[0];
  pointwise[1] = to_size(filter[1] * area);
  Call plain = call.with({columns, reshape(call[1], pointwise), call[3]});
  std::erase_if(plain.attributes, [](const auto& attribute) { return attribute.first != "group"; });
  return translate_as("Conv", plain);
}

Term columns_to_image(const Call& call) {
  const Term sizes = narrow(call[1]);
  const Ints taps = call[2].ints("'block_shape'");
  require(call[0].rank() == 3 && !taps.empty() && sizes.shape() == Shape{to_size(std::ssize(taps))} &&
              std::ranges::min(taps) > 0,
          "its input must have rank 3, and its image and block a size for each axis");
  const std::vector<Slide> slides = slides_of(call, taps.size());
  Terms windows;
  for (int axis = 0; const auto& [stride, dilation, before, after] : slides) {
    const std::int64_t extent = (to_size(taps[axis]) - 1) * dilation + 1;
    windows.push_back(
        (entry_of(sizes, axis++) + static_cast<double>(before + after - extent)) / static_cast<double>(stride) + 1);
  }
  Term places = call.out.scalar(0, kInt32);
  for (int axis = 0; const Term& cells : window_cells(slides, taps, windows)) {
    const Term size = entry_of(sizes, axis++);
    places = select(either(less(minimum(places, cells), 0), less(size - 1, cells)), -1, places * size + cells);
  }
  const Term parts = split_axis(call[0], 1, {-1, element_count(Shape(taps.begin(), taps.end()))});
  const Term rows = transpose(merge_axes(merge_axes(parts, 2, 4), 0, 2), {1, 0});
  const Term sums =
      by_segments(Op::UNSORTED_SEGMENT_SUM, rows, as_vector(places), reduce(Op::REDUCE_PROD, sizes, {0}, false));
  return reshape(transpose(sums, {1, 0}), concat({shape_vector(parts, 0, 2), sizes}, 0));
}

}  // namespace

Translations warping_translations() {
  return {
      {"GridSample", grid_sample}, {"com.microsoft.GridSample", grid_sample}, {"AffineGrid", affine_grid},
      {"RoiAlign", roi_align},     {"DeformConv", deformable_convolution},    {"Col2Im", columns_to_image},
  };
}

}  // namespace hone::onnx
