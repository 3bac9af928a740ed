// Rules that turn the padding, cropping and dilating around a window into its options.

#include <limits>

#include "ops/layout/view.h"
#include "ops/layout/window.h"
#include "ops/reference/activation.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

bool is_convolution(const NodeView& node) {
  return is_one_of(node.op(), {Op::CONV_2D, Op::DEPTHWISE_CONV_2D}) && node.input(1).has_fixed_shape();
}

bool is_plain_pad(const std::optional<NodeView>& pad) {
  return pad && pad->input(1).is_constant() && keeps_encoding(*pad);
}

/// Whether SAME puts its padding where these cells are. With a stride, that depends on the size.
bool equals_same(std::int32_t size, const WindowAxis& axis, std::int64_t before, std::int64_t after) {
  if (size == kUnknownSize)
    return axis.stride == 1 && before == (axis.extent() - 1) / 2 && before + after == axis.extent() - 1;
  const WindowAxis same = WindowAxis::slide(size, axis.taps, axis.stride, axis.dilation, Padding::kSame);
  return same.padding == before && same.output == (size + before + after - axis.extent()) / axis.stride + 1;
}

/// Only its taps, strides and dilations count.
Window window_of(const NodeView& node) {
  const bool pools = node.op() == Op::MAX_POOL_2D;
  return Window::slide(node, Shape(4, kUnknownSize), pools ? node.option(opt::filter_h) : node.input(1).shape[1],
                       pools ? node.option(opt::filter_w) : node.input(1).shape[2]);
}

/// The axis of size 1 that makes a sequence an image, or 0 if `image` is no such form of it.
int added_axis(const Tensor& sequence, const Tensor& image) {
  for (const int axis : {1, 2}) {
    Shape shape = sure_shape(sequence);
    if (shape.size() == 3) shape.insert(shape.begin() + axis, 1);
    if (sequence.shape.size() == 3 && shape == sure_shape(image)) return axis;
  }
  return 0;
}

}  // namespace

bool merge_padding(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::PAD || node.has_input(2) || !is_plain_pad(node)) return false;
  const std::optional<NodeView> first = rewriter.own_producer(node.input_id(0), Op::PAD);
  if (!is_plain_pad(first) || first->has_input(2)) return false;
  Shape cells(2 * node.output().shape.size());
  std::ranges::transform(node.constant_ints(1), first->constant_ints(1), cells.begin(),
                         [](std::int64_t a, std::int64_t b) { return to_size(a + b); });
  const TensorId both = rewriter.add_constant(make_constant(node.output().name + "/cells", node.input(1).shape, cells));
  return rewriter.become(node, Op::PAD, {first->input_id(0), both});
}

/// A pool's own padding takes no part in its result. A zero does, so only a max pool of the lowest float folds.
bool fold_padding(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  const bool pools = node.op() == Op::MAX_POOL_2D;
  if ((!pools && !is_convolution(node)) || !scope.covers(node.op()) || node.option(opt::padding) != Padding::kValid)
    return false;
  const std::optional<NodeView> pad = rewriter.producer(node.input_id(0), pools ? Op::PADV2 : Op::PAD);
  if (!is_plain_pad(pad) || pad->has_input(2) != pools) return false;
  if (pools && !(uniform_value(pad->input(2)).value_or(0) <= std::numeric_limits<float>::lowest())) return false;
  const Ints cells = pad->constant_ints(1);
  const Shape image = sure_shape(pad->input(0));
  const Window window = window_of(node);
  if (cells[0] != 0 || cells[1] != 0 || cells[6] != 0 || cells[7] != 0 ||
      !equals_same(image[1], window.y, cells[2], cells[3]) || !equals_same(image[2], window.x, cells[4], cells[5]))
    return false;
  rewriter.edit(node).options.set(opt::padding, Padding::kSame);
  rewriter.set_input(node, 0, pad->input_id(0));
  return true;
}

bool pad_pool_with_zeros(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const auto pad = node.op() == Op::MAX_POOL_2D ? rewriter.own_producer(node.input_id(0), Op::PADV2) : std::nullopt;
  if (!is_plain_pad(pad) || !pad->has_input(2) || !(uniform_value(pad->input(2)).value_or(1) <= 0)) return false;
  const std::optional<NodeView> source = rewriter.producer(pad->input_id(0));
  if (!source || node.option(opt::padding) != Padding::kValid) return false;
  const Activation last = has_activation(*source) ? source->option(opt::activation) : activation_of(source->op());
  const Ints cells = pad->constant_ints(1);
  const Ints windows = {1, node.option(opt::filter_h), node.option(opt::filter_w), 1};
  // Each window must hold a real cell.
  for (std::size_t end = 0; end < cells.size(); ++end) {
    if (cells[end] >= windows[end / 2]) return false;
  }
  return (last == Activation::kRelu || last == Activation::kRelu6) &&
         rewriter.become(*pad, Op::PAD, {pad->input_id(0), pad->input_id(1)});
}

