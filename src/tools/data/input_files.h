#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "import/import_options.h"

namespace hone::tools {

struct InputName {
  std::string name;
  std::size_t position;
};

/// All that a graph's inputs are called: as tensors, in signatures, and as SIGNATURE/NAME. Those of graphs other than
/// the first have only the last form.
std::vector<InputName> input_names(const Module& module, int graph);

/// The one that NAME=FILE starts with, or null.
const InputName* find_name(std::span<const InputName> names, std::string_view argument);

/// "2 inputs: 'a', 'b'"
std::string list_inputs(const Graph& graph);

/// One file for each of the model's inputs, in their order. An argument is NAME=FILE, with the name of a tensor or
/// of a signature's input, or just FILE, for the first input that no argument names.
std::vector<std::filesystem::path> match_input_files(const Module& module, std::span<const std::string> arguments,
                                                     int graph_index = 0);

/// "1,128". An empty text is a scalar's shape.
Shape parse_shape(std::string_view text);

/// Takes in NAME=SIZES, or just SIZES for the only input.
void add_input_shape(ImportOptions& options, std::string_view argument);

}  // namespace hone::tools
