#include <algorithm>
#include <map>

#include "ops/families/run_only.h"
#include "ops/schema/registry.h"
#include "passes/fusion/fusions.h"

namespace hone {

Node view_node(const View& view, const Tensor& source) {
  const View merged = view.merged();
  const bool is_whole = merged.sizes.size() <= 1 && element_count(merged.sizes) == source.elements() &&
                        std::ranges::count(merged.from.strides, 1) == rank_of(merged.sizes);
  return is_whole ? Node{.op = Op::RESHAPE} : fused_node(merged);
}

void merge_views(const Sweep& sweep) {
  std::map<TensorId, ViewOf> views;
  for (const NodeId id : sweep.order) {
    const NodeView node(sweep.graph, id);
    for (const TensorId output : std::vector(node.node().outputs)) {
      std::optional<ViewOf> own = output_view(node, output);
      if (!own) break;
      // Reading past a copy that stays anyway would only trade dense data for scattered.
      const auto before = views.find(own->source);
      const bool is_reshape = find_operator(node.node())->is_reshape;
      const bool may_skip = before != views.end() && (!is_reshape || sweep.uses.sole_consumer(own->source));
      const std::optional<View> whole = may_skip ? own->view.through(before->second.view) : std::nullopt;
      if (whole) own = ViewOf{before->second.source, *whole};
      views.emplace(output, *own);
      Node merged = view_node(own->view, sweep.graph.tensors[own->source]);
      if (node.output_count() == 1 && (whole || (merged.op == Op::RESHAPE && !is_reshape)))
        sweep.replace(id, std::move(merged), {own->source});
    }
  }
}

}  // namespace hone
