#include "graph/validate.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/text.h"
#include "graph/sparsity.h"
#include "graph/topology.h"

namespace hone {
namespace {

void check_quantization(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  const std::size_t count = quantization.scales.size();
  require(quantization.zero_points.size() == count, "has {} scales but {} zero points", count,
          quantization.zero_points.size());
  for (const float scale : quantization.scales) {
    require(std::isfinite(scale) && scale >= 0, "has scale {}, which is negative or not finite", scale);
  }
  if (is_8_bit(tensor.type) || tensor.type == DataType::kInt16) {
    const IntegerRange range = integer_range(tensor.type);
    for (const std::int64_t zero : quantization.zero_points) {
      require(zero >= range.lowest && zero <= range.highest, "has zero point {}, which {} cannot hold", zero,
              type_name(tensor.type));
    }
  }
  const int axis = quantization.axis;
  if (count > 1 && (axis < 0 || axis >= rank_of(tensor.shape) || std::cmp_not_equal(tensor.shape[axis], count))) {
    fail("has {} scales along axis {}, but its shape is {}", count, axis, to_string(tensor.shape));
  }
}

void check_tensor(const Tensor& tensor) {
  require(rank_of(tensor.shape) <= kMaxRank, "has rank {}; the limit is {}", tensor.shape.size(), kMaxRank);
  if (std::any_of(tensor.shape.begin(), tensor.shape.end(), [](std::int32_t size) { return size < 0; })) {
    fail("has a negative size in its shape {}", to_string(tensor.shape));
  }
  require(tensor.signature.empty() || tensor.signature.size() == tensor.shape.size(),
          "has rank {}, but a shape signature of rank {}", tensor.shape.size(), tensor.signature.size());
  const std::size_t needed = tensor.byte_size();
  if (is_ggml(tensor.type)) {
    require(tensor.is_constant() && !tensor.is_variable && !tensor.blocks && !tensor.shape.empty() &&
                tensor.shape.back() % block_elements(tensor.type) == 0,
            "is {}, but no constant whose rows divide into blocks of {}", type_name(tensor.type),
            block_elements(tensor.type));
  }
  if (tensor.sparsity) {
    const std::size_t size = element_size(tensor.type);
    require(size != 0 && !tensor.is_variable && !tensor.blocks, "only a constant of whole bytes can be sparse");
    const std::int64_t stored = count_stored_elements(*tensor.sparsity, tensor.shape);
    require(stored <= kMaxElements && tensor.data.size() == stored * size,
            "holds {} bytes, but its sparsity lists {} elements of {}", tensor.data.size(), stored,
            type_name(tensor.type));
  } else if (tensor.is_constant() && (bit_width(tensor.type) != 0 || is_ggml(tensor.type)) &&
             tensor.data.size() != needed) {
    fail("holds {} bytes, but {} {} needs {}", tensor.data.size(), type_name(tensor.type), to_string(tensor.shape),
         needed);
  }
  check_quantization(tensor);
}

void check_index(const Graph& graph, TensorId id, std::string_view role) {
  require(id >= 0 && id < graph.tensor_count(), "{} index {} is out of range: the graph has {} tensors", role, id,
          graph.tensor_count());
}

void check_blocks(const Graph& graph, const Tensor& tensor) {
  if (!tensor.blocks) return;
  const std::int32_t size = tensor.blocks->block_size;
  require(tensor.is_constant() && !tensor.shape.empty() && size > 0 && tensor.shape.back() % size == 0,
          "has a scale for each {} elements, but is no constant whose rows divide into such blocks", size);
  const auto check_part = [&](TensorId id, std::string_view role) {
    check_index(graph, id, role);
    const Tensor& part = graph.tensors[id];
    require(part.is_constant() && !part.sparsity && !part.blocks && part.elements() == tensor.elements() / size,
            "its {} tensor must be a dense constant of {} elements", role, tensor.elements() / size);
  };
  if (tensor.blocks->scales == kNoTensor && tensor.blocks->scale_data.present()) return;
  check_part(tensor.blocks->scales, "block scale");
  if (tensor.blocks->zero_points != kNoTensor) check_part(tensor.blocks->zero_points, "block zero point");
  const DataType type = graph.tensors[tensor.blocks->scales].type;
  require(type == DataType::kFloat16 || type == DataType::kFloat32, "its block scales are {}, not floats",
          type_name(type));
}

void check_output(const Graph& graph, TensorId id, std::string_view role) {
  check_index(graph, id, role);
  if (graph.tensors[id].sparsity) fail("{} is sparse, and so can be no output", describe_tensor(graph, id));
  if (is_ggml(graph.tensors[id].type)) fail("{} is of blocks, and so can be no output", describe_tensor(graph, id));
}

void check_indices(const Graph& graph) {
  for (const TensorId id : graph.inputs) check_index(graph, id, "graph input");
  for (const TensorId id : graph.outputs) check_output(graph, id, "graph output");
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    in_context([&] { return describe_node(graph, id); },
               [&] {
                 const Node& node = graph.nodes[id];
                 for (const TensorId input : node.inputs) {
                   if (input != kNoTensor) check_index(graph, input, "input");
                 }
                 for (const TensorId output : node.outputs) check_index(graph, output, "output");
                 for (const TensorId inner : node.intermediates) check_index(graph, inner, "intermediate");
               });
  }
}

void check_sources(const Graph& graph) {
  const std::vector<NodeId> producers = find_producers(graph);
  std::vector<bool> is_input(graph.tensors.size());
  for (const TensorId id : graph.inputs) is_input[id] = true;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const bool constant = graph.tensors[id].is_constant();
    if (producers[id] != kNoNode && (is_input[id] || constant)) {
      fail("{} writes {}, which is {}", describe_node(graph, producers[id]), describe_tensor(graph, id),
           constant ? "a constant" : "a graph input");
    }
    if (is_input[id] && constant) fail("{} is both a graph input and a constant", describe_tensor(graph, id));
  }

