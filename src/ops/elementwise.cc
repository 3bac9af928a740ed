#include "ops/elementwise.h"

#include "ops/option_keys.h"

namespace hone {

QuantizedSum::QuantizedSum(const NodeView& node)
    : subtracts(node.op() == Op::SUB),
      left_zero_point(node.input(0).zero_point()),
      right_zero_point(node.input(1).zero_point()),
      output(node.output(), node.option(opt::activation)) {
  const double common_scale = 2.0 * std::max(node.input(0).scale(), node.input(1).scale());
  left_multiplier = Multiplier::from(node.input(0).scale() / common_scale);
  right_multiplier = Multiplier::from(node.input(1).scale() / common_scale);
  output_multiplier = Multiplier::from(common_scale / (double{node.output().scale()} * (1 << kHeadroomBits)));
}

QuantizedProduct::QuantizedProduct(const NodeView& node)
    : left_zero_point(node.input(0).zero_point()),
      right_zero_point(node.input(1).zero_point()),
      output(node.output(), node.option(opt::activation)),
      multiplier(Multiplier::from(double{node.input(0).scale()} * node.input(1).scale() / node.output().scale())) {}

}  // namespace hone
