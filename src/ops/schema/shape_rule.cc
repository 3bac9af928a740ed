#include "ops/schema/shape_rule.h"

namespace hone {

const Shape& ShapeContext::shape(int input, int rank) const {
  const Shape& found = shape(input);
  if (rank_of(found) != rank) fail("input {} must have rank {}, but its shape is {}", input, rank, to_string(found));
  return found;
}

const Bytes& ShapeContext::value(int input) const {
  const Bytes& found = (*values_)[input_id(input)];
  asked_inputs_ |= 1U << input;
  if (!found.present()) lacked_a_value_ = true;
  return found;
}

std::optional<std::vector<std::int64_t>> ShapeContext::ints(int input) const {
  if (!value(input).present()) return std::nullopt;
  return read_ints(this->input(input).type, value(input));
}

Shapes same_shape(const ShapeContext& context) { return {context.shape(0)}; }

Shapes row_shape(const ShapeContext& context) {
  require(!context.shape(0).empty(), "its input is a scalar");
  return same_shape(context);
}

Shapes broadcast_shape(const ShapeContext& context) {
  Shape result;
  for (int input = 0; input < context.input_count(); ++input) {
    const Shape& shape = context.shape(input);
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (std::size_t back = 1; back <= shape.size(); ++back) {
      std::int32_t& size = result[result.size() - back];
      const std::int32_t other = shape[shape.size() - back];
      if (size == 1 || (size == kUnknownSize && other != 1)) size = other;
      if (other != size && other != 1 && other != kUnknownSize) {
        fail("shapes {} and {} do not broadcast", to_string(context.shape(0)), to_string(shape));
      }
    }
  }
  return {result};
}

std::int32_t unify_sizes(std::int32_t a, std::int32_t b, std::string_view what) {
  if (a == kUnknownSize) return b;
  require(b == kUnknownSize || a == b, "{} differ: {} and {}", what, a, b);
  return a;
}

}  // namespace hone
