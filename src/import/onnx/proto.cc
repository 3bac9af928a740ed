#include "import/onnx/proto.h"

#include "import/protobuf.h"
#include "ops/schema/control_flow.h"

namespace hone::onnx {
namespace {

GraphProto parse_graph(std::string_view message, int depth);

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? std::string_view() : domain; }

Attribute parse_attribute(std::string_view message, int depth) {
  constexpr std::int64_t kFloat = 1;
  constexpr std::int64_t kInt = 2;
  Attribute result;
  std::int64_t type = 0;
  for_each_field(message, [&](const Field& field) {
    const std::uint32_t number = field.number();
    if (number == 1) result.name = field.bytes();
    if (number == 2 || number == 7) field.append_to(result.floats);
    if (number == 3 || number == 8) field.append_to(result.ints);
    if (number == 4 || number == 9) result.strings.push_back(field.bytes());
    if (number == 5) result.tensor = field.bytes();
    if (number == 6) result.graph = std::make_shared<GraphProto>(parse_graph(field.bytes(), depth + 1));
    if (number == 20) type = field.integer();
    if (number == 21) result.reference = field.bytes();
  });
  // Writers that follow proto3 leave out a zero.
  if (type == kFloat) result.floats.resize(1);
  if (type == kInt) result.ints.resize(1);
  return result;
}

NodeProto parse_node(std::string_view message, int depth) {
  NodeProto node;
  for_each_field(message, [&](const Field& field) {
    const std::uint32_t number = field.number();
    if (number == 1) node.inputs.push_back(field.bytes());
    if (number == 2) node.outputs.push_back(field.bytes());
    if (number == 3) node.name = field.bytes();
    if (number == 4) node.op = field.bytes();
    if (number == 5) node.attributes.push_back(parse_attribute(field.bytes(), depth));
    if (number == 7) node.domain = plain_domain(field.bytes());
    if (number == 8) node.overload = field.bytes();
  });
  return node;
}

Shape parse_shape(std::string_view message) {
  Shape shape;
  for_each_field(message, [&](const Field& axis) {
    if (axis.number() != 1) return;
    shape.push_back(kUnknownSize);
    for_each_field(axis.bytes(), [&](const Field& field) {
      if (field.number() == 1 && field.integer() >= 0) shape.back() = to_size(field.integer());
    });
  });
  return shape;
}

ValueInfo parse_value_info(std::string_view message) {
  ValueInfo info{.name = find_field(message, 1).value_or("")};
  const std::string_view type = find_field(message, 2).value_or("");
  const std::optional<std::string_view> tensor = find_field(type, 1);
  info.is_tensor = tensor || type.empty();
  for_each_field(tensor.value_or(""), [&](const Field& field) {
    if (field.number() == 1) info.element_type = field.integer();
    if (field.number() == 2) info.shape = parse_shape(field.bytes());
  });
  return info;
}

GraphProto parse_graph(std::string_view message, int depth) {
  require(depth <= kMaxCallDepth, "its graphs are nested more than {} deep", kMaxCallDepth);
  GraphProto graph;
  for_each_field(message, [&](const Field& field) {
    const std::uint32_t number = field.number();
    if (number == 1) graph.nodes.push_back(parse_node(field.bytes(), depth));
    if (number == 2) graph.name = field.bytes();
    if (number == 5) graph.initializers[find_field(field.bytes(), 8).value_or("")] = field.bytes();
    if (number == 11) graph.inputs.push_back(parse_value_info(field.bytes()));
    if (number == 12) graph.outputs.push_back(parse_value_info(field.bytes()));
    if (number == 15) graph.has_sparse_initializers = true;
  });
  return graph;
}

void parse_opset(std::string_view message, std::int64_t& version) {
  if (!plain_domain(find_field(message, 1).value_or("")).empty()) return;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 2) version = field.integer();
  });
}

Function parse_function(std::string_view message) {
  Function function;
  for_each_field(message, [&](const Field& field) {
    const std::uint32_t number = field.number();
    if (number == 1) function.body.name = field.bytes();
    if (number == 4) function.body.inputs.push_back({.name = field.bytes()});
    if (number == 5) function.body.outputs.push_back({.name = field.bytes()});
    if (number == 7) function.body.nodes.push_back(parse_node(field.bytes(), 0));
    if (number == 9) parse_opset(field.bytes(), function.opset);
    if (number == 10) function.domain = plain_domain(field.bytes());
    if (number == 11) function.defaults.push_back(parse_attribute(field.bytes(), 0));
    if (number == 13) function.overload = field.bytes();
  });
  return function;
}

}  // namespace

ModelProto parse_model(std::string_view file) {
  ModelProto model;
  bool has_graph = false;
  for_each_field(file, [&](const Field& field) {
    if (field.number() == 7) {
      model.graph = parse_graph(field.bytes(), 0);
      has_graph = true;
    }
    if (field.number() == 8) parse_opset(field.bytes(), model.opset);
    if (field.number() == 25) model.functions.push_back(parse_function(field.bytes()));
  });
  require(has_graph, "the file is damaged or cut short: it has no graph");
  return model;
}

}  // namespace hone::onnx
