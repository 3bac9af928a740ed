// Running a float model, and reading back what it writes, in one call each.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <string>
#include <vector>

#include "formats/model_file.h"
#include "hone/engine.h"

namespace hone {

using Floats = std::vector<float>;

/// Output 0 for the values of input 0.
inline Floats run_model(const Model& model, const Floats& input) {
  Engine engine(model);
  require(engine.input(0).size() == input.size() * sizeof(float), "the test's input has the wrong size");
  std::memcpy(engine.input(0).data(), input.data(), engine.input(0).size());
  engine.run();
  Floats output(engine.output(0).size() / sizeof(float));
  std::memcpy(output.data(), engine.output(0).data(), engine.output(0).size());
  return output;
}

/// The operators in the order of the model's file.
inline std::vector<std::string> written_operators(const Model& model) {
  const Module module = load_module(Bytes(model.serialize(Format::kCircle)));
  std::vector<std::string> names;
  names.reserve(module.main().nodes.size());
  for (const Node& node : module.main().nodes) names.push_back(op_name(node));
  return names;
}

inline auto fails_with(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

}  // namespace hone
