#include "ops/layout/trace.h"

#include <algorithm>
#include <numeric>

#include "graph/extract.h"
#include "ops/schema/registry.h"

namespace hone {

std::vector<std::int32_t> trace_sources(const NodeView& node, int data, int output) {
  // Positions pass through a reference kernel as floats.
  constexpr std::int64_t kMostElements = 1 << 24;
  for (int index = 0; index < node.input_count(); ++index)
    require(index == data || node.input(index).is_constant(), "its input {} must be constant", index);
  require(std::max(node.input(data).elements(), node.output(output).elements()) <= kMostElements,
          "it moves over {} elements", kMostElements);
  const NodeId id = node.id();
  Graph alone = extract(node.graph(), {&id, 1}).graph;
  std::vector<float> positions(node.input(data).elements());
  std::iota(positions.begin(), positions.end(), 1.0F);
  alone.tensors[alone.nodes[0].inputs[data]] = make_constant("", node.input(data).shape, std::move(positions));
  for (const TensorId result : alone.nodes[0].outputs) alone.tensors[result] = {.shape = alone.tensors[result].shape};
  const Bytes moved = evaluate({alone, 0})[output];
  std::vector<std::int32_t> sources;
  for (const float position : moved.as<float>()) sources.push_back(static_cast<std::int32_t>(position) - 1);
  return sources;
}

std::int64_t longest_run(std::span<const std::int32_t> sources, std::int64_t run) {
  for (std::int64_t at = 0; at < std::ssize(sources); ++at) {
    const bool goes_on = at > 0 && sources[at] == (sources[at - 1] < 0 ? -1 : sources[at - 1] + 1);
    if (!goes_on) run = std::gcd(std::gcd(run, at), std::max(sources[at], 0));
  }
  return run;
}

}  // namespace hone
