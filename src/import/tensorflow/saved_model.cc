// A SavedModel is read as TensorFlow's C++ loader reads it: its graph says which checkpoint entry each variable gets,
// and its signatures name edges of that graph. So one reader serves TensorFlow 1 and 2.

#include <algorithm>

#include "import/protobuf.h"
#include "import/tensorflow/tensorflow.h"
#include "import/tensorflow/translator.h"
#include "ops/schema/control_flow.h"

namespace hone::tensorflow {
namespace {

struct MetaGraph {
  std::vector<std::string_view> tags;
  std::string_view graph;
  std::string_view restore_node;
  std::map<std::string_view, std::string_view> signatures;
};

/// The one for serving.
MetaGraph read_meta_graph(std::string_view file) {
  enum { kMetaInfo = 1, kGraphDef = 2, kSaver = 3, kSignatureDef = 5, kMetaGraphs = 2, kTags = 4, kRestoreOp = 3 };
  std::vector<MetaGraph> all;
  for_each_field(file, [&](const Field& outer) {
    if (!outer.is(kMetaGraphs)) return;
    MetaGraph& meta = all.emplace_back();
    for_each_field(outer.bytes(), [&](const Field& field) {
      if (field.is(kGraphDef)) meta.graph = field.bytes();
      if (field.is(kSignatureDef)) meta.signatures.insert(read_entry(field.bytes()));
      if (!field.is(kMetaInfo, kSaver)) return;
      for_each_field(field.bytes(), [&](const Field& part) {
        if (field.is(kMetaInfo) && part.is(kTags)) meta.tags.push_back(part.bytes());
        if (field.is(kSaver) && part.is(kRestoreOp)) meta.restore_node = part.bytes();
      });
    });
  });
  const auto serving = std::ranges::find(all, std::vector<std::string_view>{"serve"}, &MetaGraph::tags);
  require(serving != all.end() || all.size() == 1, "it has no graph whose tag is 'serve'");
  return serving != all.end() ? *serving : all[0];
}

/// An input or output of a signature.
struct Edge {
  std::string name;
  std::string_view tensor;
  Port port;
  std::int64_t type = 0;
  std::optional<Shape> shape;
};

struct Entry {
  std::string key;
  std::vector<Edge> inputs;
  std::vector<Edge> outputs;
};

/// A signature is a map, whose order in the file means nothing. That of the graph's nodes is the declared one.
Entry read_signature(const Body& body, std::string_view key, std::string_view message) {
  enum { kName = 1, kDtype = 2, kTensorShape = 3, kInputs = 1, kOutputs = 2 };
  Entry entry{std::string(key)};
  for_each_field(message, [&](const Field& field) {
    if (!field.is(kInputs, kOutputs)) return;
    const auto [name, info] = read_entry(field.bytes());
    Edge edge{std::string(name)};
    for_each_field(info, [&](const Field& part) {
      if (part.is(kName)) edge.tensor = part.bytes();
      if (part.is(kDtype)) edge.type = part.integer();
      if (part.is(kTensorShape)) edge.shape = read_shape(part.bytes());
    });
    require(!edge.tensor.empty(), "{} is sparse or ragged, which is not supported", quote(name));
    edge.port = body.find(edge.tensor);
    (field.is(kInputs) ? entry.inputs : entry.outputs).push_back(std::move(edge));
  });
  for (std::vector<Edge>* edges : {&entry.inputs, &entry.outputs}) {
    std::ranges::sort(*edges, {},
                      [](const Edge& edge) { return std::tie(edge.port.node, edge.port.index, edge.name); });
  }
  return entry;
}

bool is_called(const Edge& edge, std::string_view name) {
  return name == edge.name || name == edge.tensor || std::string(name) + ":0" == edge.tensor;
}

std::string list_names(const std::vector<Edge>& edges) {
  std::vector<std::string> names;
  names.reserve(edges.size());
  for (const Edge& edge : edges) names.push_back(quote(edge.name));
  return join(names, ", ");
}

/// Keeps those that are named, in that order.
void select_edges(std::vector<Edge>& edges, const std::vector<std::string>& names, std::string_view noun) {
  if (names.empty()) return;
  std::vector<Edge> chosen;
  for (const std::string& name : names) {
    const auto edge = std::ranges::find_if(edges, [&](const Edge& given) { return is_called(given, name); });
    require(edge != edges.end(), "there is no {} {}; it has {}", noun, quote(name), list_names(edges));
    chosen.push_back(*edge);
  }
  edges = std::move(chosen);
}

void fix_shapes(std::vector<Entry>& entries, const ImportOptions& options) {
  for (const auto& [given, shape] : options.input_shapes) {
    const std::vector<Edge>& first = entries[0].inputs;
    require(!given.empty() || first.size() == 1, "a shape needs its input's name, since there are {} inputs",
            first.size());
    const std::string name = given.empty() ? first[0].name : given;
    bool is_used = false;
    for (Entry& entry : entries) {
      for (Edge& input : entry.inputs) {
        if (!is_called(input, name)) continue;
        input.shape = shape;
        is_used = true;
      }
    }
    require(is_used, "there is no input {}; it has {}", quote(name), list_names(first));
  }
}

/// Says what a signature computes, looking through the functions that only call another. Keras exports one model under
/// two keys, and those should share a graph.
class Fingerprint {
 public:
  Fingerprint(GraphDef& graph, const Entry& entry) : graph_(graph) {
    for (const Edge& input : entry.inputs) {
      inputs_[input.port] = input.name;
      text_ += fmt::format("{} {} {};", quote(input.name), input.type, input.shape ? to_string(*input.shape) : "?");
    }
    for (const Edge& output : entry.outputs) text_ += quote(output.name) + trace(graph.main(), output.tensor, {}, 0);
    if (is_given_up_) text_ = entry.key;
  }

