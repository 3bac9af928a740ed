#include "passes/targets/spellings.h"

#include <array>

#include "graph/open_shape.h"

namespace hone {

std::vector<build::Result> Site::forms() const {
  std::vector<build::Result> results;
  for (int index = 0; index < node.output_count(); ++index) {
    const Tensor& output = node.output(index);
    results.push_back({output.type, build::sizes_of(out, open_shape(output)), output.quantization});
  }
  return results;
}

Terms Site::again(const Terms& others, std::optional<Options> options, std::vector<build::Result> results) const {
  const Node& own = node.node();
  return out.emit({.op = own.op,
                   .options = std::move(options).value_or(own.options),
                   .custom_name = own.custom_name,
                   .custom_options = own.custom_options},
                  others, results.empty() ? forms() : results);
}

Term Site::shaped(const Term& x, int output) const { return build::reshape(x, open_shape(node.output(output))); }

std::span<const Spelling> all_spellings() {
  static constexpr std::array<Spelling, 32> kAll = {{
      {with_int32_constants, Cost::kNone},
      {with_one_scale, Cost::kNone},
      {as_squeeze},
      {as_constants},
      {with_int32_arguments},
      {with_int32_results},
      {with_bias},
      {with_plain_weights},
      {on_a_matrix},
      {without_left_adjoint},
      {as_reshape},
      {with_fewer_axes},
      {axis_by_axis},
      {by_groups},
      {with_spread_taps},
      {as_convolution},
      {as_row_gather},
      {as_integer_clamp},
      {with_same_scales},
      {as_other_bytes},
      {through_other_bytes},
      {through_a_third_type},
      {as_formula},
      {without_activation},
      {as_same_bits},
      {as_int32},
      {as_int64},
      {as_gathers},
      {as_flat_gather},
      {as_whole_floats},
      {in_floats},
      {with_float_weights, Cost::kFloatWeights},
  }};
  return kAll;
}

}  // namespace hone
