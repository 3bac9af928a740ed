// The ways of doing a LinearLayer, among which convolutions.cc chooses.
#pragma once

#include <optional>

#include "backends/cpu/conv/linear_layer.h"

namespace hone::cpu {

/// Takes any.
Layer dense_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// These have one output for each input channel; the first is either of the others, if the layer is such.
std::optional<Layer> depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit);
Layer float_depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit);
std::optional<Layer> int8_depthwise_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// Whether the layer has so few channels that dot products along its windows are faster.
bool is_narrow(const LinearLayer& linear, const KernelTable& kernels);
Layer narrow_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// Whether the layer is of a kind and size where skipping zeros gains, if half of its inputs are.
bool can_skip_zeros(const LinearLayer& linear, const KernelTable& kernels);
Layer sparse_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// Whether the layer is of a kind and size where PairedKernels gain. There is no layer if its weights do not suit them.
bool can_pair(const LinearLayer& linear, const Toolkit& toolkit);
std::optional<Layer> paired_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// Whether the layer is of a kind and size where BoundedKernels gain, with inputs that are mostly small.
bool can_bound_sums(const LinearLayer& linear, const KernelTable& kernels);
Layer bounded_layer(const LinearLayer& linear, const Toolkit& toolkit);

/// Nothing unless it is faster than a direct product that is `rival_speed` times as fast as the dense one of floats or
/// int16.
std::optional<Layer> winograd_layer(const LinearLayer& linear, double rival_speed, const Toolkit& toolkit);
std::optional<Layer> winograd_1d_layer(const LinearLayer& linear, double rival_speed, const Toolkit& toolkit);

}  // namespace hone::cpu
