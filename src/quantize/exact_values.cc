// Two walks. One goes back from each use of an exact value, as far as the layers that compute it from features. The
// other goes on from each source of whole numbers, for as long as they are only moved or combined with their like.

#include "quantize/exact_values.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "quantize/masks.h"
#include "quantize/moments.h"
#include "quantize/selection.h"

namespace hone {
namespace {

/// A tensor of a module: the number of its graph, and its own.
using Place = std::pair<int, TensorId>;

constexpr std::string_view kCarriesNumbers = "it carries whole numbers, such as ids, classes or positions";
/// A product over so few terms transforms coordinates, or spreads a position over frequencies.
constexpr int kMostCoordinates = 4;

std::string_view reason_for(ExactOperands::Kind kind) {
  if (kind == ExactOperands::Kind::kAngle) return "it computes an angle";
  if (kind == ExactOperands::Kind::kBox) return "it computes boxes for a suppression";
  return "it computes a size, an index, an id or a place on a grid";
}

bool holds_whole_numbers(const Tensor& tensor) {
  if (tensor.type != DataType::kFloat32 || !tensor.is_constant() || tensor.sparsity) return false;
  const std::span<const float> values = tensor.data.as<float>();
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value) && value == std::trunc(value); }) &&
         std::ranges::any_of(values, [&](float value) { return value != values[0]; });
}

/// A cast between floats changes nothing, and x != x only asks for NaN.
bool reads_exact_values(const NodeView& node) {
  if (node.op() == Op::CAST) return !is_float(node.output().type) && node.output().type != DataType::kComplex64;
  return node.input_count() != 2 || node.input_id(0) != node.input_id(1);
}

/// Integers of 8 or 16 bits are pixels or sound.
bool writes_whole_numbers(const NodeView& node, const Operator& declared) {
  if (node.op() == Op::CAST) {
    const DataType given = node.input(0).type;
    return given == DataType::kBool || (!is_float(given) && given != DataType::kComplex64 && bit_width(given) > 16);
  }
  if (node.op() == Op::EMBEDDING_LOOKUP) return holds_whole_numbers(node.input(1));
  return declared.exact.outputs || (declared.has(kPicks) && holds_whole_numbers(node.input(0)));
}

bool sums_few_products(const NodeView& node) {
  if (node.op() == Op::BATCH_MATMUL) {
    const int terms = open_shape(node.input(0)).end()[node.option(opt::adjoint_left) ? -2 : -1];
    return terms != kUnknownSize && terms <= kMostCoordinates;
  }
  return find_operator(node.node())->linear && WeightGrid(node).columns() <= kMostCoordinates;
}

class ExactMarker {
 public:
  explicit ExactMarker(Module& module) : module_(module) {
    std::map<std::pair<std::string, std::string>, Place> variables;
    for (int index = 0; index < std::ssize(module.graphs); ++index) {
      const Graph& graph = module.graphs[index];
      const std::vector<NodeId>& order = orders_.emplace_back(execution_order(graph));
      uses_.emplace_back(graph, order);
      depths_.push_back(layer_depths(graph, order));
      for (const NodeId id : order) {
        link_calls(index, graph.nodes[id]);
        link_variable(index, {graph, id}, variables);
      }
    }
  }

  void mark() {
    for_each_known_node([&](int graph, const NodeView& node, const Operator& declared) {
      if (declared.exact.kind != ExactOperands::Kind::kNone && reads_exact_values(node))
        demand_inputs(graph, node, declared.exact.inputs, reason_for(declared.exact.kind));
      follow_powers(graph, node);
      // Samples with no padding leave such a switch no range.
      if (node.op() == Op::MUL && writes_huge_constant(node)) demand_inputs(graph, node, ~0U, "it computes a mask");
      if (writes_whole_numbers(node, declared)) supply_outputs(graph, node);
      if (is_comparison(node) && std::ranges::any_of(node.node().inputs, [&](TensorId id) {
            return holds_whole_numbers(node.graph().tensors[id]);
          }))
        demand_inputs(graph, node, ~0U, reason_for(ExactOperands::Kind::kNumber));
    });
    while (!demands_.empty() || !supplies_.empty()) {
      std::vector<Place>& pending = demands_.empty() ? supplies_ : demands_;
      const Place place = pending.back();
      pending.pop_back();
      if (&pending == &demands_) walk_back(place);
      if (&pending == &supplies_) walk_on(place);
    }
  }

