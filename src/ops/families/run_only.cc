#include "ops/families/run_only.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ops/layout/movement.h"
#include "ops/schema/option_keys.h"

namespace hone {
namespace {

using namespace types;

struct Declaration {
  const Operator* declared;
};

template <class Argument>
const Argument& argument_of(const NodeView& node) {
  return *node.node().annotations.find<Argument>();
}

Kernel layer_norm(const NodeView& node) {
  return [norm = argument_of<LayerNorm>(node), count = node.output().elements()](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += norm.width) {
      const std::span line(io.in<float>(0) + start, norm.width);
      const double mean = norm.centres ? std::accumulate(line.begin(), line.end(), 0.0) / norm.width : 0;
      double squares = 0;
      for (const float value : line) squares += (value - mean) * (value - mean);
      const double root = std::sqrt(squares / norm.width + norm.epsilon);
      for (int at = 0; at < norm.width; ++at)
        io.out<float>()[start + at] = static_cast<float>((line[at] - mean) / root * norm.scales[at] + norm.shifts[at]);
    }
  };
}

Kernel gather_view(const NodeView& node) {
  const auto& view = argument_of<View>(node);
  return gather_block(node, view.sizes, view.from);
}

Shapes with_room(const ShapeContext& context) {
  const auto sizes = context.ints(1);
  if (!sizes) return {};
  Shape shape(sizes->begin(), sizes->end());
  std::int32_t& size = shape[resolve_axis(context.option(opt::axis), rank_of(shape))];
  const std::int64_t length = std::exchange(size, 1);
  const std::int64_t most = kMaxElements / std::max<std::int64_t>(element_count(shape), 1);
  size = to_size(std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(length), most));
  return {shape};
}

Kernel append(const NodeView& node) {
  const Shape& added = node.input(2).shape;
  const int axis = resolve_axis(node.option(opt::axis), rank_of(added));
  Placement end{dense_strides(node.output().shape)};
  end.offset = node.input(0).shape[axis] * end.strides[axis];
  return [copy = BlockCopy(node.output().type, added, {dense_strides(added)}, end)](const Operands& io) {
    copy(io.inputs[2], io.outputs[0]);
  };
}

Shapes stated_shape(const ShapeContext& context) { return {context.output().shape}; }

template <class Argument>
Node with_argument(Node node, Argument argument) {
  node.annotations.set(std::move(argument));
  return node;
}

}  // namespace

Node declared_by(const Operator& declared) {
  Node node{.op = Op::CUSTOM, .custom_name = std::string(declared.custom_name)};
  node.annotations.set(Declaration{&declared});
  return node;
}

Node fused_node(LayerNorm norm) {
  static const Operator declared{
      .custom_name = "LAYER_NORM", .shape = stated_shape, .variants = {{{f32}, {f32}, 1, layer_norm}}};
  return with_argument(declared_by(declared), std::move(norm));
}

Node fused_node(View view) {
  static const Operator declared{
      .custom_name = "VIEW", .shape = stated_shape, .variants = for_movable_types({}, {same}, gather_view)};
  return with_argument(declared_by(declared), std::move(view));
}

Node read_back_node() {
  static const Operator declared{
      .custom_name = "READ_BACK", .variants = for_movable_types({}, {same}, copy_input), .traits = kReshape};
  return declared_by(declared);
}

Node append_node(int axis) {
  static const Operator declared{.custom_name = "APPEND",
                                 .options = {0, {{0, opt::axis}}},
                                 .inputs = {3},
                                 .shape = with_room,
                                 .variants = for_movable_types({}, {same, i32, same}, append)};
  Node node = declared_by(declared);
  node.options.set(opt::axis, axis);
  return node;
}

const Operator* run_only_operator(const Node& node) {
  const auto* found = node.annotations.find<Declaration>();
  return found != nullptr ? found->declared : nullptr;
}

}  // namespace hone
