#include "import/tensorflow/graph_def.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/parse_number.h"
#include "base/text.h"
#include "import/protobuf.h"

namespace hone::tensorflow {
namespace {

constexpr std::int64_t kString = 7;

/// The fields of an AttrValue, and of its list.
enum Slot : std::uint32_t { kList = 1, kText, kInteger, kReal, kBoolean, kType, kShape, kTensor, kListed, kFunction };
enum TensorField : std::uint8_t {
  kDtype = 1,
  kTensorShape = 2,
  kTensorContent = 4,
  kFloatVal = 5,
  kDoubleVal = 6,
  kIntVal = 7,
  kStringVal = 8,
  kScomplexVal = 9,
  kInt64Val = 10,
  kBoolVal = 11,
  kDcomplexVal = 12,
  kHalfVal = 13,
  kUInt32Val = 16,
  kUInt64Val = 17
};
/// Of an entry of a map; and the first field of a function's signature, or of a reference to it.
enum EntryField : std::uint8_t { kKey = 1, kValue = 2, kFunctionName = 1 };

std::string_view field_of(std::string_view message, std::uint32_t number) {
  return find_field(message, number).value_or(std::string_view());
}

/// Visits the value of an attribute, or each of its list.
void for_each_value(const NodeDef& node, std::string_view key, const std::function<void(const Field&)>& visit) {
  const auto found = node.attributes.find(key);
  if (found == node.attributes.end()) return;
  for_each_field(found->second, [&](const Field& field) {
    if (field.is(kList)) return for_each_field(field.bytes(), visit);
    visit(field);
  });
}

void add_node(Body& body, std::string_view message) {
  enum { kName = 1, kOp = 2, kInput = 3, kAttr = 5 };
  NodeDef node;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kName)) node.name = field.bytes();
    if (field.is(kOp)) node.op = field.bytes();
    if (field.is(kInput) && field.bytes().starts_with('^')) node.controls.push_back(field.bytes().substr(1));
    if (field.is(kInput) && !field.bytes().starts_with('^')) node.inputs.push_back(field.bytes());
    if (field.is(kAttr)) node.attributes.insert(read_entry(field.bytes()));
  });
  require(body.positions.emplace(node.name, body.nodes.size()).second, "two nodes are named {}", quote(node.name));
  body.nodes.push_back(std::move(node));
}

Body read_function(std::string_view message) {
  enum { kSignature = 1, kNodeDef = 3, kRet = 4, kInputArg = 2, kOutputArg = 3, kArgName = 1 };
  Body body;
  std::map<std::string_view, std::string_view> returned;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kNodeDef)) add_node(body, field.bytes());
    if (field.is(kRet)) returned.insert(read_entry(field.bytes()));
  });
  for_each_field(field_of(message, kSignature), [&](const Field& field) {
    if (field.is(kInputArg)) body.arguments.emplace(field_of(field.bytes(), kArgName), body.argument_count++);
    if (field.is(kOutputArg)) body.results.push_back(returned[field_of(field.bytes(), kArgName)]);
  });
  return body;
}

/// A function names a node's output where the main graph numbers it. The names are those of TensorFlow's operators.
int first_output(std::string_view op, std::string_view output) {
  struct Later {
    std::string_view op;
    std::string_view output;
    int index;
  };
  constexpr std::array<Later, 21> kLaterOutputs = {{{"CombinedNonMaxSuppression", "nmsed_scores", 1},
                                                    {"CombinedNonMaxSuppression", "nmsed_classes", 2},
                                                    {"CombinedNonMaxSuppression", "valid_detections", 3},
                                                    {"StatelessRandomGetKeyCounter", "counter", 1},
                                                    {"StatelessRandomGetKeyCounterAlg", "alg", 2},
                                                    {"TensorListConcat", "lengths", 1},
                                                    {"UniqueWithCounts", "count", 2},
                                                    {"FusedBatchNorm", "batch_mean", 1},
                                                    {"FusedBatchNorm", "batch_variance", 2},
                                                    {"FusedBatchNorm", "reserve_space_1", 3},
                                                    {"FusedBatchNorm", "reserve_space_2", 4},
                                                    {"FusedBatchNorm", "reserve_space_3", 5},
                                                    {"Merge", "value_index", 1},
                                                    {"NonMaxSuppressionV4", "valid_outputs", 1},
                                                    {"NonMaxSuppressionV5", "selected_scores", 1},
                                                    {"NonMaxSuppressionV5", "valid_outputs", 2},
                                                    {"Switch", "output_true", 1},
                                                    {"TensorArrayV3", "flow", 1},
                                                    {"TopK", "indices", 1},
                                                    {"Unique", "idx", 1},
                                                    {"MaxPoolWithArgmax", "argmax", 1}}};
  for (const Later& later : kLaterOutputs) {
    if (op.starts_with(later.op) && output == later.output) return later.index;
  }
  return 0;
}

