// The one graph that every phase reads and writes. It has TFLite's shape: its operators, NHWC, its quantisation.
//
// Tensors and nodes are named by their position, which never changes: a graph that was read keeps the numbers of
// its file, and a rewrite leaves erased nodes and unused tensors in place for the writer to skip. The position of a
// node says nothing about when it runs; see execution_order().
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/addressable.h"
#include "base/bytes.h"
#include "graph/data_type.h"
#include "graph/op_code.h"
#include "graph/options.h"
#include "graph/shape.h"
#include "graph/storage.h"
#include "hone/annotations.h"
#include "hone/types.h"

namespace hone {

using TensorId = std::int32_t;
using NodeId = std::int32_t;

/// An optional input that is left out.
inline constexpr TensorId kNoTensor = -1;
inline constexpr NodeId kNoNode = -1;

struct Tensor {
  std::string name;
  DataType type = DataType::kFloat32;
  Shape shape;
  /// `shape` with kUnknownSize on the axes that may be resized; empty if there are none.
  Shape signature;
  Quantization quantization;
  std::optional<BlockQuantization> blocks;
  /// If set, `data` holds only the stored elements.
  std::shared_ptr<const Sparsity> sparsity;
  /// Present exactly if the tensor is a constant.
  Bytes data;
  /// State that a node updates in place.
  bool is_variable = false;
  /// Set by infer_shapes(). `shape` then gives only the rank.
  bool size_depends_on_data = false;
  Annotations annotations;

  bool is_constant() const { return data.present(); }
  bool is_quantized() const { return !quantization.scales.empty(); }
  /// Neither a resized input nor the data can change the shape.
  bool has_fixed_shape() const { return signature.empty() && !size_depends_on_data; }
  std::int64_t elements() const { return element_count(shape); }
  std::size_t byte_size() const { return addressable(stored_bytes(type, elements())); }

  /// These fail unless the tensor has exactly one scale.
  float scale() const;
  std::int32_t zero_point() const;
  /// What a reset fills a variable with.
  std::byte reset_byte() const;
};

template <class T>
Tensor make_constant(std::string name, Shape shape, std::vector<T> values) {
  Tensor tensor{.type = data_type_of<T>(), .data = Bytes(std::move(values))};
  tensor.name = std::move(name);
  tensor.shape = std::move(shape);
  return tensor;
}

struct Node {
  Op op = Op::CUSTOM;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Options options;
  /// The node runs even if no output needs it, in order with the other such nodes.
  bool has_side_effects = false;
  /// The version that its file gave. The writer puts that which the node's types and options need, if it knows them.
  std::int32_t version = 1;
  std::string custom_name;
  Bytes custom_options;
  /// Tensors that only carry the quantisation of a fused operator's inner values.
  std::vector<TensorId> intermediates;
  Annotations annotations;
};

/// On a node that was copied into another graph: where its module has it. Messages and caches go by this.
struct Origin {
  std::int32_t graph = 0;
  NodeId node = kNoNode;

  auto operator<=>(const Origin&) const = default;
};

/// On a constant whose `data` is left empty, since only packing reads it: weights that a run needs wider than they are
/// stored, or in another order.
struct DeferredData {
  std::function<Bytes()> make;
};

/// The data of a constant, be it deferred or not. Bytes that are made when they are first read stay so.
inline Bytes waiting_data_of(const Tensor& constant) {
  const auto* deferred = constant.annotations.find<DeferredData>();
  return deferred != nullptr && constant.data.size() == 0 ? deferred->make() : constant.data;
}

/// The same, to be read now. What has to be made lasts only as long as the result.
inline Bytes data_of(const Tensor& constant) { return waiting_data_of(constant).for_a_moment(); }

struct Graph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  /// Adding invalidates references to the other tensors, or nodes.
  TensorId add(Tensor tensor);
  NodeId add(Node node);
  void erase(NodeId id) { nodes[id] = {}; }

  TensorId tensor_count() const { return static_cast<TensorId>(tensors.size()); }
  NodeId node_count() const { return static_cast<NodeId>(nodes.size()); }
};

/// "CONV_2D", or a custom operator's own name.
std::string op_name(const Node& node);

/// For messages: "node 3 'block/conv' (CONV_2D)", named after its first output.
std::string describe_node(const Graph& graph, NodeId id);
/// A message without the description of that node, if it starts with it.
std::string_view without_node(std::string_view message, const Graph& graph, NodeId id);
/// For messages: "tensor 7 'block/weights'".
std::string describe_tensor(const Graph& graph, TensorId id);

std::vector<TensorInfo> tensor_infos(const Graph& graph, const std::vector<TensorId>& ids);

}  // namespace hone