  const auto has_value = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    return producers[id] != kNoNode || is_input[id] || tensor.is_constant() || tensor.is_variable;
  };
  for (const NodeId node : execution_order(graph)) {
    for (const TensorId id : graph.nodes[node].inputs) {
      if (id != kNoTensor && !has_value(id)) {
        fail("{} reads {}, which nothing writes", describe_node(graph, node), describe_tensor(graph, id));
      }
    }
  }
  for (const TensorId id : graph.outputs) {
    if (!has_value(id)) fail("nothing writes the graph output {}", describe_tensor(graph, id));
  }
}

void check_signature(const Module& module, const Signature& signature) {
  require(signature.graph >= 0 && std::cmp_less(signature.graph, module.graphs.size()),
          "subgraph index {} is out of range: the model has {}", signature.graph, module.graphs.size());
  for (const auto& port : signature.inputs) check_index(module.graphs[signature.graph], port.tensor, "input");
  for (const auto& port : signature.outputs) check_output(module.graphs[signature.graph], port.tensor, "output");
}

}  // namespace

void validate(const Module& module) {
  require(!module.graphs.empty(), "the model has no graph");
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    in_graph(index, [&] {
      const Graph& graph = module.graphs[index];
      for (TensorId id = 0; id < graph.tensor_count(); ++id) {
        in_context([&] { return describe_tensor(graph, id); },
                   [&] {
                     check_tensor(graph.tensors[id]);
                     check_blocks(graph, graph.tensors[id]);
                   });
      }
      check_indices(graph);
      check_sources(graph);
    });
  }
  for (const Signature& signature : module.signatures) {
    in_context([&] { return "signature " + quote(signature.key); }, [&] { check_signature(module, signature); });
  }
}

}  // namespace hone
