// A node on fewer axes, or as simpler moves.

#include <algorithm>
#include <numeric>

#include "ops/layout/indices.h"
#include "ops/layout/trace.h"
#include "ops/layout/view.h"
#include "ops/reference/reduction.h"
#include "passes/targets/spellings.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.
using enum Op;

/// The product of the sizes of the axes [first, last), as a vector of one.
Term span_of(const Term& x, int first, int last) {
  Term product = x.emitter().ints({1});
  for (int axis = first; axis < last; ++axis)
    product = axis == first ? shape_vector(x, axis, axis + 1) : product * shape_vector(x, axis, axis + 1);
  return product;
}

/// Applies a function to axis 1 of [before, axis, after].
Term along(const Term& x, int axis, const std::function<Term(const Term&)>& function) {
  const Term y = function(
      reshape(x, concat({span_of(x, 0, axis), span_of(x, axis, axis + 1), span_of(x, axis + 1, x.rank())}, 0)));
  return reshape(y, concat({shape_vector(x, 0, axis), shape_vector(y, 1, 2), shape_vector(x, axis + 1)}, 0));
}

Term with_rank(Term x, int rank) {
  while (x.rank() < rank) x = expand_dims(x, 0);
  return x;
}

Result form_of(const Site& site) { return {site.node.output().type, {}, site.node.output().quantization}; }

/// Neighbouring axes along which the same operands are broadcast become one.
Term elementwise_on_fewer_axes(const Site& site) {
  const int rank = rank_of(site.node.output().shape);
  Terms inputs;
  for (const Term& input : site.inputs) inputs.push_back(with_rank(input, rank));
  const auto pattern = [&](int axis) {
    std::vector<bool> stays;
    for (const Term& input : inputs) stays.push_back(input.size(axis) == 1);
    return stays;
  };
  const auto is_flat = [&](int axis) { return std::ranges::count(pattern(axis), false) == 0; };
  std::vector<int> starts = {0};
  Terms whole;
  for (int axis = 0, last = -1; axis < rank; ++axis) {
    Term size = shape_vector(inputs[0], axis, axis + 1);
    for (const Term& input : inputs) size = input.size(axis) == 1 ? size : shape_vector(input, axis, axis + 1);
    whole.push_back(size);
    if (is_flat(axis)) continue;
    if (last >= 0 && pattern(axis) != pattern(last)) starts.push_back(axis);
    last = axis;
  }
  starts.push_back(rank);
  constexpr std::size_t kFewAxes = 4;
  for (Term& input : inputs) {
    Terms sizes;
    for (std::size_t group = 0; group + 1 < starts.size(); ++group)
      sizes.push_back(span_of(input, starts[group], starts[group + 1]));
    input =
        sizes.size() <= kFewAxes ? reshape(input, concat(sizes, 0)) : as_vector(broadcast_to(input, concat(whole, 0)));
  }
  return reshape(site.again(inputs, {}, {form_of(site)})[0], concat(whole, 0));
}

Term product_on_fewer_axes(const Site& site) {
  const Shape& result = site.node.output().shape;
  require(site.node.output().has_fixed_shape(), "its sizes must be fixed");
  Terms stacks;
  for (const Term& input : site.inputs) {
    Ints whole(result.begin(), result.end() - 2);
    whole.insert(whole.end(), {input.size(-2), input.size(-1)});
    stacks.push_back(reshape(broadcast_to(input, site.out.ints(whole)), Shape{-1, input.size(-2), input.size(-1)}));
  }
  return site.shaped(site.again(stacks, {}, {form_of(site)})[0]);
}

/// Each axis in turn moves in front of those that are not yet in place.
Term transpose_in_steps(Term x, const Ints& order) {
  Ints present = count_from(0, x.rank());
  for (int place = 0; place < x.rank(); ++place) {
    const auto from =
        static_cast<int>(std::ranges::find(present, resolve_axis(order[place], x.rank())) - present.begin());
    if (from == place) continue;
    const Term parts = concat(
        {span_of(x, 0, place), span_of(x, place, from), span_of(x, from, from + 1), span_of(x, from + 1, x.rank())}, 0);
    const Term sizes = concat({shape_vector(x, 0, place), shape_vector(x, from, from + 1), shape_vector(x, place, from),
                               shape_vector(x, from + 1)},
                              0);
    x = reshape(transpose(reshape(x, parts), {0, 2, 1, 3}), sizes);
    std::rotate(present.begin() + place, present.begin() + from, present.begin() + from + 1);
  }
  return x;
}

