#include "import/onnx/proto.h"

#include "import/protobuf.h"
#include "ops/schema/control_flow.h"

namespace hone::onnx {
namespace {

GraphProto parse_graph(std::string_view message, int depth);

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? std::string_view() : domain; }

Attribute parse_attribute(std::string_view message, int depth) {
  enum {
    kName = 1,
    kF = 2,
    kI = 3,
    kS = 4,
    kT = 5,
    kG = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kType = 20,
    kRefAttrName = 21
  };
  constexpr std::int64_t kFloat = 1;
  constexpr std::int64_t kInt = 2;
  Attribute result;
  std::int64_t type = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kName)) result.name = field.bytes();
    if (field.is(kF, kFloats)) field.append_to(result.floats);
    if (field.is(kI, kInts)) field.append_to(result.ints);
    if (field.is(kS, kStrings)) result.strings.push_back(field.bytes());
    if (field.is(kT)) result.tensor = field.bytes();
    if (field.is(kG)) result.graph = std::make_shared<GraphProto>(parse_graph(field.bytes(), depth + 1));
    if (field.is(kType)) type = field.integer();
    if (field.is(kRefAttrName)) result.reference = field.bytes();
  });
  // Writers that follow proto3 leave out a zero.
  if (type == kFloat) result.floats.resize(1);
  if (type == kInt) result.ints.resize(1);
  return result;
}

NodeProto parse_node(std::string_view message, int depth) {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7, kOverload = 8 };
  NodeProto node;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kInput)) node.inputs.push_back(field.bytes());
    if (field.is(kOutput)) node.outputs.push_back(field.bytes());
    if (field.is(kName)) node.name = field.bytes();
    if (field.is(kOpType)) node.op = field.bytes();
    if (field.is(kAttribute)) node.attributes.push_back(parse_attribute(field.bytes(), depth));
    if (field.is(kDomain)) node.domain = plain_domain(field.bytes());
    if (field.is(kOverload)) node.overload = field.bytes();
  });
  return node;
}

Shape parse_shape(std::string_view message, Names& names) {
  enum { kDim = 1, kDimValue = 1, kDimParam = 2 };
  Shape shape;
  for_each_field(message, [&](const Field& axis) {
    if (!axis.is(kDim)) return;
    shape.push_back(kUnknownSize);
    names.push_back(find_field(axis.bytes(), kDimParam).value_or(""));
    for_each_field(axis.bytes(), [&](const Field& field) {
      if (field.is(kDimValue) && field.integer() >= 0) shape.back() = to_size(field.integer());
    });
  });
  return shape;
}

ValueInfo parse_value_info(std::string_view message) {
  enum { kName = 1, kType = 2, kTensorType = 1, kElemType = 1, kShape = 2 };
  ValueInfo info{.name = find_field(message, kName).value_or("")};
  const std::string_view type = find_field(message, kType).value_or("");
  const std::optional<std::string_view> tensor = find_field(type, kTensorType);
  info.is_tensor = tensor || type.empty();
  for_each_field(tensor.value_or(""), [&](const Field& field) {
    if (field.is(kElemType)) info.element_type = field.integer();
    if (field.is(kShape)) info.shape = parse_shape(field.bytes(), info.size_names = {});
  });
  return info;
}

GraphProto parse_graph(std::string_view message, int depth) {
  enum { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15, kTensorName = 8 };
  require(depth <= kMaxCallDepth, "its graphs are nested more than {} deep", kMaxCallDepth);
  GraphProto graph;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kNode)) graph.nodes.push_back(parse_node(field.bytes(), depth));
    if (field.is(kName)) graph.name = field.bytes();
    if (field.is(kInitializer)) graph.initializers[find_field(field.bytes(), kTensorName).value_or("")] = field.bytes();
    if (field.is(kInput)) graph.inputs.push_back(parse_value_info(field.bytes()));
    if (field.is(kOutput)) graph.outputs.push_back(parse_value_info(field.bytes()));
    if (field.is(kSparseInitializer)) graph.has_sparse_initializers = true;
  });
  return graph;
}

void parse_opset(std::string_view message, std::int64_t& version) {
  enum { kDomain = 1, kVersion = 2 };
  if (!plain_domain(find_field(message, kDomain).value_or("")).empty()) return;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kVersion)) version = field.integer();
  });
}

Function parse_function(std::string_view message) {
  enum {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kNode = 7,
    kOpsetImport = 9,
    kDomain = 10,
    kAttribute = 11,
    kOverload = 13
  };
  Function function;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kName)) function.body.name = field.bytes();
    if (field.is(kInput)) function.body.inputs.push_back({.name = field.bytes()});
    if (field.is(kOutput)) function.body.outputs.push_back({.name = field.bytes()});
    if (field.is(kNode)) function.body.nodes.push_back(parse_node(field.bytes(), 0));
    if (field.is(kOpsetImport)) parse_opset(field.bytes(), function.opset);
    if (field.is(kDomain)) function.domain = plain_domain(field.bytes());
    if (field.is(kAttribute)) function.defaults.push_back(parse_attribute(field.bytes(), 0));
    if (field.is(kOverload)) function.overload = field.bytes();
  });
  return function;
}

}  // namespace

ModelProto parse_model(std::string_view file) {
  enum {
    kProducer = 2,
    kDomain = 4,
    kVersion = 5,
    kDocString = 6,
    kGraph = 7,
    kOpsetImport = 8,
    kProperty = 14,
    kFunctions = 25,
    kKey = 1,
    kValue = 2
  };
  ModelProto model;
  bool has_graph = false;
  for_each_field(file, [&](const Field& field) {
    if (field.is(kGraph)) {
      model.graph = parse_graph(field.bytes(), 0);
      has_graph = true;
    }
    if (field.is(kOpsetImport)) parse_opset(field.bytes(), model.opset);
    if (field.is(kProducer)) model.producer = field.bytes();
    if (field.is(kDomain)) model.domain = field.bytes();
    if (field.is(kVersion)) model.version = field.integer();
    if (field.is(kDocString)) model.description = field.bytes();
    if (field.is(kProperty))
      model.properties[find_field(field.bytes(), kKey).value_or("")] = find_field(field.bytes(), kValue).value_or("");
    if (field.is(kFunctions)) model.functions.push_back(parse_function(field.bytes()));
  });
  require(has_graph, "the file is damaged or cut short: it has no graph");
  return model;
}

}  // namespace hone::onnx
