// conv(pad(x), VALID) -> conv(x, SAME), where SAME puts the zeros in the same places. Pools are left alone: their own
// padding takes no part in the result, and a zero does.

#include "ops/option_keys.h"
#include "ops/window.h"
#include "passes/rules.h"

namespace hone {
namespace {

bool equals_same(const Tensor& image, int axis, const WindowAxis& valid, std::int64_t before) {
  // With a stride, where SAME pads depends on the size.
  const bool is_resizable = !image.signature.empty() && image.signature[axis] == kUnknownSize;
  if (is_resizable && valid.stride != 1) return false;
  const WindowAxis same =
      WindowAxis::slide(image.shape[axis], valid.taps, valid.stride, valid.dilation, Padding::kSame);
  return same.output == valid.output && same.padding == before;
}

}  // namespace

bool fold_padding(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (node.op() != Op::CONV_2D && node.op() != Op::DEPTHWISE_CONV_2D) return false;
  if (!scope.covers(node.op()) || node.option(opt::padding) != Padding::kValid) return false;
  const std::optional<NodeView> pad = rewriter.producer(node.input_id(0));
  if (!pad || pad->op() != Op::PAD || pad->has_input(2) || !pad->input(1).is_constant()) return false;
  if (!keeps_encoding(*pad) || pad->output().size_depends_on_data || !node.input(1).has_fixed_shape()) return false;

  const std::vector<std::int64_t> cells = pad->constant_ints(1);
  if (cells[0] != 0 || cells[1] != 0 || cells[6] != 0 || cells[7] != 0) return false;
  const Window valid = Window::of(node);
  if (!equals_same(pad->input(0), 1, valid.y, cells[2]) || !equals_same(pad->input(0), 2, valid.x, cells[4]))
    return false;
  rewriter.edit(node).options.set(opt::padding, Padding::kSame);
  rewriter.set_input(node, 0, pad->input_id(0));
  return true;
}

}  // namespace hone
