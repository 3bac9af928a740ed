// Operators that move elements without reading them.

#include <algorithm>
#include <numeric>

#include "codegen/layer.h"
#include "ops/layout/indices.h"
#include "ops/layout/movement.h"
#include "ops/layout/trace.h"
#include "ops/layout/view.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"

namespace hone::codegen {
namespace {

/// By rows if the block has those of both tensors, and the placements leave them in their order.
Layer block_layer(const Graph& graph, TensorId source, TensorId target, const Shape& block, const Placement& from,
                  const Placement& to, Constants& constants) {
  const auto keeps_rows = [&](TensorId id, const Placement& placement) {
    const Shape& shape = graph.tensors[id].shape;
    const Strides dense = dense_strides(shape);
    const auto keeps = [&](int axis) {
      return shape[axis] == block[axis] && (shape[axis] == 1 || placement.strides[axis] == dense[axis]);
    };
    return rank_of(block) >= 3 && rank_of(shape) >= 3 && keeps(0) && keeps(1);
  };
  const bool by_rows = keeps_rows(source, from) && keeps_rows(target, to);
  const auto size = static_cast<std::int64_t>(element_size(graph.tensors[target].type));
  // The bytes of an element make the innermost axis, which the walk merges with all that is dense.
  std::vector<WalkAxis> axes = {{size, {1, 1}}};
  for (int axis = rank_of(block) - 1; axis >= (by_rows ? 2 : 0); --axis) {
    WalkAxis& run = axes[0];
    const WalkAxis next{block[axis], {from.strides[axis] * size, to.strides[axis] * size}};
    if (axes.size() == 1 && (next.size == 1 || next.steps == std::array{run.size, run.size})) {
      run.size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  const auto access = by_rows ? Access::same_row : Access::whole;
  return {.form = {"copy"},
          .fields = {tensor_field(source),
                     tensor_field(target),
                     {from.offset * size, to.offset * size},
                     1,
                     add_walk(constants, axes, true)},
          .rows = by_rows ? block[0] * block[1] : 1,
          .reads = {access(source)},
          .writes = {access(target)}};
}

/// Fills the output with one element, or with real zeros.
void add_fill(Lowering& lowering, const void* element) {
  const Tensor& output = lowering.node.output();
  const int rows = rows_of(output);
  const auto size = static_cast<std::int64_t>(element_size(output.type));
  Tensor one = output;
  one.shape = {};
  std::vector<std::byte> bytes(size);
  const Fill fill(one);
  fill(element, bytes.data());
  const CValue walk = add_walk(lowering.constants, {{size, {1, 1}}, {output.elements() / rows, {0, size}}}, true);
  const CValue source = lowering.constants.add(
      "Tensor", std::vector<CValue>(1, {lowering.constants.add(output.type, Bytes(std::move(bytes))), 0, 0, 0}));
  lowering.layers.push_back({.form = {"copy"},
                             .fields = {source, tensor_field(lowering.node.output_id()), {0, 0}, 0, walk},
                             .rows = rows,
                             .writes = {Access::same_row(lowering.node.output_id())}});
}

void lower_views(Lowering& lowering) {
  const NodeView& node = lowering.node;
  for (const TensorId output : node.node().outputs) {
    if (lowering.uses.consumers(output).empty() && !lowering.uses.is_graph_output(output)) continue;
    const std::optional<ViewOf> moved = output_view(node, output);
    require(moved.has_value(), "its kernel takes no such operands");
    const View& view = moved->view;
    lowering.layers.push_back(block_layer(node.graph(), moved->source, output, view.sizes, view.from,
                                          {dense_strides(view.sizes)}, lowering.constants));
  }
}

void lower_join(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Tensor& output = node.output();
  const int axis = resolve_axis(node.option(opt::axis), rank_of(output.shape));
  Placement to{dense_strides(output.shape)};
  for (int index = 0; index < node.input_count(); ++index) {
    const Tensor& input = node.input(index);
    require(output.type == DataType::kFloat32 || !input.is_quantized() || !output.is_quantized() ||
                (input.scale() == output.scale() && input.zero_point() == output.zero_point()),
            "its kernel takes only inputs with the output's scale and zero point");
    Shape block = input.shape;
    if (node.op() == Op::PACK) block.insert(block.begin() + axis, 1);
    lowering.layers.push_back(block_layer(node.graph(), node.input_id(index), node.output_id(), block,
                                          {dense_strides(block)}, to, lowering.constants));
    to.offset += block[axis] * to.strides[axis];
  }
}

void lower_pad(Lowering& lowering) {
  const NodeView& node = lowering.node;
  require(!node.has_input(2) || node.input(2).is_constant(), "its fill must be constant");
  add_fill(lowering, node.has_input(2) ? node.input(2).data.data() : nullptr);
  const Shape& block = node.input(0).shape;
  const std::vector<std::int64_t> cells = node.constant_ints(1);
  Placement inside{dense_strides(node.output().shape)};
  for (std::size_t axis = 0; axis < block.size(); ++axis) inside.offset += cells[2 * axis] * inside.strides[axis];
  lowering.layers.push_back(block_layer(node.graph(), node.input_id(0), node.output_id(), block, {dense_strides(block)},
                                        inside, lowering.constants));
}

void lower_by_table(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const std::vector<std::int32_t> sources = trace_sources(node);
  const int rows = rows_of(node.output());
  const std::int64_t input_row = node.input(0).elements() / rows_of(node.input(0));
  const std::int64_t output_row = node.output().elements() / rows;
  const std::int64_t run = longest_run(sources, std::gcd(input_row, output_row));

  std::vector<std::int32_t> table;
  std::vector<Interval> needed(rows);
  for (std::int64_t at = 0; at < std::ssize(sources); at += run) {
    table.push_back(sources[at] < 0 ? -1 : static_cast<std::int32_t>(sources[at] / run));
    if (sources[at] < 0) continue;
    const auto row = static_cast<int>(sources[at] / input_row);
    Interval& span = needed[at / output_row];
    span = {span.size() == 0 ? row : std::min(span.begin, row), std::max(span.end, row + 1)};
  }
  if (std::ranges::min(table) < 0) add_fill(lowering, nullptr);
  lowering.layers.push_back({.form = {"gather"},
                             .fields = {tensor_field(node.input_id(0)), tensor_field(node.output_id()),
                                        lowering.constants.add(std::move(table)),
                                        run * element_size(node.output().type), input_row / run, output_row / run},
                             .rows = rows,
                             .reads = {{node.input_id(0), [needed](int row) { return needed[row]; }}},
                             .writes = {Access::same_row(node.output_id())}});
}

void lower_gather(Lowering& lowering) {
  const NodeView& node = lowering.node;
  if (node.input(1).is_constant()) return lower_by_table(lowering);
  const Shape& shape = node.input(0).shape;
  const int stated = node.option(opt::batch_axes);
  const std::int64_t batches = element_count(shape, 0, stated < 0 ? stated + rank_of(node.input(1).shape) : stated);
  const AroundAxis around(shape, resolve_axis(node.option(opt::axis), rank_of(shape)));
  lowering.layers.push_back(
      {.form = {"take", node.input(1).type},
       .fields = {tensor_field(node.input_id(0)), tensor_field(node.input_id(1)), tensor_field(node.output_id()),
                  around.outer, around.outer / batches, around.size, node.input(1).elements() / batches,
                  around.inner * static_cast<std::int64_t>(element_size(node.output().type))},
       .reads = {Access::whole(node.input_id(0)), Access::whole(node.input_id(1))},
       .writes = {Access::whole(node.output_id())}});
}

/// One layer writes the elements where the condition holds, and another the rest.
void lower_select(Lowering& lowering) {
  const NodeView& node = lowering.node;
  const Shape& shape = node.output().shape;
  for (const int side : {1, 2}) {
    const std::array strides = {broadcast_strides(node.input(0).shape, rank_of(shape)),
                                broadcast_strides(node.input(side).shape, rank_of(shape))};
    std::vector<WalkAxis> axes;
    for (int axis = rank_of(shape) - 1; axis >= 0; --axis)
      axes.push_back({shape[axis], {strides[0][axis], strides[1][axis]}});
    lowering.layers.push_back(
        {.form = {"select", node.output().type},
         .fields = {tensor_field(node.input_id(0)), tensor_field(node.input_id(side)), tensor_field(node.output_id()),
                    side == 1 ? 1 : 0, add_walk(lowering.constants, axes)},
         .reads = {Access::whole(node.input_id(0)), Access::whole(node.input_id(side))},
         .writes = {Access::whole(node.output_id())}});
  }
}

}  // namespace

Layer copy_layer(const Graph& graph, TensorId from, TensorId to, Constants& constants) {
  const Shape& shape = graph.tensors[to].shape;
  return block_layer(graph, from, to, shape, {dense_strides(shape)}, {dense_strides(shape)}, constants);
}

std::vector<Rule> movement_rules() {
  return {{{Op::TRANSPOSE, Op::SLICE, Op::STRIDED_SLICE, Op::BROADCAST_TO, Op::SPLIT, Op::SPLIT_V, Op::UNPACK},
           lower_views},
          {{Op::CONCATENATION, Op::PACK}, lower_join},
          {{Op::PAD, Op::PADV2}, lower_pad},
          {{Op::MIRROR_PAD, Op::RESIZE_NEAREST_NEIGHBOR, Op::TILE, Op::REVERSE_V2, Op::DEPTH_TO_SPACE,
            Op::SPACE_TO_DEPTH, Op::BATCH_TO_SPACE_ND, Op::SPACE_TO_BATCH_ND, Op::GATHER_ND},
           lower_by_table},
          {{Op::GATHER}, lower_gather},
          {{Op::SELECT_V2}, lower_select}};
}

}  // namespace hone::codegen
