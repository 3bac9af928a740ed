#include "tools/compare/matching.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "graph/topology.h"
#include "import/tensorflow/tensorflow.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// For each input, or each output, all that it is called.
using EdgeNames = std::vector<std::vector<std::string_view>>;

EdgeNames edge_names(const Entry& entry, std::vector<TensorId> Graph::*edges,
                     std::vector<Signature::Port> Signature::*ports) {
  EdgeNames names;
  for (const TensorId id : entry.graph().*edges) {
    const Tensor& tensor = entry.graph().tensors[id];
    names.push_back({tensor.name});
    if (const auto* other = tensor.annotations.find<tensorflow::EdgeName>()) names.back().emplace_back(other->name);
    for (const Signature& signature : entry.module->signatures) {
      for (const Signature::Port& port : signature.*ports) {
        if (signature.graph == entry.index && port.tensor == id) names.back().emplace_back(port.name);
      }
    }
  }
  return names;
}

/// For each of `wanted` its position in `given`, unless one is missing.
std::optional<std::vector<std::size_t>> find_by_name(const EdgeNames& wanted, const EdgeNames& given) {
  std::vector<std::size_t> positions;
  std::vector<bool> taken(given.size());
  // With names in the same order, no search then goes past its first step.
  std::size_t first_free = 0;
  for (const auto& names : wanted) {
    while (first_free < given.size() && taken[first_free]) ++first_free;
    std::size_t at = first_free;
    while (at < given.size() && (taken[at] || std::ranges::find_first_of(names, given[at]) == names.end())) ++at;
    if (at == given.size()) return std::nullopt;
    taken[at] = true;
    positions.push_back(at);
  }
  return positions;
}

void require_equal_counts(const Entry& a, std::size_t count_a, const Entry& b, std::size_t count_b,
                          std::string_view noun) {
  require(count_a == count_b, "{} has {}, but {} has {}", a.module->source, count_of(count_a, noun), b.module->source,
          count_b);
}

std::vector<std::size_t> in_order(std::size_t count) {
  std::vector<std::size_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

/// A name that several tensors have says nothing, and maps to kNoTensor.
std::map<std::string_view, TensorId> computed_tensors(const Graph& graph) {
  std::map<std::string_view, TensorId> tensors;
  for (const NodeId node : execution_order(graph)) {
    for (const TensorId id : graph.nodes[node].outputs) {
      const Tensor& tensor = graph.tensors[id];
      if (tensor.name.empty() || bit_width(tensor.type) < 8) continue;
      if (!tensors.emplace(tensor.name, id).second) tensors[tensor.name] = kNoTensor;
    }
  }
  return tensors;
}

}  // namespace

std::vector<std::size_t> match_inputs(const Entry& a, const Entry& b) {
  const EdgeNames names_a = edge_names(a, &Graph::inputs, &Signature::inputs);
  const EdgeNames names_b = edge_names(b, &Graph::inputs, &Signature::inputs);
  require_equal_counts(a, names_a.size(), b, names_b.size(), "input");
  return find_by_name(names_b, names_a).value_or(in_order(names_a.size()));
}

std::vector<TensorPair> match_outputs(const Entry& a, const Entry& b) {
  const EdgeNames names_a = edge_names(a, &Graph::outputs, &Signature::outputs);
  const EdgeNames names_b = edge_names(b, &Graph::outputs, &Signature::outputs);
  std::vector<std::size_t> in_a = in_order(std::min(names_a.size(), names_b.size()));
  std::vector<std::size_t> in_b = in_a;
  if (const auto found = find_by_name(names_a, names_b)) {
    in_b = *found;
  } else if (const auto some = find_by_name(names_b, names_a)) {
    in_a = *some;
  } else {
    require_equal_counts(a, names_a.size(), b, names_b.size(), "output");
  }
  std::vector<TensorPair> pairs(in_a.size());
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    pairs[index] = {a.graph().outputs[in_a[index]], b.graph().outputs[in_b[index]]};
  }
  return pairs;
}

std::vector<TensorPair> match_layers(const Graph& a, const Graph& b) {
  const std::map<std::string_view, TensorId> in_a = computed_tensors(a);
  const std::map<std::string_view, TensorId> in_b = computed_tensors(b);
  std::vector<TensorPair> pairs;
  for (const NodeId node : execution_order(a)) {
    for (const TensorId id : a.nodes[node].outputs) {
      const auto own = in_a.find(a.tensors[id].name);
      const auto other = in_b.find(a.tensors[id].name);
      if (own == in_a.end() || own->second != id || other == in_b.end() || other->second == kNoTensor) continue;
      pairs.push_back({id, other->second});
    }
  }
  return pairs;
}

Shape relayout(Shape shape, Relayout move) {
  if (move == Relayout::kChannelsLast) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  if (move == Relayout::kChannelsFirst) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

std::vector<double> relayout(std::vector<double> values, const Shape& shape, Relayout move) {
  if (move == Relayout::kNone || values.empty()) return values;
  // Either move transposes one matrix for each index of the first axis.
  const std::size_t size = values.size() / shape[0];
  const std::size_t columns = move == Relayout::kChannelsFirst ? shape.back() : size / shape[1];
  const std::size_t rows = size / columns;
  std::vector<double> moved(values.size());
  for (std::size_t start = 0; start < values.size(); start += size) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        moved[start + column * rows + row] = values[start + row * columns + column];
      }
    }
  }
  return moved;
}

std::vector<Relayout> find_relayouts(const Shape& from, const Shape& to) {
  const auto fits = [](std::int32_t x, std::int32_t y) { return x == y || x == kUnknownSize || y == kUnknownSize; };
  std::vector<Relayout> moves;
  for (const Relayout move : {Relayout::kNone, Relayout::kChannelsLast, Relayout::kChannelsFirst}) {
    if (move != Relayout::kNone && from.size() < 3) break;
    if (std::ranges::equal(relayout(from, move), to, fits)) moves.push_back(move);
  }
  const auto squeezed = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  if (moves.empty() && squeezed(from) == squeezed(to)) moves.push_back(Relayout::kNone);
  return moves;
}

}  // namespace hone::tools
