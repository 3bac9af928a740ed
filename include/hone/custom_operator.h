#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hone/types.h"

namespace hone {

/// One node of a custom operator. Inputs that the node leaves out have the index -1, and no data.
struct CustomCall {
  /// The node's custom options as its file has them; by convention a FlexBuffer.
  std::span<const std::byte> options;
  std::vector<TensorInfo> inputs;
  /// Empty while the shapes are asked for.
  std::vector<std::span<const std::byte>> input_data;
  std::vector<TensorInfo> outputs;
  std::vector<std::span<std::byte>> output_data;
};

/// An application's own operator. Its functions run on the thread that calls the engine, and may throw hone::Error.
struct CustomOperator {
  std::string name;
  /// A shape for each output, from those of the inputs. If it is not set, the outputs have the shapes in the file.
  std::function<std::vector<Shape>(const CustomCall&)> shapes;
  std::function<void(const CustomCall&)> run;
};

}  // namespace hone
