// What the recurrent operators share: the layout of their sequences, their checks and their activations.
#pragma once

#include <span>
#include <string_view>

#include "ops/schema/option_keys.h"
#include "ops/schema/shape_rule.h"

namespace hone {

namespace opt {
/// Not opt::activation, since it is no clamp of the result into which a pass could fuse another.
inline constexpr OptionKey<Activation> inner_activation{"activation_function", Activation::kNone, kActivationNames};
inline constexpr OptionKey<bool> time_major{"time_major"};
inline constexpr OptionKey<bool> merge_outputs{"merge_outputs"};
}  // namespace opt

/// The rows of a tensor [steps, batches, depth] or [batches, steps, depth]; or [batches, depth], for one step.
struct Sequence {
  Sequence(const Shape& shape, bool is_time_major)
      : time_major(is_time_major),
        steps(rank_of(shape) == 2 ? 1 : shape[is_time_major ? 0 : 1]),
        batches(shape[rank_of(shape) == 3 && is_time_major ? 1 : 0]) {}

  int row_of(int batch, int step) const { return time_major ? step * batches + batch : batch * steps + step; }

  /// Calls `visit(batch, row)` for each step of each batch in turn.
  template <class Visit>
  void for_each(bool backwards, const Visit& visit) const {
    for (int batch = 0; batch < batches; ++batch) {
      for (int done = 0; done < steps; ++done) {
        visit(batch, row_of(batch, backwards ? steps - 1 - done : done));
      }
    }
  }

  bool time_major;
  int steps;
  int batches;
};

/// Where one direction of a layer puts its results: at `offset` in each row of an output.
struct ResultColumns {
  int output = 0;
  int offset = 0;
  int row_size = 0;

  static ResultColumns forward(const NodeView& node) { return {0, 0, node.output().shape.back()}; }
  /// For a backward direction of `size` results, which end the rows of the last output.
  static ResultColumns backward(const NodeView& node, int size);

  template <class T>
  T* row(const Operands& io, int index) const {
    return io.out<T>(output) + index * row_size + offset;
  }
};

/// Fails unless the input is present and has these sizes, where they are known.
void check_operand(const ShapeContext& context, int input, const Shape& sizes);

/// Fails unless the input is a variable tensor of `size` values for each batch.
void check_state(const ShapeContext& context, int input, std::int32_t batches, std::int32_t size);

/// Fails unless the second sequence of a bidirectional layer has the steps and batches of input 0.
void check_second_sequence(const ShapeContext& context, int input);

/// The shapes of one output, or of two unless they are merged, with the rows of input 0.
Shapes sequence_shape(const ShapeContext& context, std::int32_t size);
Shapes bidirectional_shapes(const ShapeContext& context, std::int32_t forward_size, std::int32_t backward_size);

/// Each row of input 0 meets every element of every matrix among the inputs, but for the states.
std::int64_t recurrent_multiply_adds(const NodeView& node);

void activate(Activation activation, std::span<float> values);

}  // namespace hone
