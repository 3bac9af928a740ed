// TensorFlow 1, and freezing, spell a loop as a cycle. Each of its values runs
//
//   Enter -> Merge -> Switch -> (body) -> NextIteration -> Merge
//              \-> (condition) -> LoopCond -> Switch -> Exit
//
// This makes a While of each, with two functions, and points the Exit nodes at it.

#include "import/tensorflow/graph_def.h"

namespace hone::tensorflow {
namespace {

struct Carried {
  int enter;
  int merge;
  int gate;
  int next;
};

struct Loop {
  int condition = 0;
  std::vector<Carried> carried;
  /// Enter nodes whose value every turn reads.
  std::vector<int> constants;
};

/// The node that writes an input, if there is such an input and it has that operator.
std::optional<int> source(const Body& body, const NodeDef& node, std::size_t input, std::string_view op) {
  if (input >= node.inputs.size()) return std::nullopt;
  const auto found = body.positions.find(node.inputs[input].substr(0, node.inputs[input].find(':')));
  if (found == body.positions.end() || body.nodes[found->second].op != op) return std::nullopt;
  return found->second;
}

/// By the names of their frames. What does not fit the pattern stays, and is refused if an output needs it.
std::map<std::string_view, Loop> find_loops(const Body& body) {
  std::map<std::string_view, Loop> loops;
  for (int position = 0; position < std::ssize(body.nodes); ++position) {
    const NodeDef& node = body.nodes[position];
    if (node.op == "Enter" && node.integer("is_constant") != 0)
      loops[node.text("frame_name")].constants.push_back(position);
    const std::optional<int> condition = source(body, node, 1, "LoopCond");
    const std::optional<int> merge = source(body, node, 0, "Merge");
    if (node.op != "Switch" || !condition || !merge || body.nodes[*condition].inputs.empty()) continue;
    const std::optional<int> enter = source(body, body.nodes[*merge], 0, "Enter");
    const std::optional<int> next = source(body, body.nodes[*merge], 1, "NextIteration");
    if (!enter || !next || body.nodes[*next].inputs.empty()) continue;
    Loop& loop = loops[body.nodes[*enter].text("frame_name")];
    loop.condition = *condition;
    loop.carried.push_back({*enter, *merge, position, *next});
  }
  std::erase_if(loops, [](const auto& entry) { return entry.second.carried.empty(); });
  return loops;
}

/// Copies from `graph` the nodes between the function's arguments and its results.
void fill_function(Body& function, const Body& graph, std::size_t& allowance) {
  std::vector<std::string_view> edges = function.results;
  while (!edges.empty()) {
    const std::string_view edge = edges.back();
    edges.pop_back();
    if (function.arguments.contains(edge)) continue;
    const NodeDef& node = graph.nodes[graph.find(edge).node];
    if (!function.positions.emplace(node.name, function.nodes.size()).second) continue;
    const std::size_t cost = 1 + node.inputs.size() + node.controls.size() + node.attributes.size();
    require(cost <= allowance, "the graph's loops are too large");
    allowance -= cost;
    function.nodes.push_back(node);
    edges.insert(edges.end(), node.inputs.begin(), node.inputs.end());
    edges.insert(edges.end(), node.controls.begin(), node.controls.end());
  }
}

}  // namespace

void GraphDef::raise_loops() {
  const auto keep = [&](std::string text) -> std::string_view { return texts_.emplace_back(std::move(text)); };
  // An AttrValue that holds a function of this short name.
  const auto attribute = [&](std::string_view name) {
    return keep(
        fmt::format("\x52{}\x0A{}{}", static_cast<char>(name.size() + 2), static_cast<char>(name.size()), name));
  };
  std::map<int, std::string_view> results_by_gate;
  std::vector<Body*> raised;
  for (const auto& [frame, loop] : find_loops(main_)) {
    const std::string_view condition_name = keep(fmt::format("condition {}", raised.size()));
    const std::string_view body_name = keep(fmt::format("body {}", raised.size()));
    NodeDef node{.name = keep(fmt::format("{} (loop)", main_.nodes[loop.condition].name)), .op = "While"};
    node.attributes = {{"cond", attribute(condition_name)}, {"body", attribute(body_name)}};
    Body body;
    const auto add_argument = [&](int enter, int reader) {
      const std::string_view name = main_.nodes[reader].name;
      body.arguments[name] = body.arguments[keep(fmt::format("{}:0", name))] = body.argument_count++;
      node.inputs.push_back(main_.nodes[enter].name);
    };
    for (const Carried& value : loop.carried) {
      results_by_gate[value.gate] = keep(fmt::format("{}:{}", node.name, body.argument_count));
      body.arguments[keep(fmt::format("{}:1", main_.nodes[value.gate].name))] = body.argument_count;
      // Control edges name the gate so.
      body.arguments[main_.nodes[value.gate].name] = body.argument_count;
      add_argument(value.enter, value.merge);
      body.results.push_back(main_.nodes[value.next].inputs[0]);
    }
    for (const int enter : loop.constants) {
      add_argument(enter, enter);
      body.results.push_back(main_.nodes[enter].name);
    }
    raised.push_back(&(functions_[body_name] = body));
    body.results = {main_.nodes[loop.condition].inputs[0]};
    raised.push_back(&(functions_[condition_name] = std::move(body)));
    main_.positions[node.name] = static_cast<int>(main_.nodes.size());
    main_.nodes.push_back(std::move(node));
  }
  for (NodeDef& node : main_.nodes) {
    const auto result = results_by_gate.find(source(main_, node, 0, "Switch").value_or(-1));
    if (node.op == "Exit" && result != results_by_gate.end()) node.inputs = {result->second};
  }
  // Only now, so that an outer body holds an inner loop as one node.
  std::size_t allowance = 1 << 22;
  for (Body* function : raised) fill_function(*function, main_, allowance);
}

}  // namespace hone::tensorflow
