#include "ops/families/run_only.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/layout/movement.h"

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

void attend_row(const Attention& layer, const Operands& io, std::size_t head, int row, std::vector<float>& scores) {
  const auto at = [head](const Matrices& matrices, int y, int x) {
    return matrices.starts[head] + y * matrices.row_stride + x * matrices.column_stride;
  };
  for (int key = 0; key < layer.keys; ++key) {
    float sum = 0;
    for (int x = 0; x < layer.depth; ++x)
      sum += io.in<float>(0)[at(layer.query, row, x)] * io.in<float>(1)[at(layer.key, key, x)];
    const float mask = layer.mask.starts.empty() ? 0 : io.in<float>(3)[at(layer.mask, row, key)];
    scores[key] = layer.selects && mask != 0 ? mask : sum * layer.scale + mask;
  }
  const float largest = *std::ranges::max_element(scores);
  for (float& score : scores) score = std::exp((score - largest) * layer.beta);
  const float total = std::accumulate(scores.begin(), scores.end(), 0.0F);
  for (int x = 0; x < layer.value_depth; ++x) {
    float sum = 0;
    for (int key = 0; key < layer.keys; ++key) sum += scores[key] * io.in<float>(2)[at(layer.value, key, x)];
    io.out<float>()[at(layer.result, row, x)] = sum / total;
  }
}

Kernel attend(const NodeView& node) {
  const auto& layer = argument_of<Attention>(node);
  return [layer, scores = std::vector<float>(layer.keys)](const Operands& io) mutable {
    for (std::size_t head = 0; head < layer.result.starts.size(); ++head) {
      for (int row = 0; row < layer.queries; ++row) attend_row(layer, io, head, row, scores);
    }
  };
}

std::int64_t attention_multiply_adds(const NodeView& node) {
  const auto& layer = argument_of<Attention>(node);
  return std::ssize(layer.result.starts) * layer.queries * layer.keys * (layer.depth + layer.value_depth);
}

Kernel gather_view(const NodeView& node) {
  const auto& view = argument_of<View>(node);
  return gather_block(node, view.sizes, view.from);
}

Shapes stated_shape(const ShapeContext& context) { return {context.output().shape}; }

template <class Argument>
Node declared_by(const Operator& declared, Argument argument) {
  Node node{.op = Op::CUSTOM, .custom_name = std::string(declared.custom_name)};
  node.annotations.set(Declaration{&declared});
  node.annotations.set(std::move(argument));
  return node;
}

}  // namespace

Node fused_node(LayerNorm norm) {
  static const Operator declared{
      .custom_name = "LAYER_NORM", .shape = stated_shape, .variants = {{{f32}, {f32}, 1, layer_norm}}};
  return declared_by(declared, std::move(norm));
}

Node fused_node(Attention attention) {
  static const Operator declared{.custom_name = "ATTENTION",
                                 .inputs = {3, 4},
                                 .shape = stated_shape,
                                 .variants = {{{f32}, {f32}, 1, attend}},
                                 .multiply_adds = attention_multiply_adds};
  return declared_by(declared, std::move(attention));
}

Node fused_node(View view) {
  static const Operator declared{
      .custom_name = "VIEW", .shape = stated_shape, .variants = for_movable_types({}, {same}, gather_view)};
  return declared_by(declared, std::move(view));
}

const Operator* fused_operator(const Node& node) {
  const auto* found = node.annotations.find<Declaration>();
  return found != nullptr ? found->declared : nullptr;
}

}  // namespace hone