 private:
  template <class Visit>
  void for_each_known_node(const Visit& visit) {
    for (int index = 0; index < std::ssize(orders_); ++index) {
      for (const NodeId id : orders_[index]) {
        const NodeView node(module_.graphs[index], id);
        if (const Operator* declared = find_operator(node.node())) visit(index, node, *declared);
      }
    }
  }

  static bool is_comparison(const NodeView& node) {
    return node.input_count() == 2 && node.output_count() == 1 && node.output().type == DataType::kBool &&
           node.has_input(0) && node.has_input(1) && node.input_id(0) != node.input_id(1);
  }

  /// A small first layer reads the inputs themselves, such as coordinates or sound, and not features.
  bool is_front_end(int graph, const NodeView& node) const {
    constexpr std::int64_t kMostWeights = 1 << 20;
    const auto is_large = [&](TensorId id) {
      return id != kNoTensor && node.graph().tensors[id].is_constant() &&
             node.graph().tensors[id].elements() > kMostWeights;
    };
    return depths_[graph][node.output_id()] <= 1 && std::ranges::none_of(node.node().inputs, is_large);
  }

  /// A logarithm makes the faintest bins of a spectrum count as much as the loudest.
  void follow_powers(int graph, const NodeView& node) {
    if (node.output_count() != 1 || depths_[graph][node.output_id()] > 1) return;
    const auto is_power = [&](TensorId id) { return powers_.contains({graph, id}); };
    const bool squares = node.op() == Op::SQUARE || node.op() == Op::POW || node.op() == Op::COMPLEX_ABS ||
                         (node.op() == Op::MUL && node.input_id(0) == node.input_id(1));
    if (node.op() == Op::LOG && is_power(node.input_id(0))) {
      demand_inputs(graph, node, ~0U, "it computes a spectrum for a logarithm");
    } else if (squares || std::ranges::any_of(node.node().inputs, is_power)) {
      powers_.emplace(graph, node.output_id());
    }
  }

  void link(Place one, Place other) {
    links_.emplace(one, other);
    links_.emplace(other, one);
  }

  /// The last operands of a call stand for the inputs of its graphs, since an IF has its condition first.
  void link_calls(int graph, const Node& node) {
    for (const int number : called_graphs(node)) {
      const Graph& callee = module_.graphs[number];
      const std::size_t count = std::min(callee.inputs.size(), node.inputs.size());
      for (std::size_t at = 0; at < count; ++at)
        link({graph, node.inputs[node.inputs.size() - count + at]}, {number, callee.inputs[at]});
      const bool is_condition = node.op == Op::WHILE && number == node.options.get(opt::condition_graph);
      for (std::size_t at = 0; !is_condition && at < std::min(callee.outputs.size(), node.outputs.size()); ++at) {
        link({graph, node.outputs[at]}, {number, callee.outputs[at]});
        if (node.op == Op::WHILE) link({graph, node.outputs[at]}, {graph, node.inputs[at]});
      }
    }
  }

  void link_variable(int graph, const NodeView& node, std::map<std::pair<std::string, std::string>, Place>& variables) {
    if (node.op() != Op::READ_VARIABLE && node.op() != Op::ASSIGN_VARIABLE) return;
    const NodeId handle = uses_[graph].producer(node.input_id(0));
    if (handle == kNoNode) return;
    const Options& options = node.graph().nodes[handle].options;
    const Place value{graph, node.op() == Op::READ_VARIABLE ? node.output_id() : node.input_id(1)};
    const std::pair name(options.get(opt::container), options.get(opt::shared_name));
    link(value, variables.try_emplace(name, value).first->second);
  }

