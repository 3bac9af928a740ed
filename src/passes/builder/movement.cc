#include "passes/builder/movement.h"

#include <algorithm>
#include <numeric>

#include "ops/schema/option_keys.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/arithmetic.h"
#include "passes/engine/sizes.h"

namespace hone::build {
namespace {

constexpr Size kRest{-1};

Sizes entries_of(const Term& sizes) {
  require(sizes.rank() == 1, "a list of sizes has rank {}", sizes.rank());
  require(sizes.size(0) != kUnknownSize, "the rank of a result depends on the run, which is not supported");
  require(sizes.size(0) <= kMaxRank, "a tensor would have rank {}; the limit is {}", sizes.size(0), kMaxRank);
  return sizes.entries().value_or(Sizes(sizes.size(0), kOpenSize));
}

// NOLINTBEGIN(misc-no-recursion): size_vector() slices with constant bounds, which need no reshape().
/// As INT32, read from the earliest tensors, so that equal vectors are one and inner tensors have no reader for it.
Term plain_sizes(const Term& sizes, const Sizes& entries) {
  const Term rebuilt = sizes.emitter().size_vector(entries);
  return rebuilt ? rebuilt : cast(sizes, DataType::kInt32);
}

/// Works out a -1, if the open sizes before and after are the same.
void fill_in_rest(const Sizes& before, Sizes& after) {
  const auto rest = std::ranges::find(after, kRest);
  if (rest == after.end()) return;
  Sizes left = before;
  std::int64_t divisor = 1;
  for (const Size& size : after) {
    const auto twin = std::ranges::find(left, size);
    if (size.is_known()) {
      if (size != kRest) divisor = to_size(divisor * to_size(size.value));
    } else if (twin == left.end()) {
      return;
    } else {
      left.erase(twin);
    }
  }
  const auto open = std::ranges::partition(left, &Size::is_known);
  const std::int64_t count = element_count(shape_of(Sizes(left.begin(), open.begin())));
  if (open.empty() && divisor != 0 && count % divisor == 0) *rest = {count / divisor};
  if (open.size() == 1 && count == divisor) *rest = open.front();
}

/// The count may be a declared size, which costs a file nothing.
std::vector<Result> parts(int count, const Result& each) {
  constexpr int kMostParts = 100'000;
  require(count > 0 && count <= kMostParts, "makes {} parts; the limit is {}", count, kMostParts);
  return std::vector(count, each);
}

Term int32_bound(const Term& bound) {
  if (bound.is_constant()) return bound.emitter().ints(bound.ints());
  const bool may_be_large =
      bound.type() == DataType::kInt64 && std::ranges::count(bound.entries().value_or(Sizes{kOpenSize}), kOpenSize) > 0;
  return reshape(cast(may_be_large ? clamp(bound, -kToEnd, kToEnd) : bound, DataType::kInt32), Shape{1});
}

}  // namespace

Ints count_from(std::int64_t first, std::int64_t last) {
  Ints values(std::max<std::int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Term measure(const Term& x) {
  return x.emitter().apply(Op::SHAPE, {x}, Options().set(opt::shape_type, DataType::kInt32), DataType::kInt32);
}

Term shape_vector(const Term& x, int first, int last) {
  const Sizes all = x.sizes();
  last = std::min(last, x.rank());
  const Term found = x.emitter().size_vector(Sizes(all.begin() + std::min(first, last), all.begin() + last));
  return found ? found : slice(measure(x), 0, first, last);
}

Term size_of(const Term& x, std::int64_t axis) {
  const int first = resolve_axis(axis, x.rank());
  return reshape(shape_vector(x, first, first + 1), Shape());
}

Term relabel(const Term& x, const Quantization& quantization) {
  if (x.tensor().quantization == quantization) return x;
  if (x.is_constant()) {
    Tensor copy = x.tensor();
    copy.quantization = quantization;
    return x.emitter().constant(std::move(copy));
  }
  const Node node{.op = Op::CAST, .options = Options().set(opt::cast_from, x.type()).set(opt::cast_to, x.type())};
  return x.emitter().emit(node, {x}, {{x.type(), {}, quantization}})[0];
}

Terms alike(Terms terms) {
  std::optional<Quantization> shared;
  for (const Term& term : terms) {
    require(term.type() == terms[0].type(), "its operands have the types {} and {}", type_name(terms[0].type()),
            type_name(term.type()));
    if (term.is_constant()) continue;
    shared = !shared || shared == term.tensor().quantization ? term.tensor().quantization : Quantization();
  }
  for (Term& term : terms) term = relabel(term, shared.value_or(Quantization()));
  return terms;
}

Term reshape(const Term& x, const Term& sizes) {
  Sizes target = entries_of(sizes);
  fill_in_rest(x.sizes(), target);
  if (target == x.sizes()) return x;
  Sizes stated = target;
  std::ranges::replace(stated, kRest, kOpenSize);
  const auto is_open = [](const Size& size) { return !size.is_known(); };
  if (std::ranges::count_if(stated, is_open) == 1 && std::ranges::count(stated, Size{0}) == 0)
    std::ranges::replace_if(target, is_open, kRest);
  return x.emitter().emit({.op = Op::RESHAPE}, {x, plain_sizes(sizes, target)}, {{x.type(), stated}})[0];
}

Term reshape(const Term& x, const Shape& shape) { return reshape(x, x.emitter().ints({shape.begin(), shape.end()})); }

Term merge_axes(const Term& x, int first, int last) {
  if (first == last) return expand_dims(x, first);
  if (first + 1 == last) return x;
  const Term merged = x.emitter().ints({element_count(x.shape(), first, last)});
  return reshape(x, concat({shape_vector(x, 0, first), merged, shape_vector(x, last)}, 0));
}

Term split_axis(const Term& x, int axis, const Ints& sizes) {
  return reshape(x, concat({shape_vector(x, 0, axis), x.emitter().ints(sizes), shape_vector(x, axis + 1)}, 0));
}

Term expand_dims(const Term& x, std::int64_t axis) {
  Emitter& emitter = x.emitter();
  return emitter.apply(Op::EXPAND_DIMS, {x, emitter.scalar(resolve_axis(axis, x.rank() + 1), DataType::kInt32)});
}

Term squeeze(const Term& x, const Ints& axes) {
  Shape resolved;
  for (const std::int64_t axis : axes) resolved.push_back(resolve_axis(axis, x.rank()));
  return axes.empty() ? x : x.emitter().apply(Op::SQUEEZE, {x}, Options().set(opt::squeezed_axes, resolved));
}

Term transpose(const Term& x, const Ints& order) {
  return order == count_from(0, x.rank()) ? x : x.emitter().apply(Op::TRANSPOSE, {x, x.emitter().ints(order)});
}

Term move_axis(const Term& x, std::int64_t from, std::int64_t to) {
  Ints order = count_from(0, x.rank());
  order.erase(order.begin() + resolve_axis(from, x.rank()));
  order.insert(order.begin() + resolve_axis(to, x.rank()), resolve_axis(from, x.rank()));
  return transpose(x, order);
}

Term concat(const Terms& parts, std::int64_t axis) {
  require(!parts.empty(), "has no inputs");
  Terms filled;
  // Exporters write an empty part with any rank.
  std::ranges::copy_if(parts, std::back_inserter(filled),
                       [&](const Term& part) { return part.shape() != Shape{0} && part.size(axis) != 0; });
  if (filled.size() <= 1) return filled.empty() ? parts[0] : filled[0];
  const Options options = Options().set(opt::axis, resolve_axis(axis, filled[0].rank()));
  return parts[0].emitter().apply(Op::CONCATENATION, alike(filled), options);
}

Term stack(const Terms& parts, std::int64_t axis) {
  require(!parts.empty(), "has no inputs");
  if (parts.size() == 1) return expand_dims(parts[0], axis);
  Options options;
  options.set(opt::axis, resolve_axis(axis, parts[0].rank() + 1)).set(opt::value_count, to_size(std::ssize(parts)));
  return parts[0].emitter().apply(Op::PACK, alike(parts), options);
}

Terms split(const Term& x, std::int64_t axis, int count) {
  if (count == 1) return {x};
  Emitter& emitter = x.emitter();
  return emitter.emit({.op = Op::SPLIT, .options = Options().set(opt::split_count, count)},
                      {emitter.scalar(resolve_axis(axis, x.rank()), DataType::kInt32), x}, parts(count, {x.type()}));
}

Terms split(const Term& x, std::int64_t axis, const Term& sizes) {
  require(sizes.rank() == 1 && sizes.size(0) > 0, "its sizes must be a vector of known length");
  Emitter& emitter = x.emitter();
  const int resolved = resolve_axis(axis, x.rank());
  Result part{x.type(), x.sizes()};
  (*part.sizes)[resolved] = kOpenSize;
  return emitter.emit({.op = Op::SPLIT_V, .options = Options().set(opt::split_count, sizes.size(0))},
                      {x, cast(sizes, DataType::kInt32), emitter.scalar(resolved, DataType::kInt32)},
                      parts(sizes.size(0), part));
}

Terms unstack(const Term& x, std::int64_t axis) {
  const std::int32_t count = x.size(axis);
  require(count > 0, "the size of axis {} must be known, and not 0", axis);
  // LiteRT's UNPACK refuses an empty tensor.
  if (count == 1 || !is_known(x.shape())) {
    Terms slices = count == 1 ? Terms{x} : split(x, axis, count);
    for (Term& part : slices) part = squeeze(part, {axis});
    return slices;
  }
  const Options options = Options().set(opt::axis, resolve_axis(axis, x.rank())).set(opt::unpacked_count, count);
  return x.emitter().emit({.op = Op::UNPACK, .options = options}, {x}, parts(count, {x.type()}));
}

Term slice(const Term& x, const std::vector<AxisRange>& ranges) {
  Emitter& emitter = x.emitter();
  Terms begins(x.rank(), emitter.ints({0}));
  Terms ends = begins;
  Ints steps(x.rank(), 1);
  const std::int32_t all = (1 << x.rank()) - 1;
  std::int32_t whole = all;
  Result result{x.type(), x.sizes()};
  for (const AxisRange& range : ranges) {
    const int axis = resolve_axis(range.axis, x.rank());
    const Term begin = int32_bound(range.begin);
    const Term end = int32_bound(range.end);
    require(begin.size(0) == 1 && end.size(0) == 1, "a bound must be one value");
    const std::int64_t size = x.size(axis) == kUnknownSize ? largest_open_size(x.shape()) : x.size(axis);
    if (range.step == 1 && begin.entries() == Sizes{{0}} && end.is_constant() && end.ints()[0] >= size) continue;
    begins[axis] = begin;
    ends[axis] = end;
    steps[axis] = range.step;
    whole &= ~(1 << axis);
    (*result.sizes)[axis] = kOpenSize;
  }
  if (whole == all) return x;
  const Node node{.op = Op::STRIDED_SLICE, .options = Options().set(opt::begin_mask, whole).set(opt::end_mask, whole)};
  return emitter.emit(node, {x, concat(begins, 0), concat(ends, 0), emitter.ints(steps)}, {result})[0];
}

Term slice(const Term& x, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
  return slice(x, {{axis, x.emitter().ints({begin}), x.emitter().ints({end}), step}});
}
// NOLINTEND(misc-no-recursion)

Term gather(const Term& x, const Term& indices, std::int64_t axis, int batch_axes) {
  const Options options = Options().set(opt::axis, resolve_axis(axis, x.rank())).set(opt::batch_axes, batch_axes);
  return x.emitter().apply(Op::GATHER, {x, indices}, options);
}

Term element_at(const Term& x, const Term& index) {
  if (!index.is_constant()) return gather(x, index, 0);
  return squeeze(slice(x, 0, index.ints()[0], index.ints()[0] + 1), {0});
}

// No operator asserts, but GATHER checks its indices.
Term only_if(const Term& condition, const Term& x) {
  return gather(expand_dims(x, 0), select(condition, 0, x.emitter().scalar(1, DataType::kInt32)), 0);
}

Term wrap_indices(const Term& indices, const Term& size) {
  const Term is_negative = less(indices, 0);
  if (is_negative.is_constant() && std::ranges::count(is_negative.ints(), 1) == 0) return indices;
  return select(is_negative, indices + cast(size, indices.type()), indices);
}

Term reverse(const Term& x, std::int64_t axis) {
  return x.emitter().apply(Op::REVERSE_V2, {x, x.emitter().ints({resolve_axis(axis, x.rank())})});
}

Term pad(const Term& x, const Term& cells, const Term& value) {
  Emitter& emitter = x.emitter();
  if (cells.is_constant() && cells.ints() == Ints(cells.tensor().elements())) return x;
  const Term filler = value ? reshape(value, Shape()) : emitter.scalar(0, x.type());
  const Terms data = alike({x, filler});
  const bool is_zero =
      filler.is_constant() &&
      std::ranges::count(filler.tensor().data.view(), std::byte{0}) == std::ssize(filler.tensor().data.view()) &&
      !data[0].tensor().is_quantized();
  if (is_zero) return emitter.apply(Op::PAD, {data[0], cast(cells, DataType::kInt32)});
  return emitter.apply(Op::PADV2, {data[0], cast(cells, DataType::kInt32), data[1]});
}

Term pad(const Term& x, std::int64_t axis, std::int64_t before, std::int64_t after, const Term& value) {
  Ints cells(2 * x.tensor().shape.size());
  const auto at = static_cast<std::size_t>(resolve_axis(axis, x.rank()));
  cells[2 * at] = before;
  cells[2 * at + 1] = after;
  return pad(x, reshape(x.emitter().ints(cells), Shape{-1, 2}), value);
}

Term dilate(const Term& filter, int axis, std::int32_t dilation) {
  require(dilation > 0, "a dilation is 0");
  if (dilation == 1) return filter;
  const Term spread = merge_axes(pad(expand_dims(filter, axis + 1), axis + 1, 0, dilation - 1), axis, axis + 2);
  return slice(spread, axis, 0, 1 - dilation);
}

Term broadcast_to(const Term& x, const Term& sizes) {
  const Sizes target = entries_of(sizes);
  if (target == x.sizes()) return x;
  return x.emitter().emit({.op = Op::BROADCAST_TO}, {x, plain_sizes(sizes, target)}, {{x.type(), target}})[0];
}

Term fill(const Term& sizes, const Term& value) {
  const Sizes target = entries_of(sizes);
  const Terms inputs = {plain_sizes(sizes, target), reshape(value, Shape())};
  return value.emitter().emit({.op = Op::FILL}, inputs, {{value.type(), target}})[0];
}

Term range(const Term& count) {
  Emitter& emitter = count.emitter();
  const Terms inputs = {emitter.scalar(0, count.type()), count, emitter.scalar(1, count.type())};
  return emitter.emit({.op = Op::RANGE}, inputs, {{count.type(), count.entries()}})[0];
}

Term indices_along(const Term& x, std::int64_t axis) {
  Shape shape(x.rank(), 1);
  shape[resolve_axis(axis, x.rank())] = x.size(axis);
  return reshape(range(size_of(x, axis)), shape);
}

}  // namespace hone::build
