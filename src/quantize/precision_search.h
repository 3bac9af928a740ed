#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"

namespace hone {

/// Sets NodePrecision on as few and as cheap nodes of the first graph as it can, so that each output of what `lower`
/// makes reaches options.min_sqnr on the samples. Nodes that have one keep it. Returns lines that say what it chose.
/// Fails, with the best figure, if no choice reaches it.
std::vector<std::string> raise_precision(Module& calibrated, const SampleSource& samples,
                                         const QuantizeOptions& options,
                                         const std::function<Module(const Module&)>& lower);

}  // namespace hone
