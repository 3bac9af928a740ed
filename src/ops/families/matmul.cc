// BATCH_MATMUL: products of the matrices in the last two axes. The other axes broadcast.

#include "ops/layout/strided_walk.h"
#include "ops/reference/dot.h"
#include "ops/reference/linear.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

/// One side of a product: a matrix of lines, each as long as the axis that is summed.
struct Factor {
  Factor(const Shape& shape, bool across)
      : is_across(across),
        line_axis(rank_of(shape) - (across ? 1 : 2)),
        lines(shape[line_axis]),
        depth(shape[rank_of(shape) - (across ? 2 : 1)]),
        batch(shape.begin(), shape.end() - 2) {}

  int size() const { return lines * depth; }

  /// Copies matrix `index` with its lines contiguous, and subtracts `zero`.
  template <class T, class Packed>
  void pack(const T* matrices, std::int64_t index, int zero, Packed* packed) const {
    const T* matrix = matrices + index * size();
    const int line_step = is_across ? 1 : depth;
    const int depth_step = is_across ? lines : 1;
    for (int line = 0; line < lines; ++line) {
      for (int at = 0; at < depth; ++at)
        *packed++ = static_cast<Packed>(matrix[line * line_step + at * depth_step] - zero);
    }
  }

  bool is_across;
  int line_axis;
  int lines;
  int depth;
  Shape batch;
};

Shapes matmul_shape(const ShapeContext& context) {
  require(rank_of(context.shape(0)) >= 2 && rank_of(context.shape(1)) >= 2, "its inputs must have rank 2 or more");
  Factor left(context.shape(0), context.option(opt::adjoint_left));
  Factor right(context.shape(1), !context.option(opt::adjoint_right));
  unify_sizes(left.depth, right.depth, "the inner sizes of the two matrices");
  Shape shape(std::max(left.batch.size(), right.batch.size()));
  left.batch.insert(left.batch.begin(), shape.size() - left.batch.size(), 1);
  right.batch.insert(right.batch.begin(), shape.size() - right.batch.size(), 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int32_t a = left.batch[axis];
    const std::int32_t b = right.batch[axis];
    shape[axis] = a == 1 || b == 1 ? a * b : unify_sizes(a, b, "the batch sizes of the two inputs");
  }
  shape.insert(shape.end(), {left.lines, right.lines});
  return {shape};
}

Factor left_factor(const NodeView& node) { return {node.input(0).shape, node.option(opt::adjoint_left)}; }
Factor right_factor(const NodeView& node) { return {node.input(1).shape, !node.option(opt::adjoint_right)}; }

/// `fill_row(line, matrix, output)` multiplies one packed line of the left matrix by all of the right one.
template <class Left, class Right, class Out, class PackedLeft, class PackedRight, class FillRow>
Kernel multiply(const NodeView& node, int left_zero, int right_zero, FillRow fill_row) {
  if (node.output().elements() == 0) return [](const Operands& /*io*/) {};
  const Factor left = left_factor(node);
  const Factor right = right_factor(node);
  const Shape batch(node.output().shape.begin(), node.output().shape.end() - 2);
  const StridedWalk<2> walk(
      batch, {broadcast_strides(left.batch, rank_of(batch)), broadcast_strides(right.batch, rank_of(batch))});
  return [=, rows = std::vector<PackedLeft>(left.size()),
          columns = std::vector<PackedRight>(right.size())](const Operands& io) mutable {
    Out* output = io.out<Out>();
    walk.for_each([&](const auto& at) {
      left.pack(io.in<Left>(0), at[0], left_zero, rows.data());
      right.pack(io.in<Right>(1), at[1], right_zero, columns.data());
      for (int row = 0; row < left.lines; ++row, output += right.lines) {
        fill_row(rows.data() + row * left.depth, columns.data(), output);
      }
    });
  };
}

template <class Weight>
Kernel float_matmul(const NodeView& node) {
  const Factor right = right_factor(node);
  require(!node.input(1).blocks, "blockwise weights are not supported");
  MatrixProduct product(node.input(1), right.line_axis, right.depth, node.option(opt::asymmetric_inputs));
  return multiply<float, Weight, float, float, Weight>(
      node, 0, 0, [product, size = right.lines](const float* line, const Weight* matrix, float* output) mutable {
        std::fill_n(output, size, 0.0F);
        product.add(matrix, line, output);
      });
}

template <class T, class Out, class Finish>
Kernel integer_matmul(const NodeView& node, int left_zero, int right_zero, Finish finish) {
  using Partial = std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t>;
  return multiply<T, T, Out, std::int16_t, std::int16_t>(
      node, left_zero, right_zero,
      [right = right_factor(node), finish](const std::int16_t* line, const std::int16_t* matrix, Out* output) {
        for (int column = 0; column < right.lines; ++column) {
          output[column] =
              static_cast<Out>(finish(integer_dot<Partial>(line, matrix + column * right.depth, right.depth)));
        }
      });
}

template <class T>
Kernel quantized_matmul(const NodeView& node) {
  const auto rule = LinearQuantization::of_matmul(node);
  require(sizeof(T) == 1 || (rule.input_zero_point == 0 && rule.weight_zero_point == 0),
          "its INT16 inputs must have zero point 0");
  return integer_matmul<T, T>(node, rule.input_zero_point, rule.weight_zero_point, [rule](std::int64_t sum) {
    return sizeof(T) == 1 ? rule.requantize(wrap(sum), 0) : rule.requantize_wide(sum, 0);
  });
}

/// The sums of the stored integers, whatever their scales and zero points.
Kernel raw_matmul(const NodeView& node) { return integer_matmul<std::int8_t, std::int32_t>(node, 0, 0, wrap); }

}  // namespace

[[gnu::cold]] std::vector<Operator> matmul_operators() {
  return {{.code = Op::BATCH_MATMUL,
           .options = {101, {{0, opt::adjoint_left}, {1, opt::adjoint_right}, {2, opt::asymmetric_inputs}}},
           .inputs = {2},
           .shape = matmul_shape,
           .variants = {{{f32}, {f32}, 1, float_matmul<float>},
                        {{f32, i8}, {f32}, 1, float_matmul<std::int8_t>},
                        {{i8}, {i8}, 2, quantized_matmul<std::int8_t>},
                        {{i8}, {i32}, 2, raw_matmul},
                        {{i16}, {i16}, 3, quantized_matmul<std::int16_t>}},
           .quantization = {QuantizationRule::Kind::kFree},
           .min_version =
               [](const NodeView& node) {
                 return node.input(0).type != node.input(1).type && node.option(opt::asymmetric_inputs) ? 4 : 1;
               },
           .multiply_adds = [](const NodeView& node) { return node.output().elements() * left_factor(node).depth; }}};
}

}  // namespace hone
