#include "backends/cpu/compile/step_maker.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/attention/cached_attention.h"
#include "backends/cpu/compile/chains.h"
#include "backends/cpu/compile/epilogue_builder.h"
#include "backends/cpu/compile/match.h"
#include "backends/cpu/compile/match_blocks.h"
#include "backends/cpu/layers/layers.h"
#include "backends/reference/reference_backend.h"
#include "ops/layout/movement.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::cpu {
namespace {

/// A CONCATENATION along the last axis that only moves bytes.
bool joins_channels(const NodeView& node) {
  if (node.op() != Op::CONCATENATION || node.option(opt::activation) != Activation::kNone) return false;
  const Tensor& output = node.output();
  if (node.option(opt::axis) != -1 && node.option(opt::axis) != rank_of(output.shape) - 1) return false;
  return std::ranges::all_of(node.node().inputs, [&](TensorId id) {
    const Tensor& input = node.graph().tensors[id];
    return input.elements() > 0 && input.type == output.type && input.quantization == output.quantization;
  });
}

bool rounds_to_bytes(const Part& part) {
  std::int64_t balance = 0;
  for (const NodeId id : part.nodes) {
    const NodeView node(part.graph, id);
    if ((node.op() != Op::FULLY_CONNECTED && node.op() != Op::BATCH_MATMUL) || !node.input(1).is_constant()) continue;
    const Tensor& weights = node.input(1);
    const bool is_narrow = is_8_bit(weights.type) || weights.type == DataType::kInt4;
    balance += is_narrow && node.input(0).type != DataType::kInt16 ? weights.elements() : -weights.elements();
  }
  return balance > 0;
}

/// Appends the links to the layer's epilogue, if all fit the present shapes.
bool add_epilogue(FusedLayer& fused, std::span<const Link* const> links, const Graph& graph) {
  Step& step = fused.step;
  fused.epilogue = {.channels = fused.layer.output.channels, .element_bytes = fused.layer.output.element_bytes};
  for (const Link* link : links) {
    const std::optional<Spread> spread = link->spread_over(fused.layer.output, graph);
    if (!spread) return false;
    if (link->kernel) fused.epilogue.steps.push_back({link->kernel, *spread, static_cast<int>(step.inputs.size())});
    if (link->operand != kNoTensor) step.inputs.push_back(link->operand);
    step.nodes.insert(step.nodes.end(), link->nodes.begin(), link->nodes.end());
    step.outputs = graph.nodes[link->nodes.back()].outputs;
  }
  return true;
}

class CpuStepMaker final : public StepMaker {
 public:
  CpuStepMaker(const Part& part, Uses uses, const KernelTable& kernels)
      : uses_(std::move(uses)),
        toolkit_{kernels, part.weights, uses_, part.may_round, part.has_open_sizes, rounds_to_bytes(part)},
        patterns_(part.graph, part.nodes, uses_),
        links_(find_links(part.graph, part.nodes, uses_, kernels, [&](NodeId id) {
          return Patterns::has_layer({part.graph, id});
        })) {}

  std::vector<Step> steps_for(Graph& sized, NodeId id, int threads) const override {
    const NodeView node(sized, id);
    if (std::optional<Step> products = block_product_step(node, toolkit_, threads)) return {std::move(*products)};
    std::vector<Step> steps = cached_attention_steps(node, toolkit_.kernels, threads);
    if (!steps.empty()) return steps;
    for (FusedLayer& fused : layers_for(node)) {
      for (Step& step : schedule_path(path_to(std::move(fused), sized), threads))
        steps.emplace_back(std::move(step)).flushes_denormals = true;
    }
    if (!steps.empty()) return steps;
    std::optional<Step> copy = copy_step(node);
    steps.push_back(copy ? std::move(*copy) : reference_step(sized, id));
    return steps;
  }

 private:
  /// For a view that is its source's bytes as they lie.
  std::optional<Step> copy_step(const NodeView& node) const {
    Step step{.nodes = {node.id()}, .outputs = node.node().outputs, .is_copy = true, .kernel = "copy"};
    const std::optional<ViewOf> seen = merged_view(node, uses_, step.seen);
    if (!seen || !can_borrow(*seen, node.graph(), uses_)) return std::nullopt;
    step.inputs = {seen->source};
    step.run = [copy = copy_input(node)](const Operands& io, int /*task*/, std::byte* /*scratch*/) { copy(io); };
    return step;
  }

