#include "tools/package/join.h"

#include <algorithm>

#include "base/text.h"
#include "graph/splice.h"
#include "graph/validate.h"
#include "ops/schema/control_flow.h"
#include "tools/ordering.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// For each input of a model, the output that feeds it; nothing if it is an input of the package.
using Feeds = std::map<Port, std::optional<Port>>;

void check_port(std::span<const Module> models, Port port, bool is_input) {
  require(port.model < models.size(), "'{}' names no model: the package has {}", port_name(port), models.size());
  const Graph& graph = models[port.model].main();
  const std::size_t count = (is_input ? graph.inputs : graph.outputs).size();
  require(port.position < count, "'{}' does not exist: {} has {}", port_name(port), models[port.model].source,
          count_of(count, is_input ? "input" : "output"));
}

Feeds find_feeds(std::span<const Module> models, const Wiring& wiring) {
  Feeds feeds;
  const auto feed = [&](Port to, std::optional<Port> from) {
    check_port(models, to, true);
    require(feeds.emplace(to, from).second, "the input '{}' is fed twice", port_name(to));
  };
  for (const Port port : wiring.inputs) feed(port, std::nullopt);
  for (const Link& link : wiring.links) {
    check_port(models, link.from, false);
    feed(link.to, link.from);
  }
  for (Port port; port.model < models.size(); ++port.model) {
    for (port.position = 0; port.position < models[port.model].main().inputs.size(); ++port.position) {
      require(feeds.contains(port), "the input '{}' of {} is in neither 'pkg-inputs' nor 'model-connect'",
              port_name(port), models[port.model].source);
    }
  }
  require(!wiring.outputs.empty(), "there are no 'pkg-outputs'");
  for (const Port port : wiring.outputs) check_port(models, port, false);
  return feeds;
}

bool fits(const Shape& shape, const Tensor& input) {
  return std::ranges::equal(
      input.signature.empty() ? input.shape : input.signature, shape,
      [](std::int32_t wanted, std::int32_t size) { return wanted == kUnknownSize || wanted == size; });
}

/// The tensor that stands for `input`. As in ONE's runtime, floats are quantised on the way, and the reverse.
TensorId connect(Graph& whole, TensorId source, const Tensor& input) {
  const Tensor output = whole.tensors[source];
  const bool quantizes = output.type == DataType::kFloat32 && input.type != output.type && input.is_quantized();
  const bool dequantizes = input.type == DataType::kFloat32 && input.type != output.type && output.is_quantized();
  require((output.type == input.type || quantizes || dequantizes) &&
              (output.size_depends_on_data || fits(output.shape, input)),
          "it gives {} to an input of {}", format_type(output.type, output.shape),
          format_type(input.type, input.shape));
  if (output.type == input.type) {
    require(input.type == DataType::kFloat32 || (output.quantization.scales == input.quantization.scales &&
                                                 output.quantization.zero_points == input.quantization.zero_points),
            "the two ends have different scales or zero points");
    return source;
  }
  const TensorId converted = whole.add(input);
  whole.add(Node{.op = quantizes ? Op::QUANTIZE : Op::DEQUANTIZE, .inputs = {source}, .outputs = {converted}});
  return converted;
}

/// Its other graphs will follow `offset` earlier ones, and its variables stay its own.
void keep_apart(Module& model, std::size_t number, std::int32_t offset) {
  for (Graph& graph : model.graphs) {
    for (Node& node : graph.nodes) {
      for (const auto& key : {opt::then_graph, opt::else_graph, opt::condition_graph, opt::body_graph, opt::init_graph,
                              opt::decomposition_graph}) {
        const std::int32_t called = node.options.get(key);
        if (called > 0 && std::cmp_less(called, model.graphs.size())) node.options.set(key, called + offset);
      }
      if (node.op == Op::VAR_HANDLE)
        node.options.set(opt::container, fmt::format("{}/{}", number, node.options.get(opt::container)));
    }
  }
}

}  // namespace

Module join_models(std::vector<Module> models, const Wiring& wiring) {
  const Feeds feeds = find_feeds(models, wiring);
  std::vector<Ordered> items(models.size());
  for (std::size_t number = 0; number < models.size(); ++number) items[number].name = models[number].source;
  for (const Link& link : wiring.links) items[link.to.model].after.push_back(link.from.model);

  Module joined{.graphs = {Graph{.name = "main"}}};
  std::vector<std::vector<TensorId>> inputs(models.size());
  std::vector<std::vector<TensorId>> outputs(models.size());
  for (const std::size_t number : dependency_order(items)) {
    Module& model = models[number];
    keep_apart(model, number, static_cast<std::int32_t>(joined.graphs.size()) - 1);
    Graph& graph = model.main();
    std::vector<TensorId> places(graph.tensors.size(), kNoTensor);
    for (Port to{number}; to.position < graph.inputs.size(); ++to.position) {
      const std::optional<Port>& from = feeds.at(to);
      if (!from) continue;
      const TensorId id = graph.inputs[to.position];
      places[id] =
          in_context([&] { return fmt::format("'{}' to '{}'", port_name(*from), port_name(to)); },
                     [&] { return connect(joined.main(), outputs[from->model][from->position], graph.tensors[id]); });
    }
    inputs[number] = graph.inputs;
    outputs[number] = graph.outputs;
    places = splice(joined.main(), std::move(graph), std::move(places));
    renumber(inputs[number], places);
    renumber(outputs[number], places);
    std::move(model.graphs.begin() + 1, model.graphs.end(), std::back_inserter(joined.graphs));
  }
  for (const Port port : wiring.inputs) joined.main().inputs.push_back(inputs[port.model][port.position]);
  for (const Port port : wiring.outputs) joined.main().outputs.push_back(outputs[port.model][port.position]);
  validate(joined);
  return joined;
}

}  // namespace hone::tools