Term reduce_by_axes(const Site& site) {
  const std::vector<bool> is_reduced = reduced_axes(site[1].ints(), site[0].rank());
  Term x = site[0];
  // Neighbours go together, so that a mean of integers is rounded as seldom as can be.
  for (int last = x.rank(); last > 0;) {
    int first = last;
    while (first > 0 && is_reduced[first - 1]) --first;
    if (first < last) {
      const Term lines =
          reshape(x, concat({span_of(x, 0, first), span_of(x, first, last), span_of(x, last, x.rank())}, 0));
      require(x == site[0] || !x.tensor().is_quantized() || has_trait(site.node, kKeepsExtreme),
              "its integers would be rounded twice");
      require(x == site[0] || site.op() != MEAN || is_float(x.type()), "its integers would be rounded twice");
      const Term y = site.again({lines, site.out.ints({1})}, Options().set(opt::keep_dims, true), {form_of(site)})[0];
      const Term ones = site.out.ints(Ints(site.node.option(opt::keep_dims) ? last - first : 0, 1));
      x = reshape(y, concat({shape_vector(x, 0, first), ones, shape_vector(x, last)}, 0));
    }
    last = first - 1;
  }
  return same_encoding(x.tensor(), site.node.output()) ? x : Term();
}

Term pad_by_axes(const Site& site) {
  const Ints cells = site[1].ints();
  Term x = site[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::span own = std::span(cells).subspan(std::size_t{2} * axis, 2);
    if (own[0] == 0 && own[1] == 0) continue;
    x = along(x, axis, [&](const Term& lines) {
      Terms inputs = site.inputs;
      inputs[0] = lines;
      inputs[1] = reshape(site.out.ints({0, 0, own[0], own[1], 0, 0}), Shape{3, 2});
      return site.again(inputs, {}, {form_of(site)})[0];
    });
  }
  return x;
}

/// A SLICE where the cells lie side by side.
Term take_cells(const Term& x, int axis, const Ints& cells) {
  if (cells == count_from(0, x.size(axis))) return x;
  return along(x, axis, [&](const Term& lines) {
    Emitter& out = x.emitter();
    if (cells != count_from(cells[0], cells[0] + std::ssize(cells))) return gather(lines, out.ints(cells), 1);
    return out.apply(SLICE,
                     {lines, out.ints({0, cells[0], 0}), out.ints({lines.size(0), std::ssize(cells), lines.size(2)})});
  });
}

/// Absent unless each axis of the block takes its cells from that axis of `x` alone.
Term gather_each_axis(Term x, const Shape& block, const std::vector<std::int32_t>& sources) {
  if (rank_of(block) != x.rank() || std::ranges::min(sources) < 0) return {};
  const Strides from = dense_strides(x.shape());
  const Strides to = dense_strides(block);
  std::vector<Ints> cells(block.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (std::int64_t at = 0; at < block[axis]; ++at)
      cells[axis].push_back(sources[at * to[axis]] / from[axis] % x.size(axis));
  }
  for (std::int64_t at = 0; at < std::ssize(sources); ++at) {
    std::int64_t source = 0;
    for (int axis = 0; axis < x.rank(); ++axis) source += cells[axis][at / to[axis] % block[axis]] * from[axis];
    if (source != sources[at]) return {};
  }
  for (int axis = 0; axis < rank_of(block); ++axis) x = take_cells(x, axis, cells[axis]);
  return x;
}

Term gather_runs(const Term& x, const std::vector<std::int32_t>& sources) {
  const std::int64_t run = longest_run(sources, std::gcd(x.tensor().elements(), std::ssize(sources)));
  Term rows = reshape(x, Shape{-1, to_size(run)});
  Ints cells;
  for (std::int64_t at = 0; at < std::ssize(sources); at += run)
    cells.push_back(sources[at] < 0 ? rows.size(0) : sources[at] / run);
  if (std::ranges::min(sources) < 0)
    rows = x.emitter().apply(PAD, {rows, reshape(x.emitter().ints({0, 1, 0, 0}), Shape{2, 2})});
  return gather(rows, x.emitter().ints(cells), 0);
}

}  // namespace

Terms as_squeeze(const Site& site) {
  if (site.op() != RESHAPE || !site.node.output().shape.empty()) return {};
  return site.out.emit({.op = SQUEEZE}, {site[0]}, site.forms());
}

