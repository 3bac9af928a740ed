// From the gradient of a node's outputs to those of its inputs, at the values of one run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/schema/node_view.h"

namespace hone {

using Gradient = std::vector<float>;

/// Every tensor of the node is a constant that holds its value. `of_outputs` are whole. The result has an entry for
/// each input, which is empty for one that is no float, or a layer's weights or a table. Nothing if there is no rule.
std::optional<std::vector<Gradient>> input_gradients(const NodeView& node, std::vector<Gradient> of_outputs,
                                                     int threads);

/// Zeroes the gradient where a node's fused activation is flat.
void pass_activation(const NodeView& node, Gradient& gradient);

/// For convolutions, fully connected layers and matrix products, with the activation passed.
std::optional<std::vector<Gradient>> product_gradients(const NodeView& node, const Gradient& gradient, int threads);

/// Runs a node on these constants, on the cpu backend. Its outputs have the type of `like`.
std::vector<Tensor> run_alone(Node node, std::vector<Tensor> inputs, DataType like, int threads);

/// Adds up over the axes along which `target` was broadcast to `shape`.
Gradient sum_to_shape(Gradient values, const Shape& shape, const Shape& target);

/// A constant that borrows the values.
Tensor borrowed(std::span<const float> values, Shape shape);

}  // namespace hone
