#include "quantize/prepare.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "graph/open_shape.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"
#include "passes/engine/fold_constants.h"
#include "passes/engine/rewriter.h"
#include "passes/fusion/nan_guard.h"
#include "quantize/exact_values.h"
#include "quantize/quantize.h"
#include "quantize/selection.h"
#include "quantize/trained_ranges.h"
#include "quantize/weight_grids.h"

namespace hone {
namespace {

using enum DataType;

/// With * for any text and ? for one character.
bool matches(std::string_view pattern, std::string_view name) {
  std::size_t at = 0;
  std::optional<std::pair<std::size_t, std::size_t>> last_star;
  for (std::size_t letter = 0; letter < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      last_star = {++at, letter};
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == name[letter])) {
      ++at;
      ++letter;
    } else if (last_star) {
      at = last_star->first;
      letter = ++last_star->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

bool is_named(const Graph& graph, const Node& node, std::string_view pattern) {
  return std::ranges::any_of(node.outputs, [&](TensorId id) { return matches(pattern, graph.tensors[id].name); });
}

void set_precisions(Module& module, const std::vector<LayerPrecision>& layers) {
  for (const LayerPrecision& layer : layers) {
    require(has_layer(module, layer.pattern),
            "no layer's output is named {}; 'hone inspect' lists the names, and the optimiser fuses some layers away",
            quote(layer.pattern));
    for (Graph& graph : module.graphs) {
      for (Node& node : graph.nodes) {
        if (is_named(graph, node, layer.pattern)) node.annotations.set(NodePrecision{layer.type, layer.granularity});
      }
    }
  }
}

/// Only a QUANTIZE or a DEQUANTIZE may touch quantised tensors, and none may be an input or an output.
void require_float_model(const Graph& graph) {
  const auto check = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      if (id == kNoTensor) continue;
      const Tensor& tensor = graph.tensors[id];
      if (tensor.is_quantized() && bit_width(tensor.type) <= 16 && tensor.type != kFloat16) {
        fail("the model is already quantised: {} is {}; start from the float model", describe_tensor(graph, id),
             type_name(tensor.type));
      }
    }
  };
  for (const NodeId id : execution_order(graph)) {
    if (graph.nodes[id].op != Op::DEQUANTIZE) check(graph.nodes[id].inputs);
  }
  check(graph.inputs);
  check(graph.outputs);
}

/// Finite scores give no NaN, and integers cannot hold one. A mask of minus infinity can, so then the guard stays.
void drop_idle_nan_guards(Graph& graph) {
  const std::vector<NodeId> order = execution_order(graph);
  const Uses uses(graph, order);
  const auto is_infinite = [](const Tensor& tensor) {
    return tensor.type == kFloat32 && tensor.is_constant() && !tensor.sparsity &&
           !find_extremes(tensor.data.as<float>());
  };
  for (const NodeId id : order) {
    if (graph.nodes[id].op != Op::SOFTMAX) continue;
    const TensorId shares = graph.nodes[id].outputs[0];
    const TensorId guarded = guarded_softmax(graph, uses, shares);
    if (guarded == shares) continue;
    NodeId source = uses.producer(graph.nodes[id].inputs[0]);
    const auto only_scales = [&](const NodeView& node) {
      return find_operator(node.node()) != nullptr &&
             (has_trait(node, kReshape) ||
              (node.op() == Op::MUL && node.input(1).is_constant() && !is_infinite(node.input(1))));
    };
    while (source != kNoNode && only_scales({graph, source})) source = uses.producer(graph.nodes[source].inputs[0]);
    if (source == kNoNode || graph.nodes[source].op != Op::BATCH_MATMUL) continue;
    for (const NodeId reader : uses.consumers(shares)) graph.erase(reader);
    graph.nodes[id].outputs[0] = guarded;
  }
}

void respell_as_product(Graph& graph, NodeId id) {
  Node& node = graph.nodes[id];
  if (node.op == Op::DIV && is_float32(graph, node.inputs[1]) && graph.tensors[node.inputs[1]].is_constant()) {
    const Tensor& divisor = graph.tensors[node.inputs[1]];
    std::vector<float> factors(divisor.elements());
    std::ranges::transform(divisor.data.as<float>(), factors.begin(), [](float value) { return 1 / value; });
    if (!std::ranges::all_of(factors, [](float factor) { return std::isnormal(factor); })) return;
    node.op = Op::MUL;
    node.inputs[1] = graph.add(make_constant(divisor.name + "/inverse", divisor.shape, std::move(factors)));
  }
  if ((node.op != Op::SQUARE && node.op != Op::NEG) || !is_float32(graph, node.inputs[0])) return;
  const std::string name = graph.tensors[node.outputs[0]].name + "/factor";
  const TensorId factor = node.op == Op::SQUARE ? node.inputs[0] : graph.add(make_constant<float>(name, {}, {-1}));
  node = {.op = Op::MUL, .inputs = {node.inputs[0], factor}, .outputs = node.outputs};
}

bool is_table_lookup(const NodeView& node) {
  return node.op() == Op::GATHER && is_float32(node.graph(), node.input_id(0)) && node.input(0).is_constant() &&
         node.input(0).shape.size() >= 2 && node.option(opt::axis) == 0 && node.option(opt::batch_axes) == 0 &&
         node.node().annotations.find<Exact>() == nullptr && node.node().annotations.find<NodePrecision>() == nullptr;
}

void prepare_graph(Graph& graph, const QuantizeOptions& options) {
  require_float_model(graph);
  if (has_integer_activations(options)) take_trained_grids(graph);
  // Weights must be plain constants to be rounded.
  fold_constants(graph, FoldFor::kFile, {.everywhere = true, .named = {Op::DEQUANTIZE, Op::DENSIFY, Op::FAKE_QUANT}});
  find_weight_grids(graph);
  drop_idle_nan_guards(graph);
}

void respell(Graph& graph, const QuantizeOptions& options) {
  const DataType weights = weight_type_for(kFloat32, options);
  if (is_8_bit(weights) || weights == kInt4) respell_lookups(graph);
  if (!has_integer_activations(options)) return;
  for (const NodeId id : execution_order(graph)) {
    // A reciprocal is not exact.
    if (graph.nodes[id].annotations.find<Exact>() == nullptr) respell_as_product(graph, id);
  }
}

}  // namespace

