// The layers that have tuned kernels, besides the convolutions. Each returns nothing for a node that it does not take.
// Those that read more than one tensor find them among the step's inputs, in the node's order.
#pragma once

#include <optional>

#include "backends/cpu/conv/convolutions.h"
#include "backends/cpu/layers/layer.h"
#include "passes/fusion/attention.h"
#include "passes/fusion/fuse_for_run.h"

namespace hone::cpu {

/// Whether a tensor is the same for every plan, so that its packed form may be cached.
bool is_packable(const Tensor& tensor);

std::optional<Layer> transposed_convolution_layer(const NodeView& node, const Tensor& weights, const Toolkit& toolkit);
/// These have constant INT8 or INT4 weights, and float activations. The convolutions read a whole, dense image for any
/// band; the last is a FULLY_CONNECTED or a BATCH_MATMUL.
std::optional<Layer> dynamic_range_transposed_layer(const NodeView& node, const Toolkit& toolkit);
Layer dynamic_range_convolution_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> dynamic_range_layer(const NodeView& node, const Toolkit& toolkit);
/// A convolution or fully connected layer of INT16 activations.
std::optional<Layer> int16_layer(const NodeView& node, const Toolkit& toolkit);
/// With a right-hand side that is packable, it reads only the left.
std::optional<Layer> matmul_layer(const NodeView& node, const Toolkit& toolkit);
/// It reads the data, and the two states.
std::optional<Layer> lstm_layer(const NodeView& node, const Toolkit& toolkit);
Layer attention_layer(Attention attention, const Toolkit& toolkit);

std::optional<Layer> softmax_layer(const NodeView& node, const Toolkit& toolkit);
/// `last` is the node that writes its output.
Layer norm_layer(const NodeView& last, std::shared_ptr<const LayerNorm> norm, const Toolkit& toolkit);
/// LOG_SOFTMAX, and the functions of a float that no epilogue has.
std::optional<Layer> function_layer(const NodeView& node, const Toolkit& toolkit);
/// QUANTIZE from floats and DEQUANTIZE to them, with one scale.
std::optional<Layer> quantize_layer(const NodeView& node, const Toolkit& toolkit);
/// The window may include the padding of a PAD for which pool_can_skip() holds.
std::optional<Layer> pool_layer(const NodeView& node, const Window& window, const Toolkit& toolkit);
/// Whether a pool is the only reader of a node that pads its image with what can be no window's maximum.
bool pool_can_skip(const NodeView& pad, const NodeView& pool, const Uses& uses);
/// Means, sums, extremes and their places, over neighbouring axes.
std::optional<Layer> reduction_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> resize_layer(const NodeView& node, const Toolkit& toolkit);
std::optional<Layer> view_layer(const Tensor& source, const View& whole, const Tensor& result);
std::optional<Layer> pad_layer(const NodeView& node, const Toolkit& toolkit);

/// Passes its input on, for an epilogue to work on.
Layer identity_layer(const Tensor& tensor, const KernelTable& kernels);
/// A function of two operands of any shapes that broadcast, of which `source` is the step's first and the left one of
/// `kernel`. `swapped` takes them the other way round, and may be empty.
std::optional<Layer> broadcast_layer(const NodeView& node, TensorId source, const MapKernel& kernel,
                                     const MapKernel& swapped, const KernelTable& kernels);

}  // namespace hone::cpu
