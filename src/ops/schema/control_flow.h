// Operators that call other graphs of their module, or use its resource variables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "ops/schema/infer_shapes.h"

namespace hone {

namespace opt {
inline constexpr OptionKey<std::int32_t> then_graph{"then_subgraph_index"};
inline constexpr OptionKey<std::int32_t> else_graph{"else_subgraph_index"};
inline constexpr OptionKey<std::int32_t> condition_graph{"cond_subgraph_index"};
inline constexpr OptionKey<std::int32_t> body_graph{"body_subgraph_index"};
inline constexpr OptionKey<std::int32_t> init_graph{"init_subgraph_index"};
inline constexpr OptionKey<std::int32_t> decomposition_graph{"decomposition_subgraph_index"};
inline constexpr OptionKey<std::string> composite_name{"name"};
inline constexpr OptionKey<std::string> composite_attributes{"composite_attributes"};
inline constexpr OptionKey<std::int32_t> composite_version{"version"};
inline constexpr OptionKey<std::string> container{"container"};
inline constexpr OptionKey<std::string> shared_name{"shared_name"};
}  // namespace opt

inline constexpr int kMaxCallDepth = 32;
/// More different calls than any real model makes; a graph built to double them at each level ends here.
inline constexpr int kMaxInferredCalls = 4096;

/// The graphs that a node calls: for IF the branches, for WHILE the condition and the body.
std::vector<int> called_graphs(const Node& node);

/// Fails unless each call names a graph whose inputs and outputs fit it, and none nests past kMaxCallDepth.
void check_calls(const Module& module);

/// The shapes of what a called graph gives for such arguments, or nothing if a size depends on data. `position` is the
/// graph's in called_graphs().
using CallResults = std::function<std::optional<Shapes>(int position, const Shapes& arguments)>;

/// Of the first outputs; nothing if a size depends on data.
std::optional<Shapes> known_output_shapes(const Graph& graph, std::size_t count);

/// The shape rule of a node that calls graphs.
std::optional<Shapes> call_shapes(const ShapeContext& context, const CallResults& results);

/// The HostedRule of a module whose calls have been checked. It infers each called graph once for each set of shapes.
class CallShapes {
 public:
  /// `custom` is asked about operators that Hone does not know.
  explicit CallShapes(const Module& module, HostedRule custom = {}) : module_(module), custom_(std::move(custom)) {}

  std::optional<Shapes> operator()(const ShapeContext& context);

 private:
  /// Nothing if a size depends on data.
  const std::optional<Shapes>& results(int graph, const Shapes& arguments);

  const Module& module_;
  HostedRule custom_;
  std::map<std::pair<int, Shapes>, std::optional<Shapes>> known_;
};

/// Gives a graph's inputs these shapes for good.
void fix_input_shapes(Graph& graph, const Shapes& shapes);

}  // namespace hone