Terms as_reshape(const Site& site) {
  if (site.op() == PACK) {
    Terms parts = site.inputs;
    for (Term& part : parts) part = expand_dims(part, site.node.option(opt::axis));
    return {concat(parts, site.node.option(opt::axis))};
  }
  const bool keeps_bytes = is_reshape(site.node) || (is_one_of(site.op(), {BROADCAST_TO, TILE}) &&
                                                     site.node.output().elements() == site[0].tensor().elements());
  return {keeps_bytes && site.node.output().has_fixed_shape() ? site.shaped(site[0]) : Term()};
}

Terms with_fewer_axes(const Site& site) {
  const bool is_pointwise =
      has_trait(site.node, kElementwise) || is_one_of(site.op(), {FLOOR_DIV, FLOOR_MOD, SELECT_V2});
  if (is_pointwise && site.node.output().shape.size() > 4) return {elementwise_on_fewer_axes(site)};
  if (is_one_of(site.op(), {SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND}) && site[0].rank() == 3) {
    const Terms image = {expand_dims(site[0], 2), pad(site[1], 0, 0, 1, site.out.scalar(1, DataType::kInt32)),
                         pad(site[2], 0, 0, 1)};
    return {squeeze(site.again(image, {}, {form_of(site)})[0], {2})};
  }
  if (site.op() == BATCH_MATMUL && site.node.output().shape.size() > 4) return {product_on_fewer_axes(site)};
  return {site.op() == TRANSPOSE && site[0].rank() > 4 ? transpose_in_steps(site[0], site[1].ints()) : Term()};
}

Terms axis_by_axis(const Site& site) {
  if (has_trait(site.node, kReduces)) return {reduce_by_axes(site)};
  if (is_one_of(site.op(), {PAD, PADV2}) && site[0].rank() > 3) return {pad_by_axes(site)};
  if (site.op() != REVERSE_V2) return {};
  Term x = site[0];
  for (const std::int64_t axis : site[1].ints()) x = reverse(x, axis);
  return {x};
}

/// Any move whose pattern is known.
Terms as_gathers(const Site& site) {
  const bool is_slice = is_one_of(site.op(), {SLICE, STRIDED_SLICE});
  const int data = site.op() == SPLIT ? 1 : 0;
  if (!is_slice && !is_one_of(site.op(), {SPLIT, SPLIT_V, UNPACK, TILE, BROADCAST_TO, MIRROR_PAD, REVERSE_V2,
                                          REVERSE_SEQUENCE, RESIZE_NEAREST_NEIGHBOR, GATHER_ND, DEPTH_TO_SPACE,
                                          SPACE_TO_DEPTH, SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND}))
    return {};
  Terms results;
  for (int output = 0; output < site.node.output_count(); ++output) {
    const Tensor& result = site.node.output(output);
    if (!site[data].tensor().has_fixed_shape() || !result.has_fixed_shape() || result.elements() == 0) return {};
    const std::vector<std::int32_t> sources = trace_sources(site.node, data, output);
    Shape block = is_slice ? slice_view(site.node).sizes : result.shape;
    if (site.op() == UNPACK) block.insert(block.begin() + resolve_axis(site.node.option(opt::axis), site[0].rank()), 1);
    const Term by_axes = gather_each_axis(with_rank(site[data], rank_of(block)), block, sources);
    results.push_back(site.shaped(by_axes ? by_axes : gather_runs(site[data], sources), output));
  }
  return results;
}

/// Indices into several axes, as one into their product.
Terms as_flat_gather(const Site& site) {
  if (!is_one_of(site.op(), {GATHER, GATHER_ND})) return {};
  const Term& x = site[0];
  const Term indices = cast(site[1], DataType::kInt32);
  if (site.op() == GATHER_ND) {
    const Terms columns = unstack(indices, -1);
    Term places = columns[0];
    for (int axis = 1; axis < std::ssize(columns); ++axis) places = places * size_of(x, axis) + columns[axis];
    return {gather(merge_axes(x, 0, indices.size(-1)), places, 0)};
  }
  const int batch_axes = site.node.option(opt::batch_axes);
  const int axis = resolve_axis(site.node.option(opt::axis), x.rank());
  if (batch_axes <= 0) return {};
  const Term lists = reshape(indices, concat({span_of(x, 0, batch_axes), site.out.ints({1, -1})}, 0));
  const Term lines =
      reshape(range(as_scalar(span_of(x, 0, axis))), concat({span_of(x, 0, batch_axes), site.out.ints({-1, 1})}, 0));
  return {site.shaped(gather(merge_axes(x, 0, axis + 1), as_vector(lines * size_of(x, axis) + lists), 0))};
}

}  // namespace hone
