#include <algorithm>

#include "import/tensorflow/tensorflow.h"
#include "import/tensorflow/translator.h"
#include "ops/schema/circle_keys.h"

namespace hone::tensorflow {
namespace {

/// The first output of each node that computes something and that nothing reads.
std::vector<Port> unread_nodes(const Body& body) {
  constexpr std::array<std::string_view, 7> kIdle = {
      "Const", "Placeholder", "PlaceholderWithDefault", "NoOp", "Assert", "SaveV2", "PrintV2"};
  std::vector<bool> is_read(body.nodes.size());
  for (const NodeDef& node : body.nodes) {
    in_context([&] { return "node " + quote(node.name); },
               [&] {
                 for (const std::string_view input : node.inputs) is_read[body.find(input).node] = true;
                 for (const std::string_view name : node.controls) is_read[body.find_node(name)] = true;
               });
  }
  std::vector<Port> ports;
  for (int position = 0; position < std::ssize(body.nodes); ++position) {
    const NodeDef& node = body.nodes[position];
    // Freezing leaves the sides of a Switch, and reads of constants, that nothing uses.
    const Port source = body.find_source(node.name);
    const std::string_view op = body.nodes[source.node].op;
    const bool is_left_over = source.node != position && (op == "Const" || op == "Switch");
    if (!is_read[position] && !is_left_over && std::ranges::count(kIdle, node.op) == 0) ports.push_back({position});
  }
  // A loop has an Exit for each of its values, counters too.
  const auto is_exit = [&](Port port) { return body.nodes[port.node].op == "Exit"; };
  if (!std::ranges::all_of(ports, is_exit)) std::erase_if(ports, is_exit);
  require(!ports.empty(), "no node looks like an output; name some with --outputs");
  return ports;
}

std::optional<Shape> stated_shape(const GraphDef& graph, const NodeDef& node, int output) {
  // Up to this version, a placeholder of unknown rank was written as a scalar.
  constexpr int kLastAmbiguousVersion = 21;
  std::optional<Shape> shape = node.op.starts_with("Placeholder") ? node.shape("shape") : std::nullopt;
  const bool is_ambiguous = graph.producer() > 0 && graph.producer() <= kLastAmbiguousVersion;
  return shape && !(is_ambiguous && shape->empty()) ? shape : node.shape("_output_shapes", output);
}

struct Form {
  DataType type = DataType::kFloat32;
  std::optional<Shape> shape;
};

/// Of an edge at which the graph is cut. What lies behind it tells, if that can be translated; else its node may.
Form form_at(GraphDef& graph, Port port) {
  const NodeDef& node = graph.main().nodes[port.node];
  if (!node.op.starts_with("Placeholder")) {
    try {
      Source source{graph};
      Module module;
      Graph scratch;
      Translator translator(source, scratch, module);
      translator.on_placeholder = [&](const NodeDef& input) {
        const std::optional<Shape> shape = stated_shape(graph, input, 0);
        require(shape.has_value(), "its rank is not known");
        return translator.emitter().input("", input.type("dtype"), *shape);
      };
      const Term term = translator.translate({&port, 1})[0];
      return {term.type(), term.shape()};
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): cutting off what is unsupported is what cuts are for.
    }
  }
  Form form{.shape = stated_shape(graph, node, port.index)};
  if (node.op == "DecodeJpeg") form.type = DataType::kUInt8;
  for (const std::string_view key :
       {"dtype", "DstT", "out_type", "output_type", "Tout", "output_types", "component_types", "T"}) {
    const Ints types = node.integers(key);
    if (types.empty() || node.op == "ResizeBilinear") continue;
    form.type = read_type(types[std::min<std::size_t>(port.index, types.size() - 1)]);
    break;
  }
  return form;
}

/// The shapes that the user fixed, by their edges.
class FixedShapes {
 public:
  FixedShapes(const Body& body, const ImportOptions& options) {
    for (const auto& [name, shape] : options.input_shapes) {
      if (name.empty()) {
        for_only_input_ = shape;
      } else {
        unused_[in_context([] { return "the shape of an input"; }, [&, &key = name] { return body.find(key); })] =
            shape;
      }
    }
  }

  Shape take(Port port, std::optional<Shape> stated) {
    if (const auto fixed = unused_.extract(port)) return fixed.mapped();
    if (for_only_input_) return *for_only_input_;
    require(stated.has_value(), "its shape is not known; give it with --input-shape, or input_shapes in a config");
    return *stated;
  }

  void require_all_used(const Body& body, const Graph& graph) const {
    if (!unused_.empty()) fail("{} has a shape, but is no input", quote(port_name(body, unused_.begin()->first)));
    require(!for_only_input_ || graph.inputs.size() == 1, "a shape needs its input's name, since there are {} inputs",
            graph.inputs.size());
  }

