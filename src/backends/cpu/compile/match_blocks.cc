#include "backends/cpu/compile/match_blocks.h"

#include <algorithm>

#include "backends/cpu/matmul/block_product.h"
#include "ops/schema/option_keys.h"
#include "passes/fusion/fuse_for_run.h"

namespace hone::cpu {
namespace {

class BlockMatcher {
 public:
  BlockMatcher(const NodeView& last, const Toolkit& toolkit) : last_(last), toolkit_(toolkit), uses_(toolkit.uses) {}

  std::optional<Step> match(int threads) {
    step_.outputs = last_.node().outputs;
    if (!match_siblings() && !match_residual() && !match_gate()) return std::nullopt;
    const NodeView layer = view(step_.nodes[0]);
    TensorId source = layer.input_id(0);
    const NodeId writer = uses_.producer(source);
    const auto* pattern = writer != kNoNode ? view(writer).node().annotations.find<NormPattern>() : nullptr;
    const auto norm = pattern != nullptr ? pattern->at_present_shapes(last_.graph(), uses_) : nullptr;
    if (norm && norm->width == layer.input(1).shape[1]) {
      products_.norm = norm;
      step_.seen = pattern->members;
      source = pattern->source;
    }
    step_.inputs.insert(step_.inputs.begin(), source);
    products_.rows = static_cast<int>(layer.output().elements() / layer.input(1).shape[0]);
    schedule_block_products(std::move(products_), toolkit_.kernels, threads, step_);
    return std::move(step_);
  }

 private:
  NodeView view(NodeId id) const { return {last_.graph(), id}; }
  bool is_layer(NodeId id) const {
    return id != kNoNode && BlockPanels::product_for(view(id), toolkit_.kernels) != nullptr;
  }
  const BlockPanels* panels(NodeId id) const { return &BlockPanels::of(view(id), toolkit_); }

  /// Whether two layers can share their prepared input.
  bool are_siblings(NodeId a, NodeId b) const {
    return is_layer(a) && is_layer(b) && view(a).input_id(0) == view(b).input_id(0) &&
           panels(a)->product == panels(b)->product && panels(a)->offset == panels(b)->offset &&
           panels(a)->blocks == panels(b)->blocks;
  }

  bool is_plain(NodeId id, Op op) const {
    if (id == kNoNode || view(id).op() != op || view(id).option(opt::activation) != Activation::kNone) return false;
    const NodeView node = view(id);
    return std::ranges::all_of(node.node().inputs, [&](TensorId input) {
      return input != kNoTensor && last_.graph().tensors[input].shape == node.output().shape;
    });
  }

  /// The node that writes the tensor, if that has so many readers and is no output.
  NodeId inner_writer(TensorId id, std::size_t readers = 1) const {
    return !uses_.is_graph_output(id) && uses_.consumers(id).size() == readers ? uses_.producer(id) : kNoNode;
  }

  /// A step runs in the place of its last node, so the others' outputs must have no reader before that.
  bool match_siblings() {
    if (!is_layer(last_.id())) return false;
    step_.nodes = {last_.id()};
    const std::optional<NodeId> reader = uses_.sole_consumer(last_.output_id());
    for (const NodeId id : backwards(uses_.consumers(last_.input_id(0)))) {
      if (id == last_.id()) continue;
      if (!reader || step_.nodes.size() == kMostSiblings || !are_siblings(id, last_.id()) ||
          uses_.sole_consumer(view(id).output_id()) != reader ||
          uses_.consumers(last_.input_id(0)).back() != last_.id())
        break;
      step_.nodes.insert(step_.nodes.begin(), id);
      step_.outputs.insert(step_.outputs.begin(), view(id).output_id());
    }
    for (const NodeId id : step_.nodes) products_.layers.push_back(panels(id));
    return true;
  }

  bool match_residual() {
    for (int side = 0; side < 2 && is_plain(last_.id(), Op::ADD); ++side) {
      const NodeId layer = inner_writer(last_.input_id(side));
      if (!is_layer(layer)) continue;
      step_.nodes = {layer, last_.id()};
      step_.inputs = {last_.input_id(1 - side)};
      products_.layers = {panels(layer)};
      products_.has_addend = true;
      return true;
    }
    return false;
  }

  bool match_gate() {
    for (int sides = 0; sides < 4 && is_plain(last_.id(), Op::MUL); ++sides) {
      const NodeId layer = inner_writer(last_.input_id(sides / 2));
      const NodeId swish = inner_writer(last_.input_id(1 - sides / 2));
      if (!is_plain(swish, Op::MUL)) continue;
      const NodeId gate = inner_writer(view(swish).input_id(sides % 2), 2);
      const NodeId logistic = inner_writer(view(swish).input_id(1 - sides % 2));
      if (!is_plain(logistic, Op::LOGISTIC) || !are_siblings(gate, layer) ||
          view(logistic).input_id(0) != view(gate).output_id() ||
          view(gate).option(opt::activation) != Activation::kNone)
        continue;
      step_.nodes = {gate, layer, logistic, swish, last_.id()};
      products_.layers = {panels(layer)};
      products_.gate = panels(gate);
      return true;
    }
    return false;
  }

  static constexpr std::size_t kMostSiblings = 3;

  const NodeView& last_;
  const Toolkit& toolkit_;
  const Uses& uses_;
  BlockProducts products_;
  Step step_;
};

}  // namespace

std::optional<Step> block_product_step(const NodeView& node, const Toolkit& toolkit, int threads) {
  if (node.op() != Op::FULLY_CONNECTED && node.op() != Op::ADD && node.op() != Op::MUL) return std::nullopt;
  return BlockMatcher(node, toolkit).match(threads);
}

}  // namespace hone::cpu
