#include "quantize/prepare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "ops/option_keys.h"
#include "ops/registry.h"
#include "ops/tensor_keys.h"
#include "passes/build/arithmetic.h"
#include "passes/build/movement.h"
#include "passes/fold_constants.h"
#include "passes/rewriter.h"
#include "quantize/quantize.h"
#include "quantize/selection.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

using enum DataType;

/// Stands for minus infinity, and stays finite when a few of its kind are added up.
constexpr float kDeepestFill = -1e30F;
constexpr std::array kFillers = {Op::ADD, Op::MUL, Op::SELECT, Op::SELECT_V2, Op::PAD, Op::PADV2, Op::FILL};
/// Their bounds may be infinite either way.
constexpr std::array kLimiters = {Op::MAXIMUM, Op::MINIMUM};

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

void limit_fills(Graph& graph, NodeId id) {
  const bool limits = std::ranges::count(kLimiters, graph.nodes[id].op) > 0;
  if (!limits && std::ranges::count(kFillers, graph.nodes[id].op) == 0) return;
  const auto limited = [&](float value) { return std::clamp(value, kDeepestFill, limits ? -kDeepestFill : HUGE_VALF); };
  for (TensorId& input : graph.nodes[id].inputs) {
    if (!is_float32(graph, input) || !graph.tensors[input].is_constant()) continue;
    const Tensor& constant = graph.tensors[input];
    const std::span<const float> stated = constant.data.as<float>();
    if (std::ranges::all_of(stated, [&](float value) { return limited(value) == value; })) continue;
    std::vector<float> values(stated.size());
    std::ranges::transform(stated, values.begin(), limited);
    input = graph.add(make_constant(constant.name, constant.shape, std::move(values)));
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
         node.input(0).shape.size() >= 2 && node.option(opt::axis) == 0 && node.option(opt::batch_axes) == 0;
}

/// EMBEDDING_LOOKUP widens only the rows that it reads, and takes a scale for each.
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

void prepare_graph(Graph& graph, const QuantizeOptions& options) {
  require_float_model(graph);
  const bool has_integers = has_integer_activations(options);
  if (has_integers) take_trained_grids(graph);
  // Weights must be plain constants to be rounded.
  fold_constants(graph, FoldFor::kFile, {.everywhere = true, .named = {Op::DEQUANTIZE, Op::DENSIFY, Op::FAKE_QUANT}});
  const DataType weights = weight_type_for(kFloat32, options);
  if (is_8_bit(weights) || weights == kInt4) respell_lookups(graph);
  if (!has_integers) return;
  for (const NodeId id : execution_order(graph)) {
    limit_fills(graph, id);
    respell_as_product(graph, id);
  }
}

}  // namespace

bool has_layer(const Module& module, std::string_view pattern) {
  return std::ranges::any_of(module.graphs, [&](const Graph& graph) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_named(graph, node, pattern); });
  });
}

bool has_integer_activations(const QuantizeOptions& options) {
  const auto is_integer = [](const LayerPrecision& layer) { return layer.type != kFloat32; };
  return options.type != kFloat32 || std::ranges::any_of(options.layers, is_integer) ||
         options.input_type.value_or(kFloat32) != kFloat32 || options.output_type.value_or(kFloat32) != kFloat32;
}

void prepare_float_model(Module& module, const QuantizeOptions& options) {
  for (std::size_t index = 0; index < module.graphs.size(); ++index)
    in_graph(index, [&] { prepare_graph(module.graphs[index], options); });
  set_precisions(module, options.layers);
}

}  // namespace hone