  /// The layer that ends with the node, with as many elementwise nodes before it as fit.
  std::optional<FusedLayer> layer_ending_at(const NodeView& last) const {
    const Graph& graph = last.graph();
    if (last.output_count() != 1 || last.output().elements() == 0) return std::nullopt;
    if (std::optional<FusedLayer> fused = patterns_.match(last, toolkit_); fused && add_epilogue(*fused, {}, graph))
      return fused;
    std::vector<const Link*> links;
    NodeId head = last.id();
    while (head != kNoNode && links_[head] && (links.empty() || !patterns_.ends_pattern({graph, head}))) {
      links.push_back(links_[head].get());
      head = links.back()->follows_writer ? uses_.producer(links.back()->source) : kNoNode;
    }
    if (links.empty() || !links[0]->kernel) return std::nullopt;
    std::ranges::reverse(links);
    std::optional<FusedLayer> fused = head != kNoNode ? patterns_.match({graph, head}, toolkit_) : std::nullopt;
    if (fused && add_epilogue(*fused, links, graph)) return fused;
    for (std::span rest(links); !rest.empty(); rest = rest.subspan(1)) {
      const Link& first = *rest[0];
      if (!first.kernel) continue;
      fused = {{.inputs = {first.source}}, identity_layer(graph.tensors[first.source], toolkit_.kernels)};
      if (first.spread_over(fused->layer.output, graph)) {
        if (add_epilogue(*fused, rest, graph)) return fused;
      } else if (std::optional<Layer> layer = broadcast_layer({graph, first.nodes[0]}, first.source, first.kernel,
                                                              first.swapped_kernel, toolkit_.kernels)) {
        fused = {{.nodes = first.nodes,
                  .inputs = {first.source, first.operand},
                  .outputs = graph.nodes[first.nodes[0]].outputs},
                 std::move(*layer)};
        if (add_epilogue(*fused, rest.subspan(1), graph)) return fused;
      }
    }
    return std::nullopt;
  }

  /// The layer that writes the tensor, if a single operand of one node is all that reads it.
  std::optional<FusedLayer> private_writer(TensorId tensor, const Graph& graph) const {
    const bool is_private =
        uses_.producer(tensor) != kNoNode && uses_.consumers(tensor).size() == 1 && !uses_.is_graph_output(tensor);
    return is_private ? layer_ending_at({graph, uses_.producer(tensor)}) : std::nullopt;
  }

  /// One layer, or for a CONCATENATION, layers that write its channels where they belong.
  std::vector<FusedLayer> layers_for(const NodeView& node) const {
    std::vector<FusedLayer> layers;
    if (!joins_channels(node)) {
      if (std::optional<FusedLayer> fused = layer_ending_at(node)) layers.push_back(std::move(*fused));
      return layers;
    }
    int first_channel = 0;
    bool has_writer = false;
    for (const TensorId input : node.node().inputs) {
      const Tensor& tensor = node.graph().tensors[input];
      std::optional<FusedLayer> writer = private_writer(input, node.graph());
      if (writer && writer->layer.takes_strided_output && writer->layer.output.channels == tensor.shape.back()) {
        has_writer = true;
      } else {
        writer = {{.nodes = {node.id()}, .inputs = {input}}, identity_layer(tensor, toolkit_.kernels)};
        writer->epilogue = Epilogue::copy(writer->layer.output.channels, writer->layer.output.element_bytes);
      }
      writer->step.outputs = {node.output_id()};
      writer->whole_output.channels = node.output().shape.back();
      writer->first_channel = std::exchange(first_channel, first_channel + writer->layer.output.channels);
      layers.push_back(std::move(*writer));
    }
    if (!has_writer) layers.clear();
    return layers;
  }

  /// Layers of which each can follow the one before it in a chain.
  std::vector<FusedLayer> path_to(FusedLayer last, const Graph& graph) const {
    std::vector<FusedLayer> path;
    path.push_back(std::move(last));
    while (path.size() < kLongestPath && may_follow_in_chain(path.back())) {
      const FusedLayer& next = path.back();
      std::optional<FusedLayer> writer = private_writer(next.step.inputs[0], graph);
      if (!writer || !can_chain(*writer, next)) break;
      path.push_back(std::move(*writer));
    }
    std::ranges::reverse(path);
    return path;
  }

  Uses uses_;
  Toolkit toolkit_;
  Patterns patterns_;
  /// By their last nodes.
  std::vector<std::unique_ptr<const Link>> links_;
};

}  // namespace

std::unique_ptr<const StepMaker> make_step_maker(const Part& part, Uses uses, const KernelTable& kernels) {
  return std::make_unique<CpuStepMaker>(part, std::move(uses), kernels);
}

}  // namespace hone::cpu
