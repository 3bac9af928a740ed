#include "tools/one_compat/partition/connections.h"

#include "base/check.h"
#include "base/text.h"
#include "formats/text/json_file.h"

namespace hone::tools {
namespace {

ModelEdges parse_edges(const Json& object) {
  check_keys(object, {"file", "inputs", "outputs"});
  ModelEdges edges{.inputs = texts_of(object, "inputs"), .outputs = texts_of(object, "outputs")};
  with_needed_key(object, "file", [&](const Json& name) { edges.file = text_of(name); });
  return edges;
}

nlohmann::ordered_json to_json(const ModelEdges& edges) {
  return {{"file", edges.file}, {"inputs", edges.inputs}, {"outputs", edges.outputs}};
}

std::string numbered_keys(char letter, std::span<const std::string> values) {
  std::string text;
  for (std::size_t index = 0; index < values.size(); ++index)
    text += fmt::format("{}{}={}\n", letter, index + 1, printable(values[index]));
  return text;
}

std::string ini_section(std::string_view name, const ModelEdges& edges) {
  return fmt::format("[{}]\nfile={}\n{}{}\n", printable(name), printable(edges.file), numbered_keys('i', edges.inputs),
                     numbered_keys('o', edges.outputs));
}

}  // namespace

Connections read_connections(const std::filesystem::path& path) {
  Connections connections;
  with_json_file(path, [&](const Json& root) {
    check_keys(root, {"source", "parts"});
    with_needed_key(root, "source", [&](const Json& source) { connections.source = parse_edges(source); });
    with_each(root, "parts", [&](const Json& part) { connections.parts.push_back(parse_edges(part)); });
    require(!connections.parts.empty(), "it lists no 'parts'");
  });
  return connections;
}

std::string connections_json(const Connections& connections) {
  nlohmann::ordered_json root;
  root["source"] = to_json(connections.source);
  for (const ModelEdges& part : connections.parts) root["parts"].push_back(to_json(part));
  return format_file(root);
}

std::string connections_ini(const Connections& connections) {
  std::vector<std::string> files;
  std::string parts;
  for (const ModelEdges& part : connections.parts) parts += ini_section(files.emplace_back(part.file), part);
  return fmt::format("{}[models]\n{}\n{}", ini_section("source", connections.source), numbered_keys('m', files), parts);
}

}  // namespace hone::tools
