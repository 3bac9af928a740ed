#include "tools/inspect/dump.h"

#include <algorithm>

#include "base/text.h"
#include "tools/inspect/option_text.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

std::string tensor_line(const Graph& graph, TensorId id) {
  if (id == kNoTensor) return fmt::format("Tensor {:4}\n", id);
  const Tensor& tensor = graph.tensors[id];
  const std::uint32_t buffer = buffer_of(tensor);
  return fmt::format("Tensor {:4} : buffer {:5} | {:>6} | {:7} | Memory {:6} | Shape {} ({})\n", id,
                     buffer == 0 ? "Empty" : std::to_string(buffer), tensor.data.size() > 0 ? "Filled" : "Empty",
                     type_name(tensor.type), format_bytes(std::max(tensor.byte_size(), tensor.data.size())),
                     tensor.shape.empty() ? "Scalar" : to_string(tensor.shape), bytes_repr(tensor.name));
}

/// The numbers, and then a line for each tensor.
std::string tensor_list(const Graph& graph, const std::vector<TensorId>& ids, std::size_t indent) {
  std::string text = to_string(ids) + "\n";
  for (const TensorId id : ids) text += std::string(indent, ' ') + tensor_line(graph, id);
  return text;
}

std::string dump_node(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  std::string text = fmt::format("Operator {}: {}\n", id, printable(operator_title(node)));
  text += fmt::format("    Fused Activation: {}\n", activation_text(node));
  text += "    Input Tensors" + tensor_list(graph, node.inputs, 8);
  text += "    Output Tensors" + tensor_list(graph, node.outputs, 8);
  const std::string options = options_text(node);
  return options.empty() ? text : fmt::format("{}    Options\n        {}\n", text, options);
}

std::string dump_graph(const Graph& graph, std::size_t index) {
  const std::string title = fmt::format("#{} {}{}", index, bytes_repr(graph.name), index == 0 ? " (MAIN)" : "");
  std::string text = fmt::format("[{}]\n\n", title);
  text += title + " input tensors: " + tensor_list(graph, graph.inputs, 4);
  text += title + " output tensors: " + tensor_list(graph, graph.outputs, 4) + "\n";
  for (NodeId id = 0; id < graph.node_count(); ++id) text += dump_node(graph, id) + "\n";
  return text;
}

/// A reason can have several lines; the JSON has them all.
std::string unknown(const Figure& figure) {
  return fmt::format("unknown ({})", printable(figure.why_unknown.substr(0, figure.why_unknown.find('\n'))));
}

std::string dump_totals(const Inspection& inspection) {
  std::string text = fmt::format("Totals\n    Operators: {}\n", inspection.operators);
  for (const auto& [name, count] : inspection.operator_counts) {
    text += fmt::format("        {:28} {:4}\n", printable(name), count);
  }
  const Figure& work = inspection.multiply_adds;
  const Figure& arena = inspection.arena_bytes;
  text += fmt::format("    Weights: {}\n", format_bytes(inspection.weight_bytes));
  text += fmt::format("    Multiply-adds: {}\n", work.value ? std::to_string(*work.value) : unknown(work));
  text += fmt::format("    Arena: {}\n", arena.value ? format_bytes(*arena.value) : unknown(arena));
  return text;
}

}  // namespace

std::string bytes_repr(std::string_view text) {
  const auto has = [&](char letter) { return text.find(letter) != std::string_view::npos; };
  const char mark = has('\'') && !has('"') ? '"' : '\'';
  constexpr std::string_view kNamedControls = "\t\n\r";
  std::string result{'b', mark};
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == mark || letter == '\\') {
      result += {'\\', letter};
    } else if (const std::size_t named = kNamedControls.find(letter); named != std::string_view::npos) {
      result += {'\\', "tnr"[named]};
    } else if (code < 0x20 || code >= 0x7F) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += letter;
    }
  }
  return result + mark;
}

std::string format_dump(const Inspection& inspection) {
  std::string text;
  for (std::size_t index = 0; index < inspection.module.graphs.size(); ++index) {
    text += dump_graph(inspection.module.graphs[index], index);
  }
  return text + dump_totals(inspection);
}

}  // namespace hone::tools
