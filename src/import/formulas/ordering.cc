#include "import/formulas/ordering.h"

#include <limits>

#include "import/formulas/sampling.h"
#include "import/formulas/scatter.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/scan.h"

namespace hone::build {
namespace {

using enum DataType;

Term as_index(Emitter& emitter, int value) { return emitter.scalar(value, kInt32); }

/// Calls `step` with 1, 2, 4 and so on, while that is below `limit`.
Term by_doubling(const Term& limit, Term state, const std::function<Term(const Term&, const Term&)>& step) {
  Emitter& emitter = limit.emitter();
  if (limit.is_constant()) {
    for (std::int64_t span = 1; span < limit.ints()[0]; span *= 2) state = step(emitter.ints({span}), state);
    return state;
  }
  return emitter.loop(
      {emitter.ints({1}), state}, [&](const Terms& now) { return as_scalar(less(now[0], limit)); },
      [&](const Terms& now) {
        return Terms{now[0] * 2, emitter.refine(step(now[0], now[1]), state.sizes())};
      })[1];
}

Term ascending_order(const Term& vector) { return top_k(vector, size_of(vector, 0), false)[1]; }

/// Equal values get one rank, and no rank is left out. Each NaN is a value of its own.
Term dense_ranks(const Term& vector) {
  const Term order = ascending_order(vector);
  const Term sorted = gather(vector, order, 0);
  const Term places = range(size_of(vector, 0));
  const Term is_new = both(less(0, places), binary(Op::NOT_EQUAL, sorted, gather(sorted, maximum(places - 1, 0), 0)));
  return reshape(gather(running_sum(cast(is_new, kInt32), {}), ascending_order(order), 0), shape_vector(vector));
}

}  // namespace

Terms top_k(const Term& x, const Term& count, bool takes_largest) {
  Emitter& emitter = x.emitter();
  require(x.rank() > 0 && count.rank() == 0, "it needs a tensor, and one number");
  Term keys = is_float(x.type())                               ? as_real(x)
              : bit_width(x.type()) < 32 || x.type() == kInt32 ? cast(x, kInt32)
                                                               : cast(x, kInt64);
  if (x.type() == kUInt64) keys = keys + emitter.constant({}, Ints{std::numeric_limits<std::int64_t>::min()});
  if (x.type() == kFloat64) {
    // The bits of a double count its steps away from zero.
    const Term steps = bitcast(abs(x), kInt64);
    keys = select(less(x, 0), 0 - steps, steps);
  }
  if (!takes_largest) keys = is_float(keys.type()) ? -keys : -1 - keys;
  Sizes sizes = x.sizes();
  sizes.back() = count.entries().value_or(Sizes{kOpenSize})[0];
  const Terms found = emitter.emit({.op = Op::TOPK_V2}, {keys, count}, {{keys.type(), sizes}, {kInt32, sizes}});
  return {keys == x ? found[0] : gather(x, found[1], -1, x.rank() - 1), found[1]};
}

Term search_sorted(const Term& keys, const Term& values, bool counts_equal) {
  const Term count = size_of(keys, 1);
  const Term zeros = fill(shape_vector(values), as_index(keys.emitter(), 0));
  // The ends of the range that is left lie side by side.
  const Term ends =
      by_doubling(count + 1, stack({zeros, zeros + count}, 0), [&](const Term& /*span*/, const Term& now) {
        const Terms bounds = unstack(now, 0);
        const Term middle = bounds[0] + (bounds[1] - bounds[0]) / 2;
        const Term key = gather(keys, minimum(middle, count - 1), 1, 1);
        const Term is_past =
            both(less(middle, bounds[1]), binary(counts_equal ? Op::LESS_EQUAL : Op::LESS, key, values));
        return stack({select(is_past, middle + 1, bounds[0]), select(is_past, bounds[1], middle)}, 0);
      });
  return reshape(element_at(ends, as_index(keys.emitter(), 0)), shape_vector(values));
}

Distinct distinct_rows(const Term& matrix, bool is_sorted) {
  Emitter& emitter = matrix.emitter();
  const Term rows = size_of(matrix, 0);
  if (element_count(matrix.shape()) == 0) {
    const Term counts = fill(expand_dims(minimum(rows, 1), 0), rows);
    return {counts * 0, counts, range(rows) * 0};
  }
  const auto ranks_of = [&](const Term& column) { return dense_ranks(gather(matrix, column, 1)); };
  Term numbers = ranks_of(as_index(emitter, 0));
  if (matrix.size(1) != 1) {
    numbers = scan(size_of(matrix, 1) - 1, {numbers}, [&](const Term& turn, const Terms& now) {
      return Terms{dense_ranks(cast(now[0], kInt64) * cast(rows, kInt64) + cast(ranks_of(turn + 1), kInt64))};
    })[0];
  }
  const Term count = maximum(reduce(Op::REDUCE_MAX, numbers, {0}, false), -1) + 1;
  const Term places = range(rows);
  const Term firsts = by_segments(Op::UNSORTED_SEGMENT_MIN, places, numbers, count);
  const Term counts = by_segments(Op::UNSORTED_SEGMENT_SUM, places * 0 + 1, numbers, count);
  if (is_sorted) return {firsts, counts, numbers};
  const Term order = ascending_order(firsts);
  return {gather(firsts, order, 0), gather(counts, order, 0), gather(ascending_order(order), numbers, 0)};
}

Term running_sum(const Term& x, const Running& how) {
  if (x.type() == kFloat64) return running(x, how, 0, [](const Term& left, const Term& right) { return left + right; });
  const Term working = is_float(x.type()) ? as_real(x) : x.type() == kInt32 ? x : cast(x, kInt64);
  const Options options = Options().set(opt::exclusive, how.is_exclusive).set(opt::reverse, how.is_reversed);
  const Term axis = as_index(x.emitter(), resolve_axis(how.axis, x.rank()));
  return cast(x.emitter().apply(Op::CUMSUM, {working, axis}, options), x.type());
}

Term running(const Term& x, const Running& how, double neutral,
             const std::function<Term(const Term&, const Term&)>& join) {
  if (element_count(x.shape()) == 0) return x;
  const int axis = resolve_axis(how.axis, x.rank());
  const Term size = size_of(x, axis);
  const auto earlier = [&](const Term& span, const Term& values) {
    const Term places = range(size) - span;
    return select(along_axis(less(places, 0), x, axis), neutral, gather(values, maximum(places, 0), axis));
  };
  Term totals = how.is_reversed ? reverse(x, axis) : x;
  if (how.is_exclusive) totals = earlier(x.emitter().ints({1}), totals);
  totals = by_doubling(size, totals, [&](const Term& span, const Term& now) { return join(earlier(span, now), now); });
  return reshape(how.is_reversed ? reverse(totals, axis) : totals, shape_vector(x));
}

}  // namespace hone::build