  const std::string& text() const { return text_; }

 private:
  static bool is_call(const NodeDef& node) { return node.op.ends_with("PartitionedCall"); }

  // NOLINTBEGIN(misc-no-recursion): kMaxDepth bounds it.
  std::string trace(const Body& body, std::string_view edge, const std::vector<std::string>& arguments, int depth) {
    constexpr int kMaxDepth = 8;
    constexpr std::size_t kMostBytes = 1 << 24;
    is_given_up_ |= depth > kMaxDepth || bytes_ > kMostBytes;
    if (is_given_up_) return {};
    const Port port = body.find_source(edge);
    std::string text;
    if (port.node == Port::kArgument) {
      text = arguments[port.index];
    } else if (&body == &graph_.main() && inputs_.contains(port)) {
      text = "input " + quote(inputs_[port]);
    } else if (is_call(body.nodes[port.node])) {
      text = trace_call(body, port, arguments, depth);
    } else {
      is_given_up_ |= body.nodes[port.node].op != "VarHandleOp" && body.nodes[port.node].op != "Const";
      text = quote(port_name(body, port));
    }
    bytes_ += text.size() + edge.size() + 1;
    return text;
  }

  std::string trace_call(const Body& body, Port port, const std::vector<std::string>& arguments, int depth) {
    const NodeDef& node = body.nodes[port.node];
    std::vector<std::string> passed;
    for (const std::string_view input : node.inputs) passed.push_back(trace(body, input, arguments, depth + 1));
    const std::vector<std::string_view> names = node.functions("f");
    require(names.size() == 1, "node {} names no function", quote(node.name));
    const Body& callee = graph_.function(names[0]);
    bytes_ += callee.nodes.size();
    const bool only_calls = std::ranges::all_of(callee.nodes, [](const NodeDef& inner) {
      return is_call(inner) || inner.op == "Identity" || inner.op == "NoOp";
    });
    if (only_calls && callee.argument_count == std::ssize(passed) && port.index < std::ssize(callee.results)) {
      return trace(callee, callee.results[port.index], passed, depth + 1);
    }
    return fmt::format("{}({})[{}]", quote(names[0]), join(passed, ","), port.index);
  }
  // NOLINTEND(misc-no-recursion)

