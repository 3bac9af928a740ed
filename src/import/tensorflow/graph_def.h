// TensorFlow's GraphDef as its file states it. Every text points into that file, which must outlive these.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace hone::tensorflow {

using Ints = std::vector<std::int64_t>;

/// Nothing for a type that Hone lacks, such as strings.
std::optional<DataType> find_type(std::int64_t number);
/// Fails on such a type.
DataType read_type(std::int64_t number);
/// Of a TensorShapeProto; nothing if the rank is unknown.
std::optional<Shape> read_shape(std::string_view message);
/// An entry of a protobuf map.
std::pair<std::string_view, std::string_view> read_entry(std::string_view message);
/// `part` lies in `file`. It is shared if it is aligned for its type, and else copied.
Tensor read_elements(DataType type, const Shape& shape, const Bytes& file, std::string_view part);

struct NodeDef {
  std::string_view name;
  std::string_view op;
  /// "node", "node:1", or in a function "argument" and "node:output:1".
  std::vector<std::string_view> inputs;
  /// The nodes that must run first.
  std::vector<std::string_view> controls;
  std::map<std::string_view, std::string_view> attributes;

  bool has(std::string_view key) const { return attributes.contains(key); }
  /// Files leave out an attribute that has its default, which is `absent`. Booleans and types are integers.
  std::int64_t integer(std::string_view key, std::int64_t absent = 0) const;
  float real(std::string_view key, float absent) const;
  std::string_view text(std::string_view key, std::string_view absent = {}) const;
  Ints integers(std::string_view key) const;
  std::vector<float> reals(std::string_view key) const;
  DataType type(std::string_view key, std::optional<DataType> absent = {}) const;
  /// Of a shape, or of one in a list of them.
  std::optional<Shape> shape(std::string_view key, std::size_t index = 0) const;
  /// The names in an attribute that is a function, or a list of them.
  std::vector<std::string_view> functions(std::string_view key) const;

  /// Of a Const, if they are strings.
  std::optional<std::vector<std::string_view>> strings() const;
  /// Of a Const. One value can stand for many; those bytes are taken from `allowance`.
  Tensor value(const Bytes& file, std::size_t& allowance) const;
};

/// One output of a node; or, with no node, an argument of a function.
struct Port {
  static constexpr int kArgument = -1;

  int node = kArgument;
  int index = 0;

  bool operator==(const Port&) const = default;
  bool operator<(const Port& other) const { return std::pair(node, index) < std::pair(other.node, other.index); }
};

/// The main graph, or a function.
struct Body {
  std::vector<NodeDef> nodes;
  std::unordered_map<std::string_view, int> positions;
  std::unordered_map<std::string_view, int> arguments;
  int argument_count = 0;
  std::vector<std::string_view> results;

  /// These fail if there is no such node.
  int find_node(std::string_view name) const;
  Port find(std::string_view input) const;
  /// What the input is, behind any Identity nodes.
  Port find_source(std::string_view input) const;
};

class GraphDef {
 public:
  /// `message` lies in `file`.
  GraphDef(Bytes file, std::string_view message);
  GraphDef(const GraphDef&) = delete;
  GraphDef& operator=(const GraphDef&) = delete;
  ~GraphDef() = default;

  const Bytes& file() const { return file_; }
  const Body& main() const { return main_; }
  /// The version of the format that wrote it.
  std::int64_t producer() const { return producer_; }
  /// Read on its first use: most are for training.
  const Body& function(std::string_view name);

 private:
  /// See loops.cc.
  void raise_loops();

  Bytes file_;
  /// Those that are not in the file.
  std::deque<std::string> texts_;
  Body main_;
  std::int64_t producer_ = 0;
  std::unordered_map<std::string_view, std::string_view> unread_;
  std::map<std::string_view, Body> functions_;
};

}  // namespace hone::tensorflow
