// Equal constants become one, and so do equal nodes on equal inputs.

#include <cstring>
#include <map>
#include <unordered_map>

#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

/// Bytes that are equal only for equal values.
class Key {
 public:
  template <class T>
  void add(const T& value) {
    if constexpr (std::ranges::range<T>) {
      add(value.size());
      bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(*value.data()));
    } else {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    }
  }

  void add_encoding(const Tensor& tensor) {
    add(tensor.type);
    add(tensor.quantization.scales);
    add(tensor.quantization.zero_points);
    add(tensor.quantization.axis);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Gives the first constant that it was shown of each value. Comparing stops at the first difference, so weights are
/// hardly read.
class Constants {
 public:
  explicit Constants(const Graph& graph) : graph_(graph), firsts_(graph.tensors.size(), kNoTensor) {}

  TensorId first_like(TensorId id) {
    if (id == kNoTensor || !is_plain_constant(graph_.tensors[id])) return id;
    if (firsts_[id] != kNoTensor) return firsts_[id];
    const Tensor& tensor = graph_.tensors[id];
    Key form;
    form.add_encoding(tensor);
    form.add(tensor.shape);
    return firsts_[id] = known_[form.take()].try_emplace(tensor.data, id).first->second;
  }

 private:
  struct ByValue {
    bool operator()(const Bytes& a, const Bytes& b) const {
      if (a.size() != b.size() || a.size() == 0) return a.size() < b.size();
      // A transpose has the first and the last float of its matrix, and so is seldom made for this.
      const std::size_t word = std::min(a.size(), sizeof(float));
      for (const std::size_t at : {std::size_t{0}, a.size() - word}) {
        const int order = std::memcmp(a.as_stored().first.data() + at, b.as_stored().first.data() + at, word);
        if (order != 0) return order < 0;
      }
      const auto [left, left_order] = a.as_stored();
      const auto [right, right_order] = b.as_stored();
      if (left_order == right_order) {
        const int order = left.data() == right.data() ? 0 : std::memcmp(left.data(), right.data(), a.size());
        if (order == 0 || left_order == Bytes::Order{}) return order < 0;
      }
      return std::memcmp(a.data(), b.data(), a.size()) < 0;
    }
  };

  const Graph& graph_;
  std::vector<TensorId> firsts_;
  std::unordered_map<std::string, std::map<Bytes, TensorId, ByValue>> known_;
};

std::string key_of(const NodeView& node, Constants& constants) {
  Key key;
  key.add(node.op());
  key.add(node.node().custom_name);
  key.add(node.node().custom_options.view());
  key.add(node.input_count());
  for (const TensorId input : node.node().inputs) key.add(constants.first_like(input));
  for (const OptionField& field : find_operator(node.node())->options.fields)
    std::visit([&](const auto& value) { key.add(value); }, field.value_in(node.node().options));
  for (int index = 0; index < node.output_count(); ++index) key.add_encoding(node.output(index));
  return key.take();
}

}  // namespace

int merge_common_nodes(Graph& graph, std::span<const TensorId> kept, const Scope& /*scope*/) {
  Rewriter rewriter(graph, kept);
  Constants constants(graph);
  std::unordered_map<std::string, NodeId> seen;
  return rewriter.sweep([&](const NodeView& node) {
    const auto [entry, is_new] = seen.try_emplace(key_of(node, constants), node.id());
    return !is_new && rewriter.replace(node, std::vector(graph.nodes[entry->second].outputs));
  });
}

int merge_constants(Graph& graph, std::span<const TensorId> kept, const Scope& /*scope*/) {
  Rewriter rewriter(graph, kept);
  Constants constants(graph);
  return rewriter.sweep_all([&](const NodeView& node) {
    bool changed = false;
    for (int index = 0; index < node.input_count(); ++index) {
      const TensorId first = constants.first_like(node.input_id(index));
      if (first == node.input_id(index)) continue;
      rewriter.set_input(node, index, first);
      changed = true;
    }
    return changed;
  });
}

}  // namespace hone
