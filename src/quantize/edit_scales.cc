#include "quantize/edit_scales.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/text.h"
#include "graph/numbered_metadata.h"
#include "graph/range.h"
#include "graph/topology.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/constants.h"
#include "quantize/lower.h"
#include "quantize/quantize.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;
using Lines = std::vector<std::string>;
using enum DataType;

/// They read the stored integers, whatever those stand for.
constexpr std::array kRawReaders = {Op::CAST, Op::BITCAST, Op::WHERE};

bool is_integer(const Tensor& tensor) {
  return tensor.is_quantized() && tensor.type != kFloat32 && tensor.type != kFloat16;
}

/// Kernels take a bias to be in steps of the sums, whatever it states.
Tensor real_bias(const NodeView& layer) {
  const LinearLayout layout = linear_layout(layer);
  Tensor bias = layer.input(layout.bias);
  require(bias.is_constant(), "its bias is not constant");
  bias.shape = {static_cast<std::int32_t>(bias.elements())};
  bias.quantization = {};
  for (const float scale : layer.input(layout.weights).quantization.scales)
    bias.quantization.scales.push_back(scale * layer.input(layout.data).scale());
  bias.quantization.zero_points.resize(bias.quantization.scales.size());
  return dequantize_constant(bias);
}

bool has_integer_bias(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  return declared != nullptr && declared->linear && node.has_input(declared->linear->bias) && is_integer(node.output());
}

/// A computed tensor of the same shape.
TensorId add_like(Graph& graph, TensorId id, const std::string& suffix, DataType type, Quantization quantization) {
  const Tensor& like = graph.tensors[id];
  return graph.add(Tensor{.name = like.name + suffix,
                          .type = type,
                          .shape = like.shape,
                          .signature = like.signature,
                          .quantization = std::move(quantization)});
}

TensorId on_grid(Graph& graph, TensorId id, const Quantization& grid) {
  const Tensor& tensor = graph.tensors[id];
  if (tensor.is_constant()) return graph.add(quantize_constant(dequantize_constant(tensor), tensor.type, grid));
  const TensorId result = add_like(graph, id, "/rescaled", tensor.type, grid);
  graph.add(Node{.op = Op::QUANTIZE, .inputs = {id}, .outputs = {result}});
  return result;
}

/// Requantises the operands of a node whose rule binds their scales. `before` is the node as it was.
void follow_rule(Graph& graph, const NodeView& before) {
  const Operator* declared = find_operator(before.node());
  if (declared == nullptr || before.output_count() == 0 || !is_integer(before.output())) return;
  const Kind kind = declared->quantization.kind;
  if (kind != Kind::kPreserved && kind != Kind::kFixed) return;
  const DataType type = graph.tensors[before.output_id()].type;
  const Quantization grid = kind == Kind::kFixed ? change_type(before.output().quantization, before.output().type, type)
                                                 : graph.tensors[before.output_id()].quantization;
  const auto departs = [&](TensorId id) {
    return id != kNoTensor && graph.tensors[id].type == type && is_integer(graph.tensors[id]) &&
           graph.tensors[id].quantization != grid;
  };
  for (int index = 0; kind == Kind::kPreserved && index < before.input_count(); ++index) {
    const TensorId input = graph.nodes[before.id()].inputs[index];
    const TensorId rescaled = departs(input) ? on_grid(graph, input, grid) : input;
    graph.nodes[before.id()].inputs[index] = rescaled;
  }
  for (int index = 0; index < before.output_count(); ++index) {
    if (!departs(before.output_id(index))) continue;
    const TensorId own = add_like(graph, before.output_id(index), "/own", type, grid);
    graph.nodes[before.id()].outputs[index] = own;
    graph.add(Node{.op = Op::QUANTIZE, .inputs = {own}, .outputs = {before.output_id(index)}});
  }
}

