#pragma once

#include <optional>
#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

/// The input of a shape rule. Rules run on concrete shapes and on signatures, so any size may be kUnknownSize.
class ShapeContext : public NodeView {
 public:
  /// `shapes` and `values` are indexed by tensor; a value is present where it is known before the run.
  ShapeContext(const NodeView& node, const std::vector<Shape>& shapes, const std::vector<Bytes>& values)
      : NodeView(node), shapes_(&shapes), values_(&values) {}

  const Shape& shape(int input) const { return (*shapes_)[input_id(input)]; }
  /// Fails unless the input has that rank.
  const Shape& shape(int input, int rank) const;

  /// The bytes of an input; not present where they are not known yet. A rule that asks in vain is asked again during a
  /// run, when the input is a constant for it and for the kernel.
  const Bytes& value(int input) const;
  /// The same for an INT32 or INT64 input.
  std::optional<std::vector<std::int64_t>> ints(int input) const;
  bool lacked_a_value() const { return lacked_a_value_; }
  /// A bit for each input whose value was asked for. A rule asks for all that it needs before it gives up on one.
  unsigned asked_inputs() const { return asked_inputs_; }

 private:
  const std::vector<Shape>* shapes_;
  const std::vector<Bytes>* values_;
  mutable bool lacked_a_value_ = false;
  mutable unsigned asked_inputs_ = 0;
};

/// A shape for each output, or none at all if even a rank depends on values that are not known.
using Shapes = std::vector<Shape>;

/// Gives the output shapes, and fails if the inputs or options do not fit: kernels check no sizes themselves.
using ShapeRule = Shapes (*)(const ShapeContext&);

Shapes same_shape(const ShapeContext& context);

/// The same for an operator along the last axis, which a scalar lacks.
Shapes row_shape(const ShapeContext& context);
/// NumPy's broadcasting over all inputs.
Shapes broadcast_shape(const ShapeContext& context);

/// The size that two sizes agree on, the known one if only one is. Fails, naming `what`, if they differ.
std::int32_t unify_sizes(std::int32_t a, std::int32_t b, std::string_view what);

}  // namespace hone