 private:
  std::map<Port, Shape> unused_;
  std::optional<Shape> for_only_input_;
};

/// For each matrix that has a binary code, the constants that ONE lists as outputs, in its order. Returns their count.
std::size_t add_bcq_outputs(const Body& body, std::vector<std::string>& names) {
  constexpr std::string_view kMark = "/bcqinfo_";
  std::set<std::string_view> matrices;
  for (const NodeDef& node : body.nodes) {
    const std::size_t mark = node.name.find(kMark);
    if (node.op == "Const" && mark != std::string_view::npos && !node.name.starts_with("one_compiler/")) {
      matrices.insert(node.name.substr(0, mark));
    }
  }
  const bool has_rebuilt_weights = std::ranges::all_of(matrices, [&](std::string_view matrix) {
    return body.positions.contains(fmt::format("{}{}dequant_weight", matrix, kMark));
  });
  const std::size_t before = names.size();
  for (const std::string_view matrix : matrices) {
    for (const std::string_view part :
         {"do_w_x", "alpha", "packed_binary_code", "number_of_clusters", "size_of_clusters", "qbits_of_clusters"}) {
      names.push_back(fmt::format("{}{}{}", matrix, kMark, part));
    }
    names.emplace_back(matrix);
    if (has_rebuilt_weights) names.push_back(fmt::format("{}{}dequant_weight", matrix, kMark));
  }
  return matrices.empty() ? 0 : (names.size() - before) / matrices.size();
}

void add_constant_output(Emitter& emitter, Graph& graph, const Term& term, const std::string& name) {
  require(term.is_constant(), "{} must be a constant", quote(name));
  Tensor tensor = term.tensor();
  tensor.name = name;
  graph.outputs.push_back(emitter.place(emitter.constant(std::move(tensor))));
}

/// Tells Pass::kFuseBcq how the outputs after it are grouped.
Term bcq_metadata(Emitter& emitter, std::size_t own_outputs, std::size_t bundle_size) {
  constexpr std::int64_t kVersion = 1;
  return emitter.ints(
      {-kBcqMark, kVersion, static_cast<std::int64_t>(own_outputs), static_cast<std::int64_t>(bundle_size), kBcqMark});
}

}  // namespace

Imported import_frozen_graph(const Bytes& file, const ImportOptions& options) {
  GraphDef definition(file, file.text());
  const Body& body = definition.main();
  Imported result;
  result.module.graphs.resize(1);
  Graph graph{.name = "main"};
  Source source{definition};
  source.narrows_doubles = options.narrows_doubles;
  Translator translator(source, graph, result.module);
  Emitter& emitter = translator.emitter();

  FixedShapes shapes(body, options);
  for (const std::string& name : options.inputs) {
    in_context([&] { return "input " + quote(name); },
               [&] {
                 const Port port = body.find(name);
                 const Form form = form_at(definition, port);
                 translator.feed(port, name, form.type, shapes.take(port, form.shape));
               });
  }
  if (options.inputs.empty()) {
    translator.on_placeholder = [&](const NodeDef& node) {
      const DataType type = node.type("dtype");
      return emitter.input(std::string(node.name), type,
                           shapes.take(body.find(node.name), stated_shape(definition, node, 0)));
    };
  }

  std::vector<std::string> names = options.outputs;
  if (names.empty()) {
    for (const Port port : unread_nodes(body)) names.push_back(port_name(body, port));
  }
  const std::size_t own_outputs = names.size();
  const std::size_t bundle_size = options.bcq_outputs ? add_bcq_outputs(body, names) : 0;
  if (options.bcq_outputs && bundle_size == 0) result.warnings.emplace_back("the graph has no bcqinfo constants");
  std::vector<Port> ports;
  ports.reserve(names.size());
  for (const std::string& name : names) {
    ports.push_back(in_context([&] { return "output " + quote(name); }, [&] { return body.find(name); }));
  }
  const Terms terms = translator.translate(ports);
  shapes.require_all_used(body, graph);

  if (bundle_size > 0) {
    add_constant_output(emitter, graph, bcq_metadata(emitter, own_outputs, bundle_size),
                        "one_compiler/bcqinfo_one_metadata");
  }
  for (std::size_t index = 0; index < own_outputs; ++index) emitter.output(terms[index], names[index]);
  for (std::size_t index = own_outputs; index < terms.size(); ++index) {
    add_constant_output(emitter, graph, terms[index], names[index]);
  }
  if (options.inputs.empty()) {
    std::ranges::sort(graph.inputs, {}, [&](TensorId id) { return body.find_node(graph.tensors[id].name); });
  }
  result.module.main() = std::move(graph);
  file.release_pages();
  return result;
}

}  // namespace hone::tensorflow
