// From nodes to launches.
#pragma once

#include "backends/opencl/fusion.h"
#include "backends/opencl/recorder.h"
#include "ops/layout/block_copy.h"

namespace hone::opencl {

/// Records the launches of a node whose data are float32 or BOOL, and whose integer inputs are constants.
using Lowering = void (*)(const NodeView&, Recorder&);

/// Each is null for a node that is not of its kind.
Lowering elementwise_lowering(const NodeView& node);
Lowering movement_lowering(const NodeView& node);
Lowering reduction_lowering(const NodeView& node);

void lower_layer(const Graph& graph, const Fusion& fusion, Recorder& recorder);

/// Whether the style stores halves, and none of the node's constants is too large for one.
bool may_use_halves(const NodeView& node, const Style& style);

/// For a node that is as good in either format: float16 if all that it reads is, so that nothing is converted.
Format inherited_format(const NodeView& node, const Recorder& recorder);

void copy_block(Recorder& recorder, Format format, const Shape& block, Buffer source, const Placement& from,
                Buffer target, const Placement& to);

}  // namespace hone::opencl
