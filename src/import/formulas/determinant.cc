#include "import/formulas/determinant.h"

#include "ops/schema/shape_rule.h"
#include "passes/builder/scan.h"

namespace hone::build {

// Gauss's elimination, with the largest of each column as its pivot.
Term determinant(const Term& x) {
  require(x.rank() >= 2, "its input must have at least rank 2");
  unify_sizes(x.size(-1), x.size(-2), "the sides of its matrices");
  Emitter& emitter = x.emitter();
  const Term matrices = merge_axes(x, 0, x.rank() - 2);
  const Term side = size_of(matrices, 1);
  const Terms start = {matrices, fill(shape_vector(matrices, 0, 1), emitter.scalar(1, x.type()))};
  const Terms end = scan(side, start, [&](const Term& turn, const Terms& now) {
    const Term rows = range(side);
    const Term sizes = select(less(rows, turn), -1, abs(gather(now[0], turn, 2)));
    const Term chosen = arg_extreme(Op::ARG_MAX, sizes, 1, DataType::kInt32);
    const Term other = expand_dims(chosen, 1);
    const Term swapped = gather(now[0], select(equal(rows, turn), other, select(equal(rows, other), turn, rows)), 1, 1);
    const Term line = gather(swapped, turn, 1);
    const Term pivot = gather(line, turn, 1);
    const Term shares = gather(swapped, turn, 2) / expand_dims(select(equal(pivot, 0), 1, pivot), 1);
    const Term rest = swapped - expand_dims(shares, 2) * expand_dims(line, 1);
    return Terms{reshape(rest, shape_vector(matrices)),
                 reshape(now[1] * select(equal(chosen, turn), pivot, -pivot), shape_vector(matrices, 0, 1))};
  });
  return reshape(end[1], shape_vector(x, 0, x.rank() - 2));
}

}  // namespace hone::build