void rescale_bias(Graph& graph, const NodeView& before) {
  const LinearLayout layout = linear_layout(before);
  const NodeView layer(graph, before.id());
  const DataType sums = before.input(layout.bias).type == kInt64 ? kInt16 : kInt8;
  std::optional<Tensor> bias = quantize_bias(real_bias(before), sums, layer.input(layout.data).scale(),
                                             layer.input(layout.weights).quantization.scales);
  if (!bias) fail("its bias overflows at the new scale");
  const TensorId id = graph.add(std::move(*bias));
  graph.nodes[before.id()].inputs[layout.bias] = id;
}

/// Calls `edit(index, graph, graph_as_it_was)` for each graph, and checks the result.
template <class Edit>
Lines edit_graphs(Module& module, const Edit& edit) {
  in_module(module, [&] {
    for (std::size_t index = 0; index < module.graphs.size(); ++index)
      in_graph(index, [&] { edit(index, module.graphs[index], Graph(module.graphs[index])); });
    check_kernels(module);
  });
  return drop_numbered_metadata(module);
}

Tensor& find_tensor(Module& module, const std::string& name) {
  Tensor* found = nullptr;
  for (Graph& graph : module.graphs) {
    for (Tensor& tensor : graph.tensors) {
      if (tensor.name != name) continue;
      require(found == nullptr, "several tensors are named {}", quote(name));
      found = &tensor;
    }
  }
  if (found == nullptr) fail("there is no tensor {}", quote(name));
  require(is_integer(*found) && (is_8_bit(found->type) || found->type == kInt16),
          "tensor {} is {}, and no quantised tensor of 8 or 16 bits", quote(name), type_name(found->type));
  return *found;
}

void set_grid(Tensor& tensor, const Quantization& grid) {
  const IntegerRange zeros = tensor.type == kInt16 ? IntegerRange{0, 0} : integer_range(tensor.type);
  for (std::size_t index = 0; index < grid.scales.size(); ++index) {
    require(std::isnormal(grid.scales[index]) && grid.scales[index] > 0, "the scale {} of {} is not above 0",
            grid.scales[index], quote(tensor.name));
    require(grid.zero_points[index] >= zeros.lowest && grid.zero_points[index] <= zeros.highest,
            "{} is {}, which cannot have the zero point {}", quote(tensor.name), type_name(tensor.type),
            grid.zero_points[index]);
  }
  require(grid.scales.size() == 1 || (tensor.is_constant() && grid.axis < rank_of(tensor.shape) &&
                                      tensor.shape[grid.axis] == std::ssize(grid.scales)),
          "{} cannot have {} scales along axis {}", quote(tensor.name), grid.scales.size(), grid.axis);
  if (tensor.is_constant()) tensor.data = quantize_constant(dequantize_constant(tensor), tensor.type, grid).data;
  tensor.quantization = grid;
}

/// Runs `change`, which gives tensors other grids, and then mends the nodes around those.
Lines change_grids(Module& module, const std::function<void()>& change) {
  const Module original = module;
  in_module(module, change);
  return edit_graphs(module, [&](std::size_t index, Graph& graph, const Graph&) {
    const Graph& before = original.graphs[index];
    const auto has_changed = [&](TensorId id) {
      return id != kNoTensor && graph.tensors[id].quantization != before.tensors[id].quantization;
    };
    for (const NodeId id : execution_order(before)) {
      const NodeView node(before, id);
      if (std::ranges::none_of(node.node().inputs, has_changed) &&
          std::ranges::none_of(node.node().outputs, has_changed))
        continue;
      node.blame([&] {
        // The values that cross a call, and the biases of a recurrent node, have scales of their own elsewhere.
        require(!node.node().has_side_effects, "the scales of its operands cannot be changed");
        has_integer_bias(node) ? rescale_bias(graph, node) : follow_rule(graph, node);
      });
    }
  });
}

Tensor in_other_type(Tensor tensor, DataType type) {
  if (tensor.is_constant())
    return quantize_constant(dequantize_constant(tensor), type, change_type(tensor.quantization, tensor.type, type));
  tensor.quantization = change_type(tensor.quantization, tensor.type, type);
  tensor.type = type;
  return tensor;
}

