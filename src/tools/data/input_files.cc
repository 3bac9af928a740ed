#include "tools/data/input_files.h"

#include <algorithm>
#include <optional>

#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"
#include "tools/text/console.h"

namespace hone::tools {

std::vector<InputName> input_names(const Module& module, int graph) {
  const std::vector<TensorId>& inputs = module.graphs[graph].inputs;
  std::vector<InputName> names;
  for (std::size_t position = 0; graph == 0 && position < inputs.size(); ++position) {
    names.push_back({module.main().tensors[inputs[position]].name, position});
  }
  for (const Signature& signature : module.signatures) {
    if (signature.graph != graph) continue;
    for (const Signature::Port& port : signature.inputs) {
      const auto position = static_cast<std::size_t>(std::ranges::find(inputs, port.tensor) - inputs.begin());
      if (position == inputs.size()) continue;
      if (graph == 0) names.push_back({port.name, position});
      names.push_back({signature.key + "/" + port.name, position});
    }
  }
  return names;
}

// Names and paths may both hold '=', so the longest name that fits wins.
const InputName* find_name(std::span<const InputName> names, std::string_view argument) {
  const InputName* found = nullptr;
  for (const InputName& candidate : names) {
    const bool longer = found == nullptr || candidate.name.size() > found->name.size();
    if (longer && argument.starts_with(candidate.name + "=")) found = &candidate;
  }
  return found;
}

std::string list_inputs(const Graph& graph) {
  std::vector<std::string> names;
  for (const TensorId id : graph.inputs) names.push_back(quote(graph.tensors[id].name));
  return count_of(names.size(), "input") + (names.empty() ? "" : ": " + join(names, ", "));
}

std::vector<std::filesystem::path> match_input_files(const Module& module, std::span<const std::string> arguments,
                                                     int graph_index) {
  const Graph& graph = module.graphs[graph_index];
  const std::vector<InputName> names = input_names(module, graph_index);
  std::vector<std::optional<std::string>> files(graph.inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const InputName* input = find_name(names, argument)) {
      require(!files[input->position], "{}: input {} is given twice", module.source, quote(input->name));
      files[input->position] = argument.substr(input->name.size() + 1);
      continue;
    }
    const std::size_t equals = argument.find('=');
    std::error_code ignored;
    require(equals == std::string::npos || std::filesystem::exists(argument, ignored),
            "{}: there is no input {}; the model has {}", module.source, quote(argument.substr(0, equals)),
            list_inputs(graph));
    unnamed.push_back(argument);
  }
  require(arguments.size() == files.size(), "{}: got {}, but the model has {}", module.source,
          count_of(arguments.size(), "input file"), list_inputs(graph));

  std::vector<std::filesystem::path> paths;
  paths.reserve(files.size());
  auto next = unnamed.begin();
  for (const std::optional<std::string>& file : files) paths.emplace_back(file ? *file : *next++);
  return paths;
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text.empty()) return shape;
  for (const std::string& part : split_fields(text, ',')) {
    shape.push_back(parse_number<std::int32_t>(part).value_or(-1));
    require(shape.back() >= 0, "{} is not a list of sizes, such as 1,224,224,3", quote(text));
  }
  require(rank_of(shape) <= kMaxRank, "{} has more than {} sizes", quote(text), kMaxRank);
  return shape;
}

void add_input_shape(ImportOptions& options, std::string_view argument) {
  // Names may hold '=', and sizes do not.
  const std::size_t equals = argument.rfind('=');
  const std::string name(equals == std::string_view::npos ? "" : argument.substr(0, equals));
  require(options.input_shapes.emplace(name, parse_shape(argument.substr(equals + 1))).second,
          "the shape of {} is given twice", name.empty() ? "the input" : quote(name));
}

}  // namespace hone::tools
