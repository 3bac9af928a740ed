#include "tools/one_compat/partition/partition.h"

#include <algorithm>
#include <set>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "graph/extract.h"
#include "graph/grouping.h"
#include "graph/topology.h"
#include "ops/schema/control_flow.h"
#include "passes/lowering.h"
#include "tools/one_compat/partition/connections.h"
#include "tools/package/package.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

bool has_variables(const Graph& graph) { return std::ranges::count(graph.nodes, Op::VAR_HANDLE, &Node::op) > 0; }

bool has_calls(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return !called_graphs(node).empty(); });
}

std::vector<std::string> names_of(const Graph& graph, const std::vector<TensorId>& ids) {
  std::vector<std::string> names(ids.size());
  std::ranges::transform(ids, names.begin(), [&](TensorId id) { return graph.tensors[id].name; });
  return names;
}

/// Parts are connected by name. The model's own inputs and outputs have the first claim to theirs.
void make_names_distinct(Graph& graph) {
  std::set<std::string> taken = {""};
  std::vector<bool> is_done(graph.tensors.size());
  const auto claim = [&](TensorId id) {
    if (is_done[id]) return;
    is_done[id] = true;
    while (!taken.insert(graph.tensors[id].name).second) graph.tensors[id].name += fmt::format("_{}", id);
  };
  std::ranges::for_each(graph.inputs, claim);
  std::ranges::for_each(graph.outputs, claim);
  for (TensorId id = 0; id < graph.tensor_count(); ++id) claim(id);
}

/// Gives the first part the model's inputs that no node reads, and its outputs that no node writes.
void add_loose_edges(const Graph& whole, const Uses& uses, Extract& first) {
  const auto add = [&](std::vector<TensorId>& edges, TensorId id) {
    const auto copy = static_cast<TensorId>(std::ranges::find(first.sources, id) - first.sources.begin());
    if (copy == first.graph.tensor_count()) {
      first.graph.add(whole.tensors[id]);
      first.sources.push_back(id);
    }
    if (std::ranges::count(edges, copy) == 0) edges.push_back(copy);
  };
  for (const TensorId id : whole.inputs) {
    if (uses.consumers(id).empty() || uses.is_graph_output(id)) add(first.graph.inputs, id);
  }
  for (const TensorId id : whole.outputs) {
    if (uses.producer(id) == kNoNode) add(first.graph.outputs, id);
  }
}

std::vector<Graph> cut(const Graph& whole, const Uses& uses, std::span<const NodeGroup> groups) {
  std::vector<Extract> parts;
  std::vector<int> readers(whole.tensors.size());
  for (const NodeGroup& group : groups) {
    const Extract& part = parts.emplace_back(extract(whole, group.nodes));
    for (const TensorId id : part.graph.inputs) {
      const Tensor& tensor = part.graph.tensors[id];
      const bool is_shared = ++readers[part.sources[id]] > 1;
      require(tensor.type != DataType::kResource && !(tensor.is_variable && is_shared),
              "the state {} would be in several parts; give its nodes one backend", quote(tensor.name));
    }
  }
  std::vector<Graph> graphs;
  for (Extract& part : parts) {
    Graph& graph = part.graph;
    std::erase_if(graph.inputs, [&](TensorId id) { return graph.tensors[id].is_variable; });
    std::erase_if(graph.outputs, [&](TensorId id) {
      return readers[part.sources[id]] == 0 && !uses.is_graph_output(part.sources[id]);
    });
    if (graphs.empty()) add_loose_edges(whole, uses, part);
    for (const TensorId id : graph.inputs) graph.tensors[id].size_depends_on_data = false;
    graph.name = whole.name;
    graphs.push_back(std::move(graph));
  }
  return graphs;
}

std::vector<Module> split(const Module& module, const Uses& uses, std::span<const NodeGroup> groups) {
  require(!groups.empty(), "it has no operators");
  if (groups.size() == 1) return {module};
  std::vector<Module> parts;
  int users_of_variables = 0;
  for (Graph& graph : cut(module.main(), uses, groups)) {
    Module& part = parts.emplace_back(Module{.description = module.description});
    part.graphs.push_back(std::move(graph));
    if (has_calls(part.main())) part.graphs.insert(part.graphs.end(), module.graphs.begin() + 1, module.graphs.end());
    users_of_variables += std::ranges::any_of(part.graphs, has_variables) ? 1 : 0;
  }
  require(users_of_variables <= 1, "its resource variables would be in several parts; give their nodes one backend");
  return parts;
}

}  // namespace

void run_partition(const std::filesystem::path& model, const PartRules& rules, const std::filesystem::path& folder) {
  Module module = lowered_for({Format::kCircle}, with_warnings(open_path(model)));
  Graph& whole = module.main();
  const std::vector<int> kinds = assign_nodes(whole, rules);
  make_names_distinct(whole);
  const std::vector<NodeId> order = execution_order(whole);
  const std::vector<NodeGroup> groups = group_nodes(whole, order, kinds, [](int) { return true; });

  const std::string stem = model.stem().string();
  Connections connections{{model.filename(), names_of(whole, whole.inputs), names_of(whole, whole.outputs)}};
  std::vector<Bytes> files;
  std::string report = fmt::format("one-partition: {} -> {}\n", printable(model.string()),
                                   printable((folder / (stem + ".conn.json")).string()));
  in_module(module, [&] {
    for (const Module& part : split(module, Uses(whole, order), groups)) {
      const NodeGroup& group = groups[files.size()];
      files.push_back(write_flat(part, Format::kCircle));
      const std::string name = fmt::format("{}.{:05}_{}.circle", stem, files.size(), rules.backends[group.kind]);
      const Graph& graph = part.main();
      connections.parts.push_back({name, names_of(graph, graph.inputs), names_of(graph, graph.outputs)});
      report += fmt::format("  {}  {}\n", printable(name), count_of(group.nodes.size(), "operator"));
    }
  });
  const std::string json = connections_json(connections);
  const std::string ini = connections_ini(connections);
  for (std::size_t index = 0; index < files.size(); ++index)
    write_file(folder / connections.parts[index].file, files[index].view());
  write_file(folder / (stem + ".conn.ini"), std::as_bytes(std::span(ini)));
  write_file(folder / (stem + ".conn.json"), std::as_bytes(std::span(json)));
  print_result(report);
}

}  // namespace hone::tools
