// Pools, reductions over axes, and the operators that normalise lines.

#include <algorithm>

#include "backends/opencl/operators.h"
#include "base/arithmetic.h"
#include "ops/families/run_only.h"
#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"

namespace hone::opencl {
namespace {

void pool(const NodeView& node, Recorder& recorder) {
  const Window window = Window::of(node);
  const Format format = inherited_format(node, recorder);
  const Shape& shape = node.output().shape;
  const int lanes = recorder.style().lanes;
  const int kind = node.op() == Op::MAX_POOL_2D ? 0 : node.op() == Op::AVERAGE_POOL_2D ? 1 : 2;
  const Bounds<float> bounds = bounds_of(node);
  recorder.launch(
      {.kernel = "pool",
       .format = format,
       .lanes = lanes,
       .items = {divide_up(shape[3], lanes), element_count(shape, 0, 3), 1},
       .arguments = {recorder.read(node, 0, format), recorder.write(node.output_id(), format), argument_of(window.y),
                     argument_of(window.x), shape[3], kind, bounds.low, bounds.high}});
}

/// One launch of kernels/reduce.cl.
struct Pass {
  std::int64_t outer;
  int count;
  int inner;
  int piece;
};

/// A pass for each run of reduced axes. A long run goes in pieces first, so that there are items enough for the device
/// and float32 sums stay short.
std::vector<Pass> plan_passes(const NodeView& node, int lanes) {
  const Shape& shape = node.input(0).shape;
  const std::vector<bool> reduced = reduced_axes(node.constant_ints(1), rank_of(shape));
  std::vector<Pass> passes;
  int inner = 1;
  for (int axis = rank_of(shape); axis > 0;) {
    int count = 1;
    for (; axis > 0 && (reduced[axis - 1] || shape[axis - 1] == 1); --axis) count *= shape[axis - 1];
    const int piece = inner == 1 ? 64 * lanes : 64;
    while (count > 1) {
      passes.push_back({element_count(shape, 0, axis), count, inner, count > 4 * piece ? piece : count});
      count = divide_up(count, passes.back().piece);
    }
    if (axis > 0) inner *= shape[--axis];
  }
  if (passes.empty()) passes.push_back({1, 1, inner, 1});
  return passes;
}

void reduce(const NodeView& node, Recorder& recorder) {
  const int lanes = recorder.style().lanes;
  const Op op = node.op();
  const int kind = op == Op::REDUCE_PROD                          ? 1
                   : op == Op::REDUCE_MAX || op == Op::REDUCE_ANY ? 2
                   : op == Op::REDUCE_MIN || op == Op::REDUCE_ALL ? 3
                                                                  : 0;
  const std::int64_t terms = op == Op::MEAN ? node.input(0).elements() / node.output().elements() : 1;
  const std::vector<Pass> passes = plan_passes(node, lanes);
  Format format = inherited_format(node, recorder);
  Buffer source = recorder.read(node, 0, format);
  for (const Pass& pass : passes) {
    const bool is_last = &pass == &passes.back();
    const std::int64_t rows = pass.outer * divide_up(pass.count, pass.piece);
    const Buffer target = is_last ? recorder.write(node.output_id(), Format::kFloat)
                                  : recorder.temporary(rows * pass.inner, Format::kFloat);
    recorder.launch({.kernel = "reduce",
                     .format = format,
                     .lanes = lanes,
                     .items = {divide_up(pass.inner, lanes), rows, 1},
                     .arguments = {source, target, pass.count, pass.inner, pass.piece, kind,
                                   static_cast<float>(is_last ? terms : 1)}});
    source = target;
    format = Format::kFloat;
  }
}

void normalize_lines(const NodeView& node, Recorder& recorder) {
  constexpr Format kFormat = Format::kFloat;
  const auto* norm = node.node().annotations.find<LayerNorm>();
  const Buffer input = recorder.read(node, 0, kFormat);
  const int width = norm != nullptr ? norm->width : node.output().shape.back();
  std::vector<Argument> arguments = {input, recorder.write(node.output_id(), kFormat), width};
  if (norm != nullptr) {
    arguments.insert(arguments.end(), {norm->centres ? 2 : 3, norm->epsilon, recorder.constant(norm->scales, kFormat),
                                       recorder.constant(norm->shifts, kFormat)});
  } else if (node.op() == Op::SOFTMAX) {
    arguments.insert(arguments.end(), {0, node.option(opt::beta), input, input});
  } else {
    arguments.insert(arguments.end(), {node.op() == Op::LOG_SOFTMAX ? 1 : 4, 1.0F, input, input});
  }
  recorder.launch({.kernel = "normalize_lines",
                   .lanes = recorder.style().lanes,
                   .items = {1, node.output().elements() / width, 1},
                   .arguments = arguments});
}

}  // namespace

Lowering reduction_lowering(const NodeView& node) {
  if (node.node().annotations.find<LayerNorm>() != nullptr) return normalize_lines;
  switch (node.op()) {
    case Op::MAX_POOL_2D:
    case Op::AVERAGE_POOL_2D:
    case Op::L2_POOL_2D:
      return pool;
    case Op::MEAN:
    case Op::SUM:
    case Op::REDUCE_PROD:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
    case Op::REDUCE_ANY:
    case Op::REDUCE_ALL:
      return reduce;
    case Op::SOFTMAX:
    case Op::LOG_SOFTMAX:
    case Op::L2_NORMALIZATION:
      return normalize_lines;
    default:
      return nullptr;
  }
}

}  // namespace hone::opencl
