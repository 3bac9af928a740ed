// What an operator's rules and kernels see of a node.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

class NodeView {
 public:
  NodeView(const Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  const Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const { return graph_->nodes[id_]; }
  Op op() const { return node().op; }

  int input_count() const { return static_cast<int>(node().inputs.size()); }
  int output_count() const { return static_cast<int>(node().outputs.size()); }
  bool has_input(int index) const { return index < input_count() && node().inputs[index] != kNoTensor; }
  TensorId input_id(int index) const { return node().inputs[index]; }
  TensorId output_id(int index = 0) const { return node().outputs[index]; }
  const Tensor& input(int index) const { return graph_->tensors[input_id(index)]; }
  const Tensor& output(int index = 0) const { return graph_->tensors[output_id(index)]; }

  template <class T>
  T option(const OptionKey<T>& key) const {
    return node().options.get(key);
  }

  /// The values of an INT32 or INT64 input. It is a constant if the shape rule asked for them.
  std::vector<std::int64_t> constant_ints(int index) const;

  /// Runs `body`, and names the node in an error that it raises.
  template <class Body>
  decltype(auto) blame(const Body& body) const {
    return in_context([this] { return describe_node(*graph_, id_); }, body);
  }

 private:
  const Graph* graph_;
  NodeId id_;
};

/// Widens INT32 or INT64 data.
std::vector<std::int64_t> read_ints(DataType type, const Bytes& data);

/// The buffers of one call, in the order of the node's inputs and outputs. An input that is left out is null.
struct Operands {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;

  template <class T>
  const T* in(std::size_t index) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  /// An input that is a variable tensor, which the kernel may update.
  template <class T>
  T* state(std::size_t index) const {
    return const_cast<T*>(in<T>(index));
  }
  template <class T>
  T* out(std::size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// A node made ready for its shapes. It holds no reference to the graph, and serves one plan, so it may own scratch
/// memory.
using Kernel = std::function<void(const Operands&)>;

}  // namespace hone
