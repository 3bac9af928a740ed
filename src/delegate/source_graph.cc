#include "delegate/source_graph.h"

#include <algorithm>

#include "delegate/struct_options.h"
#include "graph/sparsity.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "ops/schema/versions.h"

namespace hone::delegate {
namespace {

constexpr int kFirstWithQuantSpec = 15;

/// The interpreter outlives all that views its memory, so the owner is only a token.
Bytes view_of(const std::byte* data, std::size_t size) { return {std::make_shared<char>(), {data, size}}; }

void read_scaling(const litert::Tensor& source, Tensor& tensor) {
  if (source.scaling.kind == litert::Scaling::kAffine) {
    const auto& affine = *static_cast<const litert::AffineScales*>(source.scaling.details);
    const auto zeros = view(affine.zero_points);
    Quantization& result = tensor.quantization;
    result = {copy(affine.scales), {zeros.begin(), zeros.end()}, affine.axis};
    if (zeros.size() <= 1) result.zero_points.resize(result.scales.size(), zeros.empty() ? 0 : zeros[0]);
  } else if (source.scaling.kind == litert::Scaling::kBlockwise) {
    const auto& blocks = *static_cast<const litert::BlockScales*>(source.scaling.details);
    tensor.blocks = {blocks.scale_tensor, blocks.zero_point_tensor, blocks.block_size};
  } else {
    require(source.scaling.kind == litert::Scaling::kNone, "quantisation of kind {} is not supported",
            static_cast<int>(source.scaling.kind));
  }
}

Sparsity read_sparsity(const litert::Sparsity& source) {
  Sparsity sparsity{copy(source.traversal_order), copy(source.block_map)};
  for (const litert::SparseAxis& axis : std::span(source.axes, source.axis_count)) {
    sparsity.axes.push_back(axis.is_compressed != 0 ? Sparsity::Axis{true, 0, copy(axis.segments), copy(axis.indices)}
                                                    : Sparsity::Axis{false, axis.dense_size});
  }
  return sparsity;
}

void read_tensor(const litert::Tensor& source, Tensor& tensor) {
  tensor.name = source.name != nullptr ? source.name : "";
  tensor.shape = copy(source.shape);
  tensor.signature = copy(source.signature);
  if (is_known(tensor.signature) || tensor.signature.size() != tensor.shape.size()) tensor.signature.clear();
  tensor.is_variable = source.is_variable;
  const std::optional<DataType> type = litert::data_type(source.type);
  if (!type) fail("element type {} is not supported", source.type);
  tensor.type = *type;
  require(bit_width(tensor.type) != 0, "element type {} is not supported", type_name(tensor.type));
  read_scaling(source, tensor);
  if (source.allocation != litert::Allocation::kConstant) return;
  require(source.data != nullptr, "its weights are not loaded");
  if (source.sparsity != nullptr) tensor.sparsity = std::make_shared<const Sparsity>(read_sparsity(*source.sparsity));
  // LiteRT lets a buffer be longer than its tensor.
  tensor.data =
      view_of(source.data, tensor.sparsity ? source.byte_size : std::min(source.byte_size, tensor.byte_size()));
  const std::size_t alignment = std::clamp<std::size_t>(element_size(tensor.type), 1, 8);
  if (reinterpret_cast<std::uintptr_t>(source.data) % alignment != 0) tensor.data = Bytes::copy_of(tensor.data.view());
}

void attach_block_scales(const Graph& graph, Tensor& tensor) {
  if (!tensor.blocks) return;
  const auto exists = [&](TensorId id) { return id >= 0 && id < graph.tensor_count(); };
  const BlockQuantization blocks = *tensor.blocks;
  if (!exists(blocks.scales) || (blocks.zero_points != kNoTensor && !exists(blocks.zero_points))) {
    tensor.blocks.reset();
    fail("its blocks name a tensor that the graph lacks");
  }
  tensor.blocks->scale_type = graph.tensors[blocks.scales].type;
  tensor.blocks->scale_data = graph.tensors[blocks.scales].data;
}

void read_node(const litert::Node& source, const litert::Registration& kernel, Node& node) {
  node.annotations.set(Original{source, kernel});
  node.op = static_cast<Op>(kernel.code);
  node.version = kernel.version;
  node.inputs = copy(source.inputs);
  node.outputs = copy(source.outputs);
  node.intermediates = copy(source.intermediates);
  require(std::erase(node.outputs, kNoTensor) + std::erase(node.intermediates, kNoTensor) == 0,
          "it leaves out a result");
  if (node.op == Op::CUSTOM) {
    node.custom_name = kernel.custom_name != nullptr ? kernel.custom_name : "";
    node.custom_options = view_of(source.custom_options, source.custom_options_size);
  }
  const Operator* declared = find_operator(node);
  if (declared == nullptr) return;
  require(!declared->has(kHosted), "LiteRT calls the graphs and holds the resources");
  node.has_side_effects = declared->has(kSideEffects);
  require_known_version(node);
  require(node.op != Op::FULLY_CONNECTED || node.version < kFirstWithQuantSpec,
          "its version may have options that Hone lacks");
  node.options = read_struct(source.options, declared->options, node.version);
}

/// LiteRT's basic LSTM, which has five inputs, writes its state back into two of them even if they are no variables.
void mark_implied_state(Graph& graph) {
  const std::vector<NodeId> producers = find_producers(graph);
  for (const Node& node : graph.nodes) {
    if (node.op != Op::LSTM || node.inputs.size() != 5) continue;
    for (const TensorId id : {node.inputs[1], node.inputs[4]}) {
      if (id != kNoTensor && producers[id] == kNoNode && !graph.tensors[id].is_constant())
        graph.tensors[id].is_variable = true;
    }
  }
}

template <class Item, class Read>
void read_or_mark(Item& item, const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    item.annotations.set(Unreadable{error.what()});
  }
}

}  // namespace

SourceGraph::SourceGraph(litert::Context& context) {
  for (const litert::Tensor& source : std::span(context.tensors, context.tensor_count)) {
    Tensor& tensor = graph.tensors.emplace_back();
    read_or_mark(tensor, [&] { read_tensor(source, tensor); });
  }
  for (Tensor& tensor : graph.tensors) read_or_mark(tensor, [&] { attach_block_scales(graph, tensor); });

  litert::Ints* nodes = nullptr;
  require(context.get_order(&context, &nodes) == litert::Status::kOk, "LiteRT does not list its nodes");
  order = copy(nodes);
  if (!order.empty()) graph.nodes.resize(std::ranges::max(order) + 1);
  for (const NodeId id : order) {
    litert::Node* source = nullptr;
    litert::Registration* kernel = nullptr;
    require(context.get_node(&context, id, &source, &kernel) == litert::Status::kOk, "LiteRT lacks node {}", id);
    read_or_mark(graph.nodes[id], [&] { read_node(*source, *kernel, graph.nodes[id]); });
  }

  // LiteRT does not list the outputs, but they are what a group of all nodes would have to give.
  for (const litert::NodeGroup& group : litert::preview_groups(context, order))
    graph.outputs.insert(graph.outputs.end(), view(group.outputs).begin(), view(group.outputs).end());

  mark_implied_state(graph);
  const NodeId first_added = graph.node_count();
  densify_for_readers(graph);
  for (NodeId id = first_added; id < graph.node_count(); ++id) added.push_back(id);
}

}  // namespace hone::delegate
