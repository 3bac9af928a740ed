// The parts of ONNX's messages that Hone reads. Every string points into the file.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace hone::onnx {

using Names = std::vector<std::string_view>;

struct GraphProto;

struct Attribute {
  std::string_view name;
  /// In a function: the attribute of the call that stands here.
  std::string_view reference;
  /// A single value is a list of one.
  std::vector<std::int64_t> ints;
  std::vector<float> floats;
  Names strings;
  /// A TensorProto.
  std::optional<std::string_view> tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  /// Empty for ONNX's own.
  std::string_view domain;
  std::string_view op;
  std::string_view overload;
  /// An empty name is one that is left out.
  Names inputs;
  Names outputs;
  std::vector<Attribute> attributes;
};

struct ValueInfo {
  std::string_view name;
  /// A sequence, map or optional otherwise.
  bool is_tensor = true;
  /// 0 if it is not stated.
  std::int64_t element_type = 0;
  std::optional<Shape> shape;
  /// For each axis; empty where it has none.
  Names size_names;
};

struct GraphProto {
  std::string_view name;
  std::vector<NodeProto> nodes;
  /// TensorProtos, by name.
  std::map<std::string_view, std::string_view> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  bool has_sparse_initializers = false;
};

struct Function {
  std::string_view domain;
  std::string_view overload;
  /// Its name is the function's.
  GraphProto body;
  std::vector<Attribute> defaults;
  /// Of ONNX's own operators; 0 if none is stated.
  std::int64_t opset = 0;
};

struct ModelProto {
  GraphProto graph;
  std::vector<Function> functions;
  std::int64_t opset = 0;
  /// These only describe it.
  std::string_view producer;
  std::string_view domain;
  std::string_view description;
  std::optional<std::int64_t> version;
  std::map<std::string_view, std::string_view> properties;
};

ModelProto parse_model(std::string_view file);

/// Fails on a type that TFLite lacks, and names it.
DataType element_type(std::int64_t code);

/// On a constant of four or two bits, which is held in bytes.
struct WidenedBits {};

/// The bytes of a model, and the files beside it that hold its external data.
class TensorStore {
 public:
  /// Without a folder, external data is refused.
  TensorStore(Bytes file, std::optional<std::filesystem::path> folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  Tensor decode(std::string_view message);
  /// Takes the pages that were read out of this process's memory.
  void release_pages();
  /// Of the external files that have been read.
  std::size_t external_bytes() const;

 private:
  Bytes external_data(const std::map<std::string_view, std::string_view>& keys);

  Bytes file_;
  std::optional<std::filesystem::path> folder_;
  std::map<std::string_view, Bytes> external_files_;
  std::vector<Bytes> read_;
};

}  // namespace hone::onnx