void turn_global_pools_into_means(Graph& graph) {
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if (node.op() != Op::AVERAGE_POOL_2D || node.option(opt::activation) != Activation::kNone) continue;
    const Shape& sizes = open_shape(node.input(0));
    if (sizes[1] != node.option(opt::filter_h) || sizes[2] != node.option(opt::filter_w) ||
        element_count(node.output().shape, 1, 3) != 1)
      continue;
    graph.nodes[id].inputs.push_back(graph.add(make_constant(node.output().name + "/axes", {2}, Shape{1, 2})));
    graph.nodes[id].op = Op::MEAN;
    graph.nodes[id].options = Options().set(opt::keep_dims, true);
    graph.nodes[id].version = 1;
  }
}

void respell_lookups(Graph& graph) {
  const auto is_chosen = [&](NodeId id) { return is_table_lookup({graph, id}); };
  if (std::ranges::none_of(execution_order(graph), is_chosen)) return;
  Rewriter rewriter(graph, {});
  rewriter.sweep_all([&](const NodeView& node) {
    return is_table_lookup(node) && rewriter.try_rebuild(node, [&](build::Emitter& emitter) {
      const build::Term table = emitter.term(node.input_id(0));
      const build::Term indices = emitter.term(node.input_id(1));
      const build::Term list = build::reshape(build::cast(indices, kInt32), Shape{-1});
      build::Term rows = emitter.apply(Op::EMBEDDING_LOOKUP, {list, table}, {}, kFloat32);
      if (indices.rank() == 1) return rows;
      return build::reshape(rows, build::concat({build::shape_vector(indices), build::shape_vector(table, 1)}, 0));
    });
  });
}

bool has_layer(const Module& module, std::string_view pattern) {
  return std::ranges::any_of(module.graphs, [&](const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_named(graph, node, pattern); });
  });
}

bool has_integer_activations(const QuantizeOptions& options) {
  const auto is_integer = [](const LayerPrecision& layer) { return layer.type != kFloat32; };
  return activation_type(options) != kFloat32 || std::ranges::any_of(options.layers, is_integer) ||
         options.input_type.value_or(kFloat32) != kFloat32 || options.output_type.value_or(kFloat32) != kFloat32;
}

void prepare_float_model(Module& module, const QuantizeOptions& options) {
  for (std::size_t index = 0; index < module.graphs.size(); ++index)
    in_graph(index, [&] { prepare_graph(module.graphs[index], options); });
  mark_exact_values(module);
  for (Graph& graph : module.graphs) respell(graph, options);
  set_precisions(module, options.layers);
}

}  // namespace hone