  GraphDef& graph_;
  std::map<Port, std::string> inputs_;
  std::string text_;
  std::size_t bytes_ = 0;
  bool is_given_up_ = false;
};

/// Puts the entry's graph at `number` in the module.
Signature translate(Source& source, const Entry& entry, Module& module, std::int32_t number) {
  Graph graph{.name = entry.key};
  Signature signature{.key = entry.key, .graph = number};
  Translator translator(source, graph, module);
  if (!source.state.empty()) {
    // All signatures share the graph after the first one's.
    constexpr std::int32_t kInitializer = 1;
    if (number == 0)
      Translator(source, module.graphs.emplace_back(Graph{.name = "initialize"}), module).initialize_state();
    translator.emitter().act({.op = Op::CALL_ONCE, .options = Options().set(opt::init_graph, kInitializer)}, {}, {});
  }
  for (const Edge& input : entry.inputs) {
    in_context([&] { return "input " + quote(input.name); },
               [&] {
                 const DataType type = read_type(input.type);
                 require(input.shape.has_value(), "its shape is not known; give it with --input-shape");
                 translator.feed(input.port, input.name, type, *input.shape);
               });
    signature.inputs.push_back({input.name, graph.inputs.back()});
    graph.tensors[graph.inputs.back()].annotations.set(EdgeName{std::string(input.tensor)});
  }
  std::vector<Port> ports;
  for (const Edge& output : entry.outputs) ports.push_back(output.port);
  for (const Term& term : translator.translate(ports)) {
    const Edge& output = entry.outputs[signature.outputs.size()];
    signature.outputs.push_back({output.name, translator.emitter().output(term, output.name)});
    graph.tensors[graph.outputs.back()].annotations.set(EdgeName{std::string(output.tensor)});
  }
  module.graphs[number] = std::move(graph);
  return signature;
}

std::vector<std::string_view> serving_keys(const MetaGraph& meta) {
  std::vector<std::string_view> keys;
  for (const auto& signature : meta.signatures) {
    // Such as "__saved_model_init_op".
    if (!signature.first.starts_with("__")) keys.push_back(signature.first);
  }
  require(!keys.empty(), "it has no signature; save it with one, as tf.saved_model.save(model, path, signatures=...)");
  std::stable_partition(keys.begin(), keys.end(), [](std::string_view key) { return key == "serving_default"; });
  return keys;
}

}  // namespace

Imported import_saved_model(const Bytes& file, const std::filesystem::path& folder, const ImportOptions& options) {
  const MetaGraph meta = read_meta_graph(file.text());
  GraphDef graph(file, meta.graph);
  Checkpoint checkpoint(folder / "variables" / "variables");
  Source source{graph, &checkpoint};
  source.narrows_doubles = options.narrows_doubles;
  const auto follow = [&](Port port) {
    Module unused;
    Graph scratch;
    Translator(source, scratch, unused).restore(port);
  };
  if (!meta.restore_node.empty()) follow(graph.main().find(meta.restore_node));
  if (const auto found = meta.signatures.find("__saved_model_init_op"); found != meta.signatures.end()) {
    for (const Edge& output : read_signature(graph.main(), found->first, found->second).outputs) follow(output.port);
  }

  // The model is its first signature. Others often take serialised examples, and need not keep it from a device.
  Imported result;
  const auto attempt = [&](std::string_view key, bool is_first, const std::function<void()>& step) {
    try {
      in_context([&] { return "signature " + quote(key); }, step);
    } catch (const Error& error) {
      if (is_first) throw;
      result.warnings.push_back(fmt::format("left out {}", error.what()));
    }
  };
  std::vector<Entry> entries;
  for (const std::string_view key : serving_keys(meta)) {
    attempt(key, entries.empty(), [&] {
      Entry entry = read_signature(graph.main(), key, meta.signatures.at(key));
      if (entries.empty()) select_edges(entry.inputs, options.inputs, "input");
      if (entries.empty()) select_edges(entry.outputs, options.outputs, "output");
      entries.push_back(std::move(entry));
    });
  }
  fix_shapes(entries, options);
  if (!options.inputs.empty() || !options.outputs.empty()) entries.resize(1);

  Module& module = result.module;
  const auto translate_all = [&] {
    std::map<std::string, Signature> translated;
    for (const Entry& entry : entries) {
      const std::size_t graphs_before = module.graphs.size();
      const std::size_t signatures_before = module.signatures.size();
      attempt(entry.key, translated.empty(), [&] {
        const Fingerprint fingerprint(graph, entry);
        if (!translated.contains(fingerprint.text())) {
          module.graphs.emplace_back();
          translated.emplace(fingerprint.text(),
                             translate(source, entry, module, static_cast<std::int32_t>(graphs_before)));
        }
        module.signatures.emplace_back(translated.at(fingerprint.text())).key = entry.key;
      });
      if (module.signatures.size() == signatures_before) module.graphs.resize(graphs_before);
    }
  };
  // A variable counts as a constant until a write to it turns up, and a constant may have decided a branch.
  const Imported start = result;
  for (std::size_t known = 0;; known = source.state.size(), result = start) {
    translate_all();
    if (source.state.size() == known) break;
  }
  checkpoint.release_pages();
  return result;
}

}  // namespace hone::tensorflow
