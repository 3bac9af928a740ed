#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <map>

#include "backends/cpu/epilogue_builder.h"
#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/match.h"
#include "backends/cpu/tasks.h"
#include "backends/reference/reference_backend.h"
#include "ops/registry.h"

namespace hone {
namespace cpu {
namespace {

/// Elementwise nodes by themselves are done in pieces of this size, so that each step finds the last one's in the
/// cache.
constexpr std::int64_t kElementwiseChunkBytes = 16 << 10;

/// Passes its input on, for elementwise nodes that follow no layer.
Layer identity_layer(const Tensor& tensor, const KernelTable& kernels) {
  const int rank = rank_of(tensor.shape);
  const int images = rank > 2 ? tensor.shape[0] : 1;
  const int channels = rank > 0 ? tensor.shape.back() : 1;
  const Frame frame{images, static_cast<int>(tensor.elements() / images / channels), 1, channels,
                    static_cast<int>(element_size(tensor.type))};
  const auto chunk = static_cast<int>(divide_up<std::int64_t>(kElementwiseChunkBytes, frame.pixel_bytes()));
  return {.kernel = "elementwise",
          .input = frame,
          .output = frame,
          .cost = tensor.elements() * 4 / kernels.lanes,
          .run = [frame, chunk](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end; y += std::min(chunk, band.rows.end - y)) {
              band.apply_epilogue(frame, {y, y + std::min(chunk, band.rows.end - y)},
                                  {band.input.row(y), band.input.pixel_stride});
            }
          }};
}

class Compiler {
 public:
  Compiler(const Part& part, const KernelTable& kernels)
      : part_(part),
        graph_(part.graph),
        toolkit_{kernels, part.weights, part.may_round},
        uses_(graph_, part.nodes),
        positions_(graph_.nodes.size()),
        taken_(graph_.nodes.size()),
        links_(graph_, uses_, positions_, kernels) {
    for (std::size_t index = 0; index < part.nodes.size(); ++index)
      positions_[part.nodes[index]] = static_cast<int>(index);
  }

  /// A step runs in the place of its last node, when all that its nodes read is there.
  std::vector<Step> compile() {
    std::map<int, Step> by_position;
    for (const NodeId id : part_.nodes) {
      if (taken_[id] || is_absorbed({graph_, id}, uses_)) continue;
      std::optional<Step> step = layer_step({graph_, id});
      if (!step) step = elementwise_step({graph_, id});
      if (!step) step = reference_step({graph_, id});
      for (const NodeId member : step->nodes) taken_[member] = true;
      const int position = positions_[step->nodes.back()];
      by_position.emplace(position, std::move(*step));
    }
    std::vector<Step> steps;
    steps.reserve(by_position.size());
    for (auto& entry : by_position) steps.push_back(std::move(entry.second));
    return steps;
  }

 private:
  std::optional<Step> layer_step(const NodeView& node) const {
    std::optional<Match> match = node.blame([&] { return match_layer(node, uses_, toolkit_); });
    if (!match) return std::nullopt;
    return with_epilogue({.nodes = match->nodes, .inputs = match->inputs, .outputs = {match->output}},
                         std::move(match->layer), std::nullopt);
  }

  std::optional<Step> elementwise_step(const NodeView& node) const {
    if (!find_operator(node.node())->is_elementwise || node.output().elements() == 0) return std::nullopt;
    for (const TensorId source : node.node().inputs) {
      const Tensor& tensor = graph_.tensors[source];
      if (tensor.shape != node.output().shape) continue;
      Layer layer = identity_layer(tensor, toolkit_.kernels);
      std::optional<Link> first = links_.link(source, node.id(), layer.output);
      if (is_free(first))
        return with_epilogue({.inputs = {source}, .outputs = {source}}, std::move(layer), std::move(first));
    }
    return std::nullopt;
  }

  bool is_free(const std::optional<Link>& link) const {
    return link && std::none_of(link->nodes.begin(), link->nodes.end(), [&](NodeId id) { return taken_[id]; });
  }

  /// Takes `link`, if there is one, and then all that can follow.
  Step with_epilogue(Step step, Layer layer, std::optional<Link> link) const {
    Epilogue epilogue{.channels = layer.output.channels, .element_bytes = layer.output.element_bytes};
    if (!link) link = links_.link_replacing(step.outputs[0], layer.output);
    for (; link && is_free(link); link = links_.link_replacing(step.outputs[0], layer.output)) {
      if (link->operand != kNoTensor) {
        link->step.operand = static_cast<int>(step.inputs.size());
        step.inputs.push_back(link->operand);
      }
      epilogue.steps.push_back(std::move(link->step));
      step.nodes.insert(step.nodes.end(), link->nodes.begin(), link->nodes.end());
      step.outputs = graph_.nodes[link->nodes.back()].outputs;
    }
    schedule(step, std::move(layer), std::move(epilogue), part_.threads);
    return step;
  }

  const Part& part_;
  const Graph& graph_;
  Toolkit toolkit_;
  Uses uses_;
  std::vector<int> positions_;
  std::vector<bool> taken_;
  EpilogueBuilder links_;
};

}  // namespace
}  // namespace cpu

std::vector<Step> CpuBackend::compile(const Part& part) const { return cpu::Compiler(part, kernels_).compile(); }

const Backend& cpu_backend() {
  static const CpuBackend backend(cpu::best_kernels());
  return backend;
}

std::string_view cpu_instruction_set() { return cpu::best_kernels().name; }

}  // namespace hone
