// Rewrites that change a model's answers, or its inputs and outputs, because the user asks for that.

#include <map>

#include "base/text.h"
#include "graph/topology.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

/// Unlike Rewriter::replace(), this copies the tensor rather than decline.
bool skip_to(Rewriter& rewriter, const NodeView& node, TensorId tensor) {
  return same_encoding(node.graph().tensors[tensor], node.output()) &&
         rewriter.try_rebuild(node, [&](Emitter& emitter) { return emitter.term(tensor); });
}

/// The indices before they were wrapped: (i + n) mod n, or i < 0 ? i + n : i.
TensorId unwrapped(const Rewriter& rewriter, TensorId indices) {
  if (const std::optional<NodeView> choice = rewriter.producer(indices, Op::SELECT_V2)) {
    const std::optional<NodeView> test = rewriter.producer(choice->input_id(0), Op::LESS);
    const bool wraps = test && !is_float32(test->input(1)) && test->input_id(0) == choice->input_id(2) &&
                       all_ints_are(*test, 1, 0) && choice->input(2).shape == choice->output().shape;
    return wraps ? choice->input_id(2) : kNoTensor;
  }
  const std::optional<NodeView> rest = rewriter.producer(indices, Op::FLOOR_MOD);
  const std::optional<NodeView> sum = rest ? rewriter.producer(rest->input_id(0), Op::ADD) : std::nullopt;
  if (!sum || !rest->input(1).is_constant() || rest->input(1).elements() != 1) return kNoTensor;
  for (const int side : {0, 1}) {
    if (all_ints_are(*sum, 1 - side, rest->constant_ints(1)[0]) && sum->input(side).shape == rest->output().shape)
      return sum->input_id(side);
  }
  return kNoTensor;
}

/// Puts a transposed tensor of the same name in the place of each one of rank 4.
void transpose_ports(Module& module, bool are_inputs) {
  Graph& graph = module.main();
  std::map<TensorId, TensorId> outer;
  for (TensorId& port : are_inputs ? graph.inputs : graph.outputs) {
    if (graph.tensors[port].shape.size() != 4) continue;
    const auto [entry, is_new] = outer.try_emplace(port, graph.tensor_count());
    if (is_new) {
      const AxisOrder to_nhwc = {0, 2, 3, 1};
      graph.add(transposed_form(graph.tensors[port], to_nhwc));
      const std::string name = graph.tensors[port].name += "/nchw";
      const TensorId axes = graph.add(make_constant(name + "/axes", {4}, are_inputs ? inverse_of(to_nhwc) : to_nhwc));
      graph.add(Node{.op = Op::TRANSPOSE,
                     .inputs = {are_inputs ? entry->second : port, axes},
                     .outputs = {are_inputs ? port : entry->second}});
    }
    port = entry->second;
  }
  for (Signature& signature : module.signatures) {
    for (Signature::Port& port : are_inputs ? signature.inputs : signature.outputs) {
      if (signature.graph == 0 && outer.contains(port.tensor)) port.tensor = outer[port.tensor];
    }
  }
}

}  // namespace

bool remove_rounding(Rewriter& rewriter, const NodeView& node, const Scope& scope) {
  if (!scope.names(node.op())) return false;
  if (node.op() == Op::FAKE_QUANT) return skip_to(rewriter, node, node.input_id(0));
  const std::optional<NodeView> first = rewriter.producer(node.input_id(0), Op::QUANTIZE);
  if (!first) return false;
  if (node.op() == Op::DEQUANTIZE) return skip_to(rewriter, node, first->input_id(0));
  return rewriter.try_rebuild(node, [&](Emitter& emitter) { return repeat(node, {emitter.term(first->input_id(0))}); });
}

bool remove_second_rounding(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const auto second = node.op() == Op::DEQUANTIZE ? rewriter.producer(node.input_id(0), Op::QUANTIZE) : std::nullopt;
  const auto between = second ? rewriter.producer(second->input_id(0), Op::DEQUANTIZE) : std::nullopt;
  return between && rewriter.producer(between->input_id(0), Op::QUANTIZE) &&
         between->input(0).type != second->output().type && skip_to(rewriter, node, between->output_id());
}

bool remove_gather_guard(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  const TensorId indices = node.op() == Op::GATHER ? unwrapped(rewriter, node.input_id(1)) : kNoTensor;
  if (indices != kNoTensor) rewriter.set_input(node, 1, indices);
  return indices != kNoTensor;
}

bool make_gamma_positive(Rewriter& rewriter, const NodeView& node, const Scope& /*scope*/) {
  constexpr float kLeast = 1e-10F;
  std::optional<ChannelAffine> norm = ChannelAffine::of(rewriter, node);
  const auto is_too_small = [](float gamma) { return gamma <= 0; };
  if (!norm || std::ranges::none_of(norm->scales, is_too_small)) return false;
  std::ranges::replace_if(norm->scales, is_too_small, kLeast);
  const Shape shape = {static_cast<std::int32_t>(norm->scales.size())};
  const TensorId gamma =
      rewriter.add_constant(make_constant(norm->product.output().name + "/gamma", shape, norm->scales));
  return rewriter.become(norm->product, Op::MUL, {norm->x, gamma});
}

void make_inputs_nhwc(Module& module, const std::string& /*argument*/) { transpose_ports(module, true); }
void make_outputs_nhwc(Module& module, const std::string& /*argument*/) { transpose_ports(module, false); }

void fix_batch(Module& module, const std::string& /*argument*/) {
  Graph& graph = module.main();
  std::vector<Shape> signatures;
  for (const TensorId id : graph.inputs) {
    Tensor& input = graph.tensors[id];
    if (!input.signature.empty() && input.signature[0] == kUnknownSize) input.signature[0] = input.shape[0] = 1;
    signatures.push_back(is_known(input.signature) ? Shape() : input.signature);
  }
  // Inference opens again what is still open.
  for (Tensor& tensor : graph.tensors) {
    if (!tensor.size_depends_on_data) tensor.signature.clear();
  }
  for (std::size_t index = 0; index < signatures.size(); ++index)
    graph.tensors[graph.inputs[index]].signature = signatures[index];
}

void change_outputs(Module& module, const std::string& names) {
  Graph& graph = module.main();
  const std::vector<NodeId> producers = find_producers(graph);
  std::vector<Signature::Port> ports;
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    std::string name = names.substr(start, end - start);
    name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
    TensorId id = 0;
    while (id < graph.tensor_count() && (graph.tensors[id].name != name || producers[id] == kNoNode)) ++id;
    require(id < graph.tensor_count(), "change_outputs: no node writes a tensor {}", quote(name));
    ports.push_back({name, id});
    start = end + 1;
  }
  graph.outputs.clear();
  for (const Signature::Port& port : ports) graph.outputs.push_back(port.tensor);
  for (Signature& signature : module.signatures) {
    if (signature.graph == 0) signature.outputs = ports;
  }
}

}  // namespace hone
