// Operators that move elements: views, joins, pads, picks and resizes.

#include <algorithm>
#include <bit>

#include "backends/opencl/operators.h"
#include "base/arithmetic.h"
#include "ops/layout/resize.h"
#include "ops/layout/view.h"
#include "ops/reference/reduction.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"

namespace hone::opencl {
namespace {

void reshape(const NodeView& node, Recorder& recorder) { recorder.alias(node); }

void copy_view(const NodeView& node, Recorder& recorder, int input, const View& view, TensorId output) {
  const Format format = inherited_format(node, recorder);
  const Buffer source = recorder.read(node, input, format);
  copy_block(recorder, format, view.sizes, source, view.from, recorder.write(output, format),
             {dense_strides(view.sizes)});
}

void views(const NodeView& node, Recorder& recorder) {
  for (const TensorId output : node.node().outputs)
    copy_view(node, recorder, node.op() == Op::SPLIT ? 1 : 0, output_view(node, output)->view, output);
}

/// Either way the columns of blocks and the rows within a block change places.
void exchange_with_depth(const NodeView& node, Recorder& recorder) {
  const bool to_space = node.op() == Op::DEPTH_TO_SPACE;
  const Shape& deep = to_space ? node.input(0).shape : node.output().shape;
  const int block = node.option(opt::block_size);
  View view = View::dense({deep[0] * deep[1], to_space ? deep[2] : block, to_space ? block : deep[2], deep[3] / block});
  std::swap(view.sizes[1], view.sizes[2]);
  std::swap(view.from.strides[1], view.from.strides[2]);
  copy_view(node, recorder, 0, view, node.output_id());
}

void join(const NodeView& node, Recorder& recorder) {
  const Format format = inherited_format(node, recorder);
  const Shape& shape = node.output().shape;
  const int runs = to_size(element_count(shape, 0, resolve_axis(node.option(opt::axis), rank_of(shape))));
  const Buffer output = recorder.write(node.output_id(), format);
  Placement to{{node.output().elements() / runs, 1}};
  for (int input = 0; input < node.input_count(); ++input) {
    const Shape block = {runs, to_size(node.input(input).elements() / runs)};
    copy_block(recorder, format, block, recorder.read(node, input, format), {dense_strides(block)}, output, to);
    to.offset += block[1];
  }
}

constexpr int kFilled = -1;

/// The output has, at each index of an axis of `shape`, what input 0 has at `source(axis, index)`, or else the fill.
void gather(const NodeView& node, Recorder& recorder, const Shape& shape,
            const std::function<std::int64_t(int, int)>& source) {
  const int lanes = recorder.style().lanes;
  const Strides strides = dense_strides(node.input(0).shape);
  // Innermost first.
  std::vector<std::vector<int>> axes = {{0}};
  for (int axis = rank_of(shape) - 1; axis >= 0; --axis) {
    std::vector<int> offsets(shape[axis]);
    for (int index = 0; index < shape[axis]; ++index) {
      const std::int64_t from = source(axis, index);
      offsets[index] = from == kFilled ? kFilled : to_size(from * strides[axis]);
    }
    // A short last axis would leave most lanes idle, so it takes in the next.
    if (axes.size() > 1 || std::ssize(axes[0]) >= 4 * lanes) {
      axes.push_back(std::move(offsets));
      continue;
    }
    std::vector<int> merged;
    for (const int outer : offsets) {
      for (const int inner : axes[0]) merged.push_back(outer == kFilled || inner == kFilled ? kFilled : outer + inner);
    }
    axes[0] = std::move(merged);
  }

  const auto length = static_cast<int>(axes[0].size());
  std::vector<int> tables = axes[0];
  tables.resize(round_up(length, lanes), kFilled);
  for (int first = 0; first < length; first += lanes) {
    bool is_run = tables[first] != kFilled;
    for (int lane = 1; lane < std::min(lanes, length - first); ++lane)
      is_run = is_run && tables[first + lane] == tables[first] + lane;
    tables.push_back(is_run ? 1 : 0);
  }
  for (const std::vector<int>& offsets : std::span(axes).subspan(1)) {
    tables.push_back(static_cast<int>(offsets.size()));
    tables.insert(tables.end(), offsets.begin(), offsets.end());
  }
  const Format format = inherited_format(node, recorder);
  const Buffer fill = node.has_input(2) ? recorder.read(node, 2, format) : recorder.constant(std::array{0.0F}, format);
  recorder.launch({.kernel = "gather",
                   .format = format,
                   .lanes = lanes,
                   .items = {divide_up(length, lanes), node.output().elements() / length, 1},
                   .arguments = {recorder.read(node, 0, format), recorder.write(node.output_id(), format), fill,
                                 recorder.table(tables), length, static_cast<int>(axes.size()) - 1}});
}

void pad(const NodeView& node, Recorder& recorder) {
  const std::vector<std::int64_t> cells = node.constant_ints(1);
  const int skipped = node.option(opt::mirror) == Mirror::kReflect ? 1 : 0;
  gather(node, recorder, node.output().shape, [&](int axis, int index) -> std::int64_t {
    const std::int64_t size = node.input(0).shape[axis];
    const std::int64_t place = index - cells[2 * axis];
    if (place >= 0 && place < size) return place;
    if (node.op() != Op::MIRROR_PAD) return kFilled;
    return place < 0 ? skipped - 1 - place : 2 * size - 1 - skipped - place;
  });
}

void tile(const NodeView& node, Recorder& recorder) {
  gather(node, recorder, node.output().shape, [&](int axis, int index) { return index % node.input(0).shape[axis]; });
}

void reverse(const NodeView& node, Recorder& recorder) {
  const Shape& shape = node.output().shape;
  const std::vector<bool> listed = reduced_axes(node.constant_ints(1), rank_of(shape));
  gather(node, recorder, shape, [&](int axis, int index) { return listed[axis] ? shape[axis] - 1 - index : index; });
}

void pick(const NodeView& node, Recorder& recorder) {
  const std::vector<std::int64_t> indices = node.constant_ints(1);
  Shape shape = node.input(0).shape;
  const int picked = resolve_axis(node.option(opt::axis), rank_of(shape));
  for (const std::int64_t index : indices)
    require(index >= 0 && index < shape[picked], "index {} is outside an axis of {}", index, shape[picked]);
  shape[picked] = static_cast<int>(indices.size());
  gather(node, recorder, shape, [&](int axis, int index) { return axis == picked ? indices[index] : index; });
}

void resize_nearest(const NodeView& node, Recorder& recorder) {
  const std::array sides = {ResizeAxis(node, 1), ResizeAxis(node, 2)};
  gather(node, recorder, node.output().shape,
         [&](int axis, int index) { return axis == 1 || axis == 2 ? sides[axis - 1].nearest(index) : index; });
}

void resize_bilinear(const NodeView& node, Recorder& recorder) {
  std::vector<int> blends;
  for (const int axis : {1, 2}) {
    for (const Blend<float>& blend : ResizeAxis(node, axis).blends())
      blends.insert(blends.end(), {blend.first, blend.second, std::bit_cast<int>(blend.second_weight)});
  }
  const Shape& from = node.input(0).shape;
  const Shape& to = node.output().shape;
  const Format format = inherited_format(node, recorder);
  const int lanes = recorder.style().lanes;
  recorder.launch(
      {.kernel = "blend",
       .format = format,
       .lanes = lanes,
       .items = {divide_up(to[3], lanes), element_count(to, 0, 3), 1},
       .arguments = {recorder.read(node, 0, format), recorder.write(node.output_id(), format), recorder.table(blends),
                     argument_of({from[1], to[1]}), argument_of({from[2], to[2]}), to[3]}});
}

}  // namespace

Lowering movement_lowering(const NodeView& node) {
  if (has_trait(node, kReshape)) return reshape;
  if (node.node().annotations.find<View>() != nullptr) return views;
  switch (node.op()) {
    case Op::TRANSPOSE:
    case Op::SLICE:
    case Op::STRIDED_SLICE:
    case Op::BROADCAST_TO:
    case Op::SPLIT:
    case Op::SPLIT_V:
    case Op::UNPACK:
      return views;
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH:
      return exchange_with_depth;
    case Op::CONCATENATION:
    case Op::PACK:
      return join;
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD:
      return pad;
    case Op::TILE:
      return tile;
    case Op::REVERSE_V2:
      return reverse;
    case Op::GATHER:
      return node.option(opt::batch_axes) == 0 ? pick : nullptr;
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return resize_nearest;
    case Op::RESIZE_BILINEAR:
      return resize_bilinear;
    default:
      return nullptr;
  }
}

}  // namespace hone::opencl