/// The values that a TensorProto lists, as the bytes of its type.
std::vector<std::byte> listed_bytes(std::string_view message, DataType type) {
  Ints integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kFloatVal, kScomplexVal)) field.append_to(floats);
    if (field.is(kDoubleVal, kDcomplexVal)) field.append_to(doubles);
    if (field.is(kIntVal, kInt64Val, kBoolVal, kHalfVal, kUInt32Val, kUInt64Val)) field.append_to(integers);
  });
  const auto copy = [](std::span<const std::byte> bytes) { return std::vector(bytes.begin(), bytes.end()); };
  if (type == DataType::kFloat32 || type == DataType::kComplex64) return copy(std::as_bytes(std::span(floats)));
  if (type == DataType::kFloat64 || type == DataType::kComplex128) return copy(std::as_bytes(std::span(doubles)));
  std::vector<std::byte> bytes(integers.size() * element_size(type));
  for (std::size_t index = 0; index < integers.size(); ++index) {
    const std::int64_t value = type == DataType::kBool && integers[index] != 0 ? 1 : integers[index];
    std::memcpy(&bytes[index * element_size(type)], &value, element_size(type));
  }
  return bytes;
}

std::string_view tensor_message(const NodeDef& node) {
  require(node.has("value"), "it has no value");
  return field_of(node.attributes.at("value"), kTensor);
}

std::int64_t tensor_type(std::string_view message) {
  std::int64_t type = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kDtype)) type = field.integer();
  });
  return type;
}

}  // namespace

std::optional<DataType> find_type(std::int64_t number) {
  using enum DataType;
  static const std::map<std::int64_t, DataType> kTypes = {
      {1, kFloat32}, {2, kFloat64},     {3, kInt32},    {4, kUInt8},   {5, kInt16},
      {6, kInt8},    {8, kComplex64},   {9, kInt64},    {10, kBool},   {14, kBFloat16},
      {17, kUInt16}, {18, kComplex128}, {19, kFloat16}, {22, kUInt32}, {23, kUInt64}};
  const auto found = kTypes.find(number);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

DataType read_type(std::int64_t number) {
  require(number != kString, "strings are not supported");
  const std::optional<DataType> type = find_type(number);
  if (!type) fail("TensorFlow's type {} is not supported", number);
  return *type;
}

std::optional<Shape> read_shape(std::string_view message) {
  enum { kDim = 2, kUnknownRank = 3, kDimSize = 1 };
  Shape shape;
  bool has_rank = true;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kUnknownRank)) has_rank = field.integer() == 0;
    if (!field.is(kDim)) return;
    std::int32_t& size = shape.emplace_back();
    for_each_field(field.bytes(), [&](const Field& part) {
      if (part.is(kDimSize)) size = part.integer() < 0 ? kUnknownSize : to_size(part.integer());
    });
  });
  require(rank_of(shape) <= kMaxRank, "a tensor has rank {}; the limit is {}", shape.size(), kMaxRank);
  return has_rank ? std::optional(shape) : std::nullopt;
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  return {field_of(message, kKey), field_of(message, kValue)};
}

Tensor read_elements(DataType type, const Shape& shape, const Bytes& file, std::string_view part) {
  Tensor tensor{.type = type, .shape = shape};
  require(is_known(shape) && part.size() == tensor.byte_size(), "it has {} bytes, which do not make {} {}", part.size(),
          type_name(type), to_string(shape));
  const Bytes stored = file.slice(part.data() - file.text().data(), part.size());
  require(type != DataType::kBool || std::ranges::all_of(part, [](char value) { return value == 0 || value == 1; }),
          "a boolean is neither 0 nor 1");
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(stored.data()) % element_size(type) == 0;
  tensor.data = is_aligned ? stored : Bytes::copy_of(stored.view());
  if (!is_aligned) stored.release_pages();
  return tensor;
}

std::int64_t NodeDef::integer(std::string_view key, std::int64_t absent) const {
  const Ints values = integers(key);
  return values.empty() ? absent : values[0];
}

float NodeDef::real(std::string_view key, float absent) const {
  const std::vector<float> values = reals(key);
  return values.empty() ? absent : values[0];
}

std::string_view NodeDef::text(std::string_view key, std::string_view absent) const {
  return has(key) ? field_of(attributes.at(key), kText) : absent;
}

Ints NodeDef::integers(std::string_view key) const {
  Ints values;
  for_each_value(*this, key, [&](const Field& field) {
    if (field.is(kInteger, kBoolean, kType)) field.append_to(values);
  });
  return values;
}

std::vector<float> NodeDef::reals(std::string_view key) const {
  std::vector<float> values;
  for_each_value(*this, key, [&](const Field& field) {
    if (field.is(kReal)) field.append_to(values);
  });
  return values;
}

