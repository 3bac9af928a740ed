#include "passes/one_compat/lower_custom_operators.h"

#include <limits>

#include "ops/layout/window.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/flex_map.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.

Options adjoints(const Node& custom, const char* left, const char* right) {
  const FlexMap stated(custom.custom_options.view());
  return Options()
      .set(opt::adjoint_left, stated.number(left, 0) != 0)
      .set(opt::adjoint_right, stated.number(right, 0) != 0);
}

Terms add(const NodeView& /*node*/, const Terms& in) { return {in[0] + in[1]}; }
Terms broadcast(const NodeView& /*node*/, const Terms& in) { return {broadcast_to(in[0], in[1])}; }

Terms batch_product(const NodeView& node, const Terms& in) {
  return {in[0].emitter().apply(Op::BATCH_MATMUL, in, adjoints(node.node(), "adj_x", "adj_y"))};
}

Terms product(const NodeView& node, const Terms& in) {
  const Options flips = adjoints(node.node(), "transpose_a", "transpose_b");
  return {dense(flips.get(opt::adjoint_left) ? transpose(in[0], {1, 0}) : in[0],
                flips.get(opt::adjoint_right) ? in[1] : transpose(in[1], {1, 0}))};
}

Terms split_by_sizes(const NodeView& /*node*/, const Terms& in) {
  const Ints axis = in[2].ints("its axis");
  require(axis.size() == 1, "takes one axis, not {}", axis.size());
  return split(in[0], axis[0], in[1]);
}

/// The second result is each maximum's place in its flattened image.
Terms max_pool_with_argmax(const NodeView& node, const Terms& in) {
  Emitter& emitter = in[0].emitter();
  const FlexMap stated(node.node().custom_options.view());
  const Shape taps = stated.integers("ksize");
  const Shape strides = stated.integers("strides");
  const Shape image = in[0].shape();
  require(taps.size() == 4 && strides.size() == 4 && image.size() == 4 && node.output_count() == 2,
          "needs an image, a window and strides of rank 4, and two outputs");
  require(is_known(std::span(image).subspan(1)), "the height, width and channels of its input must be known");
  const Padding padding = stated.text("padding") == "SAME" ? Padding::kSame : Padding::kValid;
  const WindowAxis y = WindowAxis::slide(image[1], taps[1], strides[1], 1, padding);
  const WindowAxis x = WindowAxis::slide(image[2], taps[2], strides[2], 1, padding);
  const Term cells = emitter.ints({0, 0, y.padding, y.padding_after(), x.padding, x.padding_after(), 0, 0});
  const Term padded = pad(in[0], reshape(cells, Shape{4, 2}), emitter.scalar(std::numeric_limits<float>::lowest()));
  const auto place = [&](const Term& row, const Term& column) { return (row * image[2] + column) * image[3]; };
  const auto range_of = [&](int axis, const WindowAxis& along, int tap) {
    return AxisRange{axis, emitter.ints({tap}), emitter.ints({tap + (along.output - 1) * along.stride + 1}),
                     along.stride};
  };
  Terms values;
  Ints offsets;
  for (int row = 0; row < y.taps; ++row) {
    for (int column = 0; column < x.taps; ++column) {
      values.push_back(slice(padded, {range_of(1, y, row), range_of(2, x, column)}));
      offsets.push_back((std::int64_t{row} * image[2] + column) * image[3]);
    }
  }
  const Term windows = stack(values, -1);
  const Term largest = reduce(Op::REDUCE_MAX, windows, {4}, false);
  const Term tap = emitter.apply(Op::ARG_MAX, {windows, emitter.scalar(4, DataType::kInt32)},
                                 Options().set(opt::index_type, DataType::kInt32), DataType::kInt32);
  Term first =
      place(indices_along(largest, 1) * y.stride - y.padding, indices_along(largest, 2) * x.stride - x.padding) +
      indices_along(largest, 3);
  if (stated.number("include_batch_in_index", 0) != 0)
    first = first + indices_along(largest, 0) * static_cast<double>(element_count(image, 1, 4));
  return {largest, cast(first + gather(emitter.ints(offsets), tap, 0), node.output(1).type)};
}

struct Resolution {
  std::string_view name;
  /// By which a scope names it.
  Op builtin;
  int inputs;
  Terms (*formula)(const NodeView&, const Terms&);
};

constexpr std::array<Resolution, 6> kResolutions = {{
    {"AddV2", Op::ADD, 2, add},
    {"BatchMatMulV2", Op::BATCH_MATMUL, 2, batch_product},
    {"BroadcastTo", Op::BROADCAST_TO, 2, broadcast},
    {"MatMul", Op::FULLY_CONNECTED, 2, product},
    {"MaxPoolWithArgmax", Op::MAX_POOL_2D, 1, max_pool_with_argmax},
    {"SplitV", Op::SPLIT_V, 3, split_by_sizes},
}};

int resolve(Graph& graph, std::span<const TensorId> kept, const Scope& scope, bool only_of_constants) {
  Rewriter rewriter(graph, kept);
  return rewriter.sweep_all([&](const NodeView& node) {
    const auto found = std::ranges::find(kResolutions, node.node().custom_name, &Resolution::name);
    const auto is_constant = [&](TensorId id) { return id != kNoTensor && graph.tensors[id].is_constant(); };
    if (found == kResolutions.end() || !scope.covers(found->builtin) ||
        (only_of_constants && !std::ranges::all_of(node.node().inputs, is_constant)))
      return false;
    node.blame([&] {
      require(node.input_count() == found->inputs, "has {} inputs, and needs {}", node.input_count(), found->inputs);
      rewriter.rebuild(node, [&](Emitter& emitter) { return found->formula(node, input_terms(emitter, node)); });
    });
    return true;
  });
}

}  // namespace

int resolve_custom(Graph& graph, std::span<const TensorId> kept, const Scope& scope) {
  return resolve(graph, kept, scope, false);
}

int fold_custom(Graph& graph, std::span<const TensorId> kept, const Scope& scope) {
  return resolve(graph, kept, scope, true);
}

std::optional<Module> lower_custom_operators(const Module& module, const std::function<bool(const Node&)>& is_exempt) {
  std::optional<Module> lowered;
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    const Graph& graph = module.graphs[index];
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      const Node& node = graph.nodes[id];
      if (node.op != Op::CUSTOM || node.custom_name != "BatchMatMulV2" || is_exempt(node)) continue;
      if (!lowered) lowered = module;
      const auto lower = [&] {
        lowered->graphs[index].nodes[id] = {Op::BATCH_MATMUL, node.inputs, node.outputs,
                                            adjoints(node, "adj_x", "adj_y")};
      };
      in_module(module, [&] { in_graph(index, [&] { NodeView(graph, id).blame(lower); }); });
    }
  }
  return lowered;
}

}  // namespace hone