bool fold_dilation(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (node.op() != Op::BATCH_TO_SPACE_ND || !keeps_encoding(node)) return false;
  const bool is_sequence = node.output().shape.size() == 3;
  // A convolution of a sequence stands between two reshapes.
  const auto past_reshape = [&](TensorId id) {
    const std::optional<NodeView> reshape = is_sequence ? rewriter.own_producer(id) : std::nullopt;
    const bool is_plain = reshape && is_reshape(*reshape) && changes_only_ones(*reshape) && keeps_encoding(*reshape);
    return is_plain ? reshape->input_id(0) : id;
  };
  const std::optional<NodeView> layer = rewriter.own_producer(past_reshape(node.input_id(0)));
  if (!layer || !is_convolution(*layer) || layer->option(opt::padding) != Padding::kValid) return false;
  const auto spread = rewriter.producer(past_reshape(layer->input_id(0)), Op::SPACE_TO_BATCH_ND);
  if (!spread || !keeps_encoding(*spread) || spread->output().shape.size() != node.output().shape.size()) return false;
  for (const int input : {1, 2}) {
    if (!node.input(input).is_constant() || !spread->input(input).is_constant()) return false;
  }
  for (const auto& key : {opt::stride_h, opt::stride_w, opt::dilation_h, opt::dilation_w}) {
    if (layer->option(key) != 1) return false;
  }
  Ints blocks = node.constant_ints(1);
  Ints cells = spread->constant_ints(2);
  std::ranges::transform(cells, node.constant_ints(2), cells.begin(), std::minus());
  if (blocks != spread->constant_ints(1) || std::ranges::min(cells) < 0) return false;
  const int axis = added_axis(spread->output(), layer->input(0));
  if (is_sequence) {
    if (axis == 0 || added_axis(node.input(0), layer->output()) != axis) return false;
    blocks.insert(blocks.begin() + axis - 1, 1);
    cells.insert(cells.begin() + 2 * (axis - 1), 2, 0);
  }
  return rewriter.try_rebuild(node, [&](Emitter& emitter) {
    Terms inputs = input_terms(emitter, *layer);
    inputs[0] = emitter.term(spread->input_id(0));
    if (is_sequence) inputs[0] = build::expand_dims(inputs[0], axis);
    const Term table = build::reshape(emitter.ints({0, 0, cells[0], cells[1], cells[2], cells[3], 0, 0}), Shape{4, 2});
    Node dilated{.op = layer->op(), .options = layer->node().options};
    dilated.options.set(opt::dilation_h, to_size(blocks[0])).set(opt::dilation_w, to_size(blocks[1]));
    const Window window = window_of(*layer);
    const auto is_same = [&](WindowAxis along, int index) {
      along.dilation = to_size(blocks[index]);
      return equals_same(kUnknownSize, along, cells[2 * index], cells[2 * index + 1]);
    };
    if (is_same(window.y, 0) && is_same(window.x, 1)) {
      dilated.options.set(opt::padding, Padding::kSame);
    } else if (std::ranges::max(cells) > 0) {
      inputs[0] = emitter.apply(Op::PAD, {inputs[0], table});
    }
    const Term y = emitter.emit(dilated, inputs, {{node.output().type, {}, node.output().quantization}})[0];
    return is_sequence ? build::squeeze(y, {axis}) : y;
  });
}

bool fold_crop(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  if (!is_one_of(node.op(), {Op::SLICE, Op::STRIDED_SLICE}) || !keeps_encoding(node)) return false;
  const std::optional<NodeView> layer = rewriter.own_producer(node.input_id(0), Op::TRANSPOSE_CONV);
  const auto is_fixed = [&](TensorId id) { return id == kNoTensor || node.graph().tensors[id].has_fixed_shape(); };
  const auto is_constant = [&](TensorId id) { return node.graph().tensors[id].is_constant(); };
  if (!layer || !layer->output().has_fixed_shape() || !std::ranges::all_of(layer->node().inputs, is_fixed) ||
      !std::all_of(node.node().inputs.begin() + 1, node.node().inputs.end(), is_constant))
    return false;
  const Shape whole = layer->output().shape;
  const Shape part = node.output().shape;
  const View view = slice_view(node);
  if (view.sizes != part || view.from.strides != dense_strides(whole) || part[0] != whole[0] || part[3] != whole[3] ||
      element_count(part) == 0)
    return false;
  const Window old = Window::slide(*layer, whole, layer->input(1).shape[1], layer->input(1).shape[2]);
  const auto is_same = [&](const WindowAxis& along, int axis) {
    const WindowAxis same = WindowAxis::slide(part[axis], along.taps, along.stride, 1, Padding::kSame);
    return same.output == layer->input(2).shape[axis] &&
           same.padding == along.padding + view.from.offset / view.from.strides[axis] % whole[axis];
  };
  if (!is_same(old.y, 1) || !is_same(old.x, 2)) return false;
  rewriter.set_input(*layer, 0, rewriter.add_constant(make_constant(node.output().name + "/shape", {4}, part)));
  rewriter.edit(*layer).options.set(opt::padding, Padding::kSame);
  rewriter.absorb(*layer, node);
  return true;
}

}  // namespace hone