DataType NodeDef::type(std::string_view key, std::optional<DataType> absent) const {
  if (!has(key) && absent) return *absent;
  require(has(key), "it lacks the attribute '{}'", key);
  return read_type(integer(key));
}

std::optional<Shape> NodeDef::shape(std::string_view key, std::size_t index) const {
  std::vector<std::string_view> shapes;
  for_each_value(*this, key, [&](const Field& field) {
    if (field.is(kShape)) shapes.push_back(field.bytes());
  });
  return index < shapes.size() ? read_shape(shapes[index]) : std::nullopt;
}

std::vector<std::string_view> NodeDef::functions(std::string_view key) const {
  std::vector<std::string_view> names;
  for_each_value(*this, key, [&](const Field& field) {
    if (field.is(kFunction, kListed)) names.push_back(field_of(field.bytes(), kFunctionName));
  });
  return names;
}

std::optional<std::vector<std::string_view>> NodeDef::strings() const {
  const std::string_view message = tensor_message(*this);
  if (tensor_type(message) != kString) return std::nullopt;
  std::vector<std::string_view> values;
  for_each_field(message, [&](const Field& field) {
    if (field.is(kStringVal)) values.push_back(field.bytes());
  });
  return values;
}

Tensor NodeDef::value(const Bytes& file, std::size_t& allowance) const {
  const std::string_view message = tensor_message(*this);
  const DataType type = read_type(tensor_type(message));
  const Shape shape = read_shape(field_of(message, kTensorShape)).value_or(Shape{kUnknownSize});
  require(is_known(shape), "its value has no whole shape");
  if (const std::string_view content = field_of(message, kTensorContent); !content.empty()) {
    return read_elements(type, shape, file, content);
  }
  // The last value that is listed fills the rest; with none, 0 does.
  Tensor tensor{.type = type, .shape = shape};
  std::vector<std::byte> bytes = listed_bytes(message, type);
  const std::size_t listed = bytes.size();
  const std::size_t width = element_size(type);
  require(listed <= tensor.byte_size() && listed % width == 0, "it lists too many values for {}", to_string(shape));
  require(tensor.byte_size() - listed <= allowance, "the constants that repeat one value are too large in all");
  allowance -= tensor.byte_size() - listed;
  bytes.resize(tensor.byte_size());
  for (std::size_t at = listed; listed > 0 && at < bytes.size(); ++at) bytes[at] = bytes[at - width];
  tensor.data = Bytes(std::move(bytes));
  return tensor;
}

int Body::find_node(std::string_view name) const {
  const auto found = positions.find(name);
  if (found == positions.end()) fail("there is no node {}", quote(name));
  return found->second;
}

Port Body::find(std::string_view input) const {
  if (const auto argument = arguments.find(input); argument != arguments.end()) {
    return {Port::kArgument, argument->second};
  }
  const std::size_t first = input.find(':');
  if (first == std::string_view::npos) return {find_node(input), 0};
  const std::size_t last = input.rfind(':');
  const int node = find_node(input.substr(0, first));
  const auto index = parse_number<std::uint16_t>(input.substr(last + 1));
  require(index.has_value(), "{} names no output", quote(input));
  if (first == last) return {node, *index};
  return {node, first_output(nodes[node].op, input.substr(first + 1, last - first - 1)) + *index};
}

Port Body::find_source(std::string_view input) const {
  // Exporters put a few in a row. The limit ends a cycle.
  constexpr int kMostSteps = 64;
  Port port = find(input);
  for (int step = 0; step < kMostSteps && port.node != Port::kArgument; ++step) {
    const NodeDef& node = nodes[port.node];
    if ((node.op != "Identity" && node.op != "IdentityN") || port.index >= std::ssize(node.inputs)) break;
    port = find(node.inputs[port.index]);
  }
  return port;
}

GraphDef::GraphDef(Bytes file, std::string_view message) : file_(std::move(file)) {
  enum { kNode = 1, kLibrary = 2, kVersions = 4, kLibraryFunction = 1, kSignature = 1, kProducer = 1 };
  for_each_field(message, [&](const Field& field) {
    if (field.is(kNode)) add_node(main_, field.bytes());
    if (!field.is(kLibrary, kVersions)) return;
    for_each_field(field.bytes(), [&](const Field& part) {
      if (field.is(kLibrary) && part.is(kLibraryFunction))
        unread_.emplace(field_of(field_of(part.bytes(), kSignature), kFunctionName), part.bytes());
      if (field.is(kVersions) && part.is(kProducer)) producer_ = part.integer();
    });
  });
  require(!main_.nodes.empty(), "the graph has no nodes");
  raise_loops();
}

const Body& GraphDef::function(std::string_view name) {
  if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
  const auto message = unread_.find(name);
  if (message == unread_.end()) fail("there is no function {}", quote(name));
  return functions_.emplace(message->first, read_function(message->second)).first->second;
}

}  // namespace hone::tensorflow