/// INT8 weights have no zero point.
void centre_weights(Graph& graph, const NodeView& before) {
  const LinearLayout layout = linear_layout(before);
  Graph alone;
  Node copy = before.node();
  for (int index = 0; index < before.input_count(); ++index) {
    if (!before.has_input(index)) continue;
    const Tensor& input = before.input(index);
    copy.inputs[index] = alone.add(index == layout.weights ? dequantize_constant(input)
                                   : index == layout.bias  ? real_bias(before)
                                                           : input);
  }
  copy.outputs = {alone.add(before.output())};
  const LayerScales scales{kInt8, before.input(layout.data).scale(), before.output().scale()};
  QuantizedLayer layer = quantize_layer({alone, alone.add(std::move(copy))}, {kInt8, Granularity::kChannel}, scales,
                                        one_quantize_defaults());
  std::vector<TensorId>& inputs = graph.nodes[before.id()].inputs;
  inputs[layout.weights] = graph.add(std::move(layer.weights));
  if (layer.bias) inputs[layout.bias] = graph.add(std::move(*layer.bias));
}

/// Returns whether its weights had to be rounded anew.
bool requantize_node(Graph& graph, const NodeView& before, DataType from, DataType to) {
  const Operator* declared = find_operator(before.node());
  require(declared != nullptr && std::ranges::count(kRawReaders, before.op()) == 0,
          "it reads the stored integers, which would change");
  for (int index = 0; index < before.input_count(); ++index) {
    if (!before.has_input(index)) continue;
    const Tensor& input = before.input(index);
    if (input.is_constant() && is_integer(input) && input.type == from)
      graph.nodes[before.id()].inputs[index] = graph.add(in_other_type(input, to));
  }
  follow_rule(graph, before);
  if (!declared->linear || to != kInt8) return false;
  const Tensor& weights = NodeView(graph, before.id()).input(declared->linear->weights);
  if (is_symmetric(weights.quantization)) return false;
  require(weights.is_constant(), "its weights are not constant, and INT8 ones can have no zero point");
  centre_weights(graph, before);
  return true;
}

/// Keeps each integer tensor, and gives it a float twin on either side.
class Faker {
 public:
  Faker(Graph& graph, const Graph& before) : graph_(graph), before_(before) {}

  void fake_node(const NodeView& node) {
    const bool has_bias = has_integer_bias(node);
    for (int index = 0; index < node.input_count(); ++index) {
      if (!node.has_input(index)) continue;
      const bool is_bias = has_bias && index == linear_layout(node).bias;
      if (!is_bias && !is_integer(node.input(index))) continue;
      const TensorId input = is_bias ? graph_.add(real_bias(node)) : real(node.input_id(index));
      graph_.nodes[node.id()].inputs[index] = input;
    }
    for (int index = 0; node.op() != Op::QUANTIZE && index < node.output_count(); ++index) {
      if (!is_integer(node.output(index))) continue;
      const TensorId exact = unrounded(node.output_id(index));
      graph_.nodes[node.id()].outputs[index] = exact;
    }
    if (has_bias) graph_.nodes[node.id()].options.set(opt::quantized_bias_type, kFloat32);
  }

  /// The float tensor that takes the place of an input or output of the graph, and its name.
  TensorId port(TensorId id, bool is_input) {
    if (!is_integer(before_.tensors[id])) return id;
    const auto [twin, is_new] = ports_.try_emplace({id, is_input});
    if (!is_new) return twin->second;
    twin->second = is_input ? unrounded(id) : real(id);
    graph_.tensors[twin->second].name = before_.tensors[id].name;
    graph_.tensors[id].name = before_.tensors[id].name + "/" + to_lower(type_name(before_.tensors[id].type));
    return twin->second;
  }

 private:
  TensorId unrounded(TensorId id) {
    const TensorId exact = add_like(graph_, id, "/unrounded", kFloat32, {});
    graph_.add(Node{.op = Op::QUANTIZE, .inputs = {exact}, .outputs = {id}});
    return exact;
  }

  TensorId real(TensorId id) {
    const auto [twin, is_new] = reals_.try_emplace(id);
    if (!is_new) return twin->second;
    const Tensor& tensor = before_.tensors[id];
    if (tensor.is_constant() && !is_8_bit(tensor.type)) return twin->second = graph_.add(dequantize_constant(tensor));
    twin->second = add_like(graph_, id, "/float32", kFloat32, {});
    graph_.add(Node{.op = Op::DEQUANTIZE, .inputs = {id}, .outputs = {twin->second}});
    return twin->second;
  }

