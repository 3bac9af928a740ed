#include "import/formulas/sampling.h"

#include "passes/builder/scan.h"

namespace hone::build {
namespace {

Term nearest_inside(const Term& cells, const Term& size) { return minimum(maximum(cells, 0), as_real(size) - 1); }

Term index_of(const Term& cells, const Term& size) {
  // NaN passes a clamp of floats.
  return maximum(cast(nearest_inside(cells, size), DataType::kInt32), 0);
}

}  // namespace

Taps linear_taps(const Term& places) {
  const Term first = floor(places);
  const Term share = places - first;
  return {{first, 1 - share}, {first + 1, share}};
}

Taps cubic_taps(const Term& places, double a) {
  const Term first = floor(places);
  const Term share = places - first;
  return {{first - 1, far_cubic(share + 1, a)},
          {first, near_cubic(share, a)},
          {first + 1, near_cubic(1 - share, a)},
          {first + 2, far_cubic(2 - share, a)}};
}

Taps with_zeros_outside(Taps taps, const Term& size) {
  for (Tap& tap : taps) tap.weight = select(equal(nearest_inside(tap.cell, size), tap.cell), tap.weight, 0);
  return taps;
}

Term blend(const Term& images, const std::vector<Taps>& axes, const Term& numbers) {
  require(images.rank() == std::ssize(axes) + 2, "its input has rank {}, not {}", images.rank(), axes.size() + 2);
  Taps corners = {{numbers, {}}};
  for (int axis = 1; const Taps& taps : axes) {
    const Term size = size_of(images, axis++);
    const Taps earlier = std::exchange(corners, {});
    for (const Tap& tap : taps) {
      const Term index = index_of(tap.cell, size);
      for (const auto& [cell, weight] : earlier)
        corners.push_back({cell ? cell * size + index : index, weight ? weight * tap.weight : tap.weight});
    }
  }
  const int batch_axes = numbers ? 0 : 1;
  const Term pixels = merge_axes(images, batch_axes, images.rank() - 1);
  Term sum;
  for (const Tap& corner : corners) {
    const Term part = gather(pixels, corner.cell, batch_axes, batch_axes) * expand_dims(corner.weight, -1);
    sum = sum ? sum + part : part;
  }
  return sum;
}

Filter linear_filter() {
  return {1, [](const Term& distance) { return maximum(1 - distance, 0); }};
}

Filter cubic_filter(double a) {
  return {2, [a](const Term& distance) {
            return select(less(distance, 1), near_cubic(distance, a), far_cubic(minimum(distance, 2), a));
          }};
}

Term resample(const Term& x, int axis, const Term& places, const Filter& filter, const Term& width,
              bool drops_outside) {
  const Term size = size_of(x, axis);
  const Term reach = width * filter.radius;
  const Term count = cast(unary(Op::CEIL, reach * 2), DataType::kInt32);
  const Term cells = expand_dims(as_real(range(count)), 1) + (floor(places - reach) + 1);
  Term weights = filter.weigh(abs(cells - places) / width);
  if (drops_outside) weights = with_zeros_outside({{cells, weights}}, size)[0].weight;
  const Term totals = reduce(Op::SUM, weights, {0}, false);
  weights = weights / select(equal(totals, 0), 1, totals);
  const Term indices = index_of(cells, size);
  const Step add_tap = [&](const Term& tap, const Terms& sum) {
    const Term part = gather(x, element_at(indices, tap), axis) * along_axis(element_at(weights, tap), x, axis);
    return Terms{sum[0] ? sum[0] + part : part};
  };
  Emitter& emitter = x.emitter();
  Terms sum = add_tap(emitter.scalar(0, DataType::kInt32), {Term()});
  const Sizes sizes = sum[0].sizes();
  const Step add_next = [&](const Term& turn, const Terms& now) {
    return Terms{emitter.refine(add_tap(turn + 1, now)[0], sizes)};
  };
  if (count.is_constant() && count.ints()[0] == 1) return sum[0];
  return scan(count - 1, sum, add_next)[0];
}

Term along_axis(const Term& values, const Term& x, int axis) {
  Shape shape(x.rank() - axis, 1);
  shape[0] = kUnknownSize;
  return reshape(values, shape);
}

}  // namespace hone::build
