#include "graph/sparsity.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"

namespace hone {
namespace {

struct Level {
  std::int32_t size;
  /// The dense elements between one index and the next.
  std::int32_t stride;
};

/// In the order of traversal.
std::vector<Level> levels_of(const Sparsity& sparsity, const Shape& shape) {
  const int rank = rank_of(shape);
  const std::vector<std::int32_t>& order = sparsity.traversal_order;
  require(sparsity.block_map.size() <= shape.size() && order.size() == shape.size() + sparsity.block_map.size() &&
              order.size() == sparsity.axes.size(),
          "its sparsity describes {} axes, traverses {} and has {} block axes, which does not fit rank {}",
          sparsity.axes.size(), order.size(), sparsity.block_map.size(), rank);
  std::vector<std::int32_t> all(order.size());
  std::iota(all.begin(), all.end(), 0);
  require(std::is_permutation(order.begin(), order.end(), all.begin()),
          "its sparsity's traversal order {} is no permutation", to_string(order));

  std::vector<Level> by_axis;
  by_axis.reserve(order.size());
  for (int axis = 0; axis < rank; ++axis) {
    by_axis.push_back({shape[axis], static_cast<std::int32_t>(element_count(shape, axis + 1, rank))});
  }
  for (const std::int32_t axis : sparsity.block_map) {
    require(axis >= 0 && axis < rank, "its sparsity cuts axis {} into blocks, but its rank is {}", axis, rank);
    const auto place = std::find(order.begin(), order.end(), static_cast<std::int32_t>(by_axis.size()));
    const std::int32_t block = sparsity.axes[place - order.begin()].dense_size;
    const Level whole = by_axis[axis];
    require(block > 0 && block <= whole.size && whole.size % block == 0,
            "its sparsity has blocks of {} along an axis of {}", block, whole.size);
    by_axis[axis] = {whole.size / block, whole.stride * block};
    by_axis.push_back({block, whole.stride});
  }
  std::vector<Level> levels(order.size());
  std::transform(order.begin(), order.end(), levels.begin(), [&](std::int32_t axis) { return by_axis[axis]; });
  return levels;
}

}  // namespace

std::int64_t count_stored_elements(const Sparsity& sparsity, const Shape& shape) {
  const std::vector<Level> levels = levels_of(sparsity, shape);
  std::int64_t count = 1;
  for (std::size_t index = 0; index < levels.size(); ++index) {
    const Sparsity::Axis& axis = sparsity.axes[index];
    const std::int32_t size = levels[index].size;
    if (!axis.is_compressed) {
      require(axis.dense_size == size, "its sparsity gives size {} to an axis of {}", axis.dense_size, size);
      count *= size;
      continue;
    }
    require(std::cmp_equal(axis.segments.size(), count + 1) && axis.segments.front() == 0 &&
                std::is_sorted(axis.segments.begin(), axis.segments.end()) &&
                std::cmp_equal(axis.segments.back(), axis.indices.size()),
            "its sparsity's segments do not divide {} indices among {} rows", axis.indices.size(), count);
    for (const std::int32_t at : axis.indices) {
      require(at >= 0 && at < size, "its sparsity has index {} on an axis of {}", at, size);
    }
    count = axis.segments.back();
    require(count <= element_count(shape), "its sparsity has more indices than it has elements");
  }
  return count;
}

std::vector<std::int32_t> dense_positions(const Tensor& tensor) {
  if (tensor.elements() == 0) return {};
  const std::vector<Level> levels = levels_of(*tensor.sparsity, tensor.shape);
  std::vector<std::int32_t> positions = {0};
  for (std::size_t index = 0; index < levels.size(); ++index) {
    const Sparsity::Axis& axis = tensor.sparsity->axes[index];
    std::vector<std::int32_t> deeper;
    for (std::size_t row = 0; row < positions.size(); ++row) {
      const int end = axis.is_compressed ? axis.segments[row + 1] : axis.dense_size;
      for (int at = axis.is_compressed ? axis.segments[row] : 0; at < end; ++at) {
        deeper.push_back(positions[row] + (axis.is_compressed ? axis.indices[at] : at) * levels[index].stride);
      }
    }
    positions = std::move(deeper);
  }
  return positions;
}

void densify_for_readers(Graph& graph) {
  std::vector<TensorId> dense_forms(graph.tensors.size(), kNoTensor);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (graph.nodes[id].op == Op::DENSIFY) continue;
    for (std::size_t index = 0; index < graph.nodes[id].inputs.size(); ++index) {
      const TensorId input = graph.nodes[id].inputs[index];
      if (input == kNoTensor || !graph.tensors[input].sparsity) continue;
      if (dense_forms[input] == kNoTensor) {
        const Tensor& sparse = graph.tensors[input];
        dense_forms[input] = graph.add(Tensor{.name = sparse.name + "/dense",
                                              .type = sparse.type,
                                              .shape = sparse.shape,
                                              .quantization = sparse.quantization});
        graph.add(Node{.op = Op::DENSIFY, .inputs = {input}, .outputs = {dense_forms[input]}});
      }
      graph.nodes[id].inputs[index] = dense_forms[input];
    }
  }
}

}  // namespace hone