  Graph& graph_;
  const Graph& before_;
  std::map<TensorId, TensorId> reals_;
  std::map<std::pair<TensorId, bool>, TensorId> ports_;
};

void require_tensors(const Module& module, const std::function<bool(const Tensor&)>& test, std::string_view kind) {
  const auto has_one = [&](const Graph& graph) { return std::ranges::any_of(graph.tensors, test); };
  in_module(module, [&] { require(std::ranges::any_of(module.graphs, has_one), "the model has no {} tensors", kind); });
}

}  // namespace

Lines force_scales(Module& module, const std::vector<ForcedScale>& scales) {
  return change_grids(module, [&] {
    for (const ForcedScale& forced : scales)
      set_grid(find_tensor(module, forced.tensor), {{forced.scale}, {forced.zero_point}});
  });
}

Lines copy_scales(Module& module, const Lines& sources, const Lines& targets) {
  return change_grids(module, [&] {
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const Tensor source = find_tensor(module, sources[index]);
      Tensor& target = find_tensor(module, targets.at(index));
      require(source.type == target.type, "{} is {}, but {} is {}", quote(source.name), type_name(source.type),
              quote(target.name), type_name(target.type));
      set_grid(target, source.quantization);
    }
  });
}

Lines requantize(Module& module, DataType from, DataType to) {
  const auto changes = [&](const Tensor& tensor) {
    return is_integer(tensor) && tensor.type == from && !tensor.is_constant();
  };
  require_tensors(module, changes, fmt::format("computed {}", type_name(from)));
  int centred = 0;
  Lines warnings = edit_graphs(module, [&](std::size_t, Graph& graph, const Graph& before) {
    for (Tensor& tensor : graph.tensors) {
      if (changes(tensor)) tensor = in_other_type(tensor, to);
    }
    const auto is_changed = [&](TensorId id) { return id != kNoTensor && changes(before.tensors[id]); };
    for (const NodeId id : execution_order(before)) {
      const NodeView node(before, id);
      if (std::ranges::any_of(node.node().inputs, is_changed) || std::ranges::any_of(node.node().outputs, is_changed))
        centred += node.blame([&] { return requantize_node(graph, node, from, to); }) ? 1 : 0;
    }
  });
  if (centred > 0) {
    warnings.push_back(
        fmt::format("INT8 weights have no zero point, so those of {} of the layers were rounded anew", centred));
  }
  return warnings;
}

Lines fake_quantize(Module& module) {
  require_tensors(module, is_integer, "quantised");
  Lines warnings;
  const std::set<std::size_t> called = called_graph_numbers(module);
  const Lines dropped = edit_graphs(module, [&](std::size_t index, Graph& graph, const Graph& before) {
    Faker faker(graph, before);
    for (const NodeId id : execution_order(before)) {
      const NodeView node(before, id);
      const Operator* declared = find_operator(node.node());
      if (declared != nullptr &&
          (declared->quantization.kind != Kind::kFloatOnly || node.op() == Op::QUANTIZE || node.op() == Op::DIV)) {
        node.blame([&] { faker.fake_node(node); });
      } else if (node.output_count() > 0 && is_integer(node.output())) {
        warnings.push_back(describe_node(before, id) + " stays in integers: it has no float form that does the same");
      }
    }
    if (called.contains(index)) return;
    for (TensorId& id : graph.inputs) id = faker.port(id, true);
    for (TensorId& id : graph.outputs) id = faker.port(id, false);
    for (Signature& signature : module.signatures) {
      if (std::cmp_not_equal(signature.graph, index)) continue;
      for (Signature::Port& port : signature.inputs) port.tensor = faker.port(port.tensor, true);
      for (Signature::Port& port : signature.outputs) port.tensor = faker.port(port.tensor, false);
    }
  });
  warnings.insert(warnings.end(), dropped.begin(), dropped.end());
  return warnings;
}

}  // namespace hone
