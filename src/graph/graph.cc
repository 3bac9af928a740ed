#include "graph/graph.h"

#include "base/check.h"
#include "base/text.h"
#include "graph/open_shape.h"

namespace hone {
namespace {

void require_one_scale(const Tensor& tensor) {
  const std::size_t count = tensor.quantization.scales.size();
  if (count != 1) fail("{} tensor {} needs one scale, and has {}", type_name(tensor.type), quote(tensor.name), count);
}

}  // namespace

float Tensor::scale() const {
  require_one_scale(*this);
  const float value = quantization.scales[0];
  if (!(value > 0)) fail("tensor {} has scale {}, which must be above 0", quote(name), value);
  return value;
}

std::int32_t Tensor::zero_point() const {
  require_one_scale(*this);
  return static_cast<std::int32_t>(quantization.zero_points[0]);
}

std::byte Tensor::reset_byte() const {
  return static_cast<std::byte>(type == DataType::kInt8 && is_quantized() ? zero_point() : 0);
}

TensorId Graph::add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return tensor_count() - 1;
}

NodeId Graph::add(Node node) {
  nodes.push_back(std::move(node));
  return node_count() - 1;
}

std::string op_name(const Node& node) { return node.op == Op::CUSTOM ? node.custom_name : op_name(node.op); }

std::string describe_node(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  const TensorId first = node.outputs.empty() ? kNoTensor : node.outputs[0];
  const bool named = first >= 0 && first < graph.tensor_count() && !graph.tensors[first].name.empty();
  const auto* origin = node.annotations.find<Origin>();
  return fmt::format("node {}{} ({})", origin != nullptr ? origin->node : id,
                     named ? " " + quote(graph.tensors[first].name) : "",
                     node.op == Op::CUSTOM ? "custom " + quote(node.custom_name) : op_name(node.op));
}

std::string_view without_node(std::string_view message, const Graph& graph, NodeId id) {
  const std::string place = describe_node(graph, id) + ": ";
  return message.substr(message.starts_with(place) ? place.size() : 0);
}

std::string describe_tensor(const Graph& graph, TensorId id) {
  return fmt::format("tensor {} {}", id, quote(graph.tensors[id].name));
}

std::vector<TensorInfo> tensor_infos(const Graph& graph, const std::vector<TensorId>& ids) {
  std::vector<TensorInfo> infos;
  for (const TensorId id : ids) {
    const Tensor& tensor = graph.tensors[id];
    infos.push_back({tensor.name, id, tensor.type, tensor.shape, open_shape(tensor), tensor.quantization,
                     tensor.size_depends_on_data});
  }
  return infos;
}

}  // namespace hone