  /// Returns whether it is a float activation that is new to `marked`.
  bool mark_tensor(std::set<Place>& marked, Place place, std::string_view reason) {
    Graph& graph = module_.graphs[place.first];
    if (!is_activation(graph, place.second) || !marked.insert(place).second) return false;
    graph.tensors[place.second].annotations.set(Exact{reason});
    return true;
  }

  void demand(Place place, std::string_view reason) {
    if (mark_tensor(demanded_, place, reason)) demands_.push_back(place);
  }

  void supply(Place place) {
    if (mark_tensor(supplied_, place, kCarriesNumbers)) supplies_.push_back(place);
  }

  void mark_node(int graph, const NodeView& node, Exact exact) {
    Annotations& annotations = module_.graphs[graph].nodes[node.id()].annotations;
    if (annotations.find<Exact>() == nullptr) annotations.set(exact);
  }

  void demand_inputs(int graph, const NodeView& node, unsigned inputs, std::string_view reason) {
    constexpr int kLastBit = 31;
    mark_node(graph, node, {reason});
    for (int index = 0; index < node.input_count(); ++index) {
      if ((inputs >> std::min(index, kLastBit) & 1U) != 0) demand({graph, node.input_id(index)}, reason);
    }
  }

  void supply_outputs(int graph, const NodeView& node) {
    mark_node(graph, node, {kCarriesNumbers});
    for (const TensorId id : node.node().outputs) supply({graph, id});
  }

  void walk_back(Place place) {
    const auto [graph, id] = place;
    const std::string_view reason = module_.graphs[graph].tensors[id].annotations.find<Exact>()->reason;
    for (auto [link, end] = links_.equal_range(place); link != end; ++link) demand(link->second, reason);
    // What is computed from an exact input alone, such as the next position, may come back as that input.
    if (uses_[graph].producer(id) == kNoNode) return supply(place);
    const NodeView node(module_.graphs[graph], uses_[graph].producer(id));
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || declared->has(kHosted)) return;
    if (declared->multiply_adds != nullptr && !sums_few_products(node) && !is_front_end(graph, node))
      return mark_node(graph, node, {.reason = reason, .reads_magnitudes = true});
    demand_inputs(graph, node, ~0U, reason);
  }

  void walk_on(Place place) {
    const int graph = place.first;
    for (auto [link, end] = links_.equal_range(place); link != end; ++link) supply(link->second);
    for (const NodeId reader : uses_[graph].consumers(place.second)) {
      const NodeView node(module_.graphs[graph], reader);
      const Operator* declared = find_operator(node.node());
      if (declared == nullptr || declared->has(kHosted | kReadsOnlyShapes)) continue;
      const auto is_supplied = [&](TensorId id) { return supplied_.contains({graph, id}); };
      if (is_comparison(node)) {
        demand_inputs(graph, node, ~0U, reason_for(ExactOperands::Kind::kNumber));
      } else if (only_moves(node) ||
                 (declared->multiply_adds == nullptr && std::ranges::all_of(activations_of(node), is_supplied))) {
        supply_outputs(graph, node);
      }
    }
  }

  Module& module_;
  /// By graph.
  std::vector<std::vector<NodeId>> orders_;
  std::vector<Uses> uses_;
  std::vector<std::vector<int>> depths_;
  /// The squares of a front end, and what is made of them.
  std::set<Place> powers_;
  /// Tensors that hold the same values.
  std::multimap<Place, Place> links_;
  /// Those that each walk has reached, and those from which it has yet to go on.
  std::set<Place> demanded_;
  std::set<Place> supplied_;
  std::vector<Place> demands_;
  std::vector<Place> supplies_;
};

}  // namespace

void mark_exact_values(Module& module) { ExactMarker(module).mark(); }

}  // namespace hone
