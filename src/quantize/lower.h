#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"

namespace hone {

/// Their inputs and outputs have the types that their callers give and take.
std::set<std::size_t> called_graph_numbers(const Module& module);

struct Lowered {
  Module module;
  std::vector<std::string> warnings;
};

/// Gives each node of a calibrated float model the types that the options and its annotations ask for, and puts a
/// QUANTIZE or DEQUANTIZE wherever a tensor is wanted in another form than it was written in. Numbers and names stay.
Lowered lower_to_integers(const Module& calibrated, const QuantizeOptions& options);

}  // namespace hone
