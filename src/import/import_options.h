#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/module.h"

namespace hone {

struct ImportOptions {
  /// Fixes the sizes of inputs, by name.
  std::map<std::string, Shape> input_shapes;
  /// Where to cut a TensorFlow graph. By default, at its placeholders and at the nodes that nothing reads.
  /// Of any other model, they order the inputs and choose among the outputs.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Adds the `bcqinfo_*` constants of a TensorFlow graph to its outputs, where Pass::kFuseBcq looks for them.
  bool bcq_outputs = false;
  /// ONNX's recurrent operators, such as "LSTM", whose steps are spelt out however many there are.
  std::set<std::string, std::less<>> unrolled;
  /// Computes with FLOAT64 values in FLOAT32, which a file can hold.
  bool narrows_doubles = false;
  /// Inputs of an ONNX model that become these constants, which have their names.
  std::vector<Tensor> constants;
};

/// The shape of an input: the one that the options give, or else the one that the file states. Fails if there is
/// neither, or if the two disagree.
Shape chosen_shape(const ImportOptions& options, const std::string& name, const std::optional<Shape>& stated);

struct Imported {
  Module module;
  /// What the user should know of it, one line each.
  std::vector<std::string> warnings;
  /// The size of the files beside an ONNX model or a config.json that hold its weights.
  std::size_t external_bytes = 0;
};

}  // namespace hone
