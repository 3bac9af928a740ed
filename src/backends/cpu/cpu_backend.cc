#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/compile/chains.h"
#include "backends/cpu/compile/epilogue_builder.h"
#include "backends/cpu/compile/match.h"
#include "backends/cpu/instruction_sets.h"
#include "backends/reference/reference_backend.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/fusion/fuse_for_run.h"
#include "passes/fusion/hoist_strides.h"

namespace hone {
namespace cpu {
namespace {

/// Elementwise nodes by themselves are done in pieces of this size, so that each step finds the last one's in the
/// cache.
constexpr std::int64_t kElementwiseChunkBytes = 16 << 10;
constexpr int kLeastImageRows = 8;

/// Passes its input on, for elementwise nodes that follow no layer.
Layer identity_layer(const Tensor& tensor, const KernelTable& kernels) {
  const int rank = rank_of(tensor.shape);
  const int images = rank > 2 ? tensor.shape[0] : 1;
  const int channels = rank > 0 ? tensor.shape.back() : 1;
  // An image keeps its rows, so that it can be part of a chain, unless they are too few to share out.
  const int width = rank == 4 && tensor.shape[1] >= kLeastImageRows ? tensor.shape[2] : 1;
  const Frame frame{images, static_cast<int>(tensor.elements() / images / channels / width), width, channels,
                    static_cast<int>(element_size(tensor.type))};
  const auto chunk = static_cast<int>(divide_up<std::int64_t>(kElementwiseChunkBytes, frame.row_bytes()));
  return {.kernel = "elementwise",
          .input = frame,
          .output = frame,
          .rows = WindowAxis{frame.height, frame.height},
          .cost = tensor.elements() * 4 / kernels.lanes,
          .run = [frame, chunk](const Band& band) {
            for (int y = band.rows.begin; y < band.rows.end;) {
              const int count = std::min({chunk, band.rows.end - y, band.input.ring - y % band.input.ring});
              band.apply_epilogue(frame, {y, y + count}, {band.input.row(y), band.input.pixel_stride});
              y += count;
            }
          }};
}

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

class Compiler {
 public:
  Compiler(const Part& part, const KernelTable& kernels)
      : part_(part),
        graph_(part.graph),
        uses_(graph_, part.nodes),
        toolkit_{kernels, part.weights, uses_, part.may_round},
        positions_(graph_.nodes.size()),
        taken_(graph_.nodes.size()),
        links_(graph_, uses_, positions_, kernels),
        writers_(graph_.tensors.size(), -1) {
    for (std::size_t index = 0; index < part.nodes.size(); ++index)
      positions_[part.nodes[index]] = static_cast<int>(index);
  }

  /// A step runs in the place of its last node, when all that its nodes read is there.
  std::vector<Step> compile() {
    std::vector<Step> steps;
    for (const NodeId id : part_.nodes) {
      const NodeView node(graph_, id);
      if (taken_[id] || is_absorbed(node, uses_) || concatenate_in_place(node)) continue;
      if (!add_layer(node) && !add_elementwise(node)) steps.push_back(reference_step(node));
    }
    for (std::vector<FusedLayer>& path : take_paths()) {
      for (Step& step : schedule_path(std::move(path), part_.threads))
        steps.emplace_back(std::move(step)).flushes_denormals = true;
    }
    std::ranges::stable_sort(steps, {}, [&](const Step& step) { return positions_[step.nodes.back()]; });
    return steps;
  }

 private:
  bool add_layer(const NodeView& node) {
    std::optional<Match> match = node.blame([&] { return match_layer(node, uses_, toolkit_); });
    if (!match) return false;
    if (node.has_input(1) && node.input(1).is_constant() && uses_.sole_consumer(node.input_id(1)) == node.id() &&
        std::ranges::count(match->inputs, node.input_id(1)) == 0 && find_operator(node.node())->linear) {
      part_.release(node.input_id(1));
    }
    add_with_epilogue({.nodes = match->nodes, .inputs = match->inputs, .outputs = {match->output}},
                      std::move(match->layer), std::nullopt);
    return true;
  }

  bool add_elementwise(const NodeView& node) {
    if (!find_operator(node.node())->is_elementwise || node.output().elements() == 0) return false;
    for (const TensorId source : node.node().inputs) {
      const Tensor& tensor = graph_.tensors[source];
      if (tensor.shape != node.output().shape || element_size(tensor.type) == 0) continue;
      Layer layer = identity_layer(tensor, toolkit_.kernels);
      std::optional<Link> first = links_.link(source, node.id(), layer.output);
      if (!is_free(first)) continue;
      add_with_epilogue({.inputs = {source}, .outputs = {source}}, std::move(layer), std::move(first));
      return true;
    }
    return false;
  }

  bool is_free(const std::optional<Link>& link) const {
    return link && std::none_of(link->nodes.begin(), link->nodes.end(), [&](NodeId id) { return taken_[id]; });
  }

  /// Takes `link`, if there is one, and then all that can follow.
  void add_with_epilogue(Step step, Layer layer, std::optional<Link> link) {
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
    for (const NodeId member : step.nodes) taken_[member] = true;
    writers_[step.outputs[0]] = static_cast<int>(layers_.size());
    layers_.push_back({std::move(step), std::move(layer), std::move(epilogue)});
  }

  /// The layer that writes the tensor, if a single operand of one node is all that reads it.
  FusedLayer* private_writer(TensorId tensor) {
    const bool is_private =
        writers_[tensor] >= 0 && uses_.consumers(tensor).size() == 1 && !uses_.is_graph_output(tensor);
    return is_private ? &layers_[writers_[tensor]] : nullptr;
  }

  /// Layers write their channels of a CONCATENATION where they belong, and its other inputs are copied there.
  bool concatenate_in_place(const NodeView& node) {
    const auto writer_of = [&](TensorId tensor) {
      FusedLayer* writer = private_writer(tensor);
      const bool fits = writer != nullptr && writer->layer.takes_strided_output &&
                        writer->layer.output.channels == graph_.tensors[tensor].shape.back();
      return fits ? writer : nullptr;
    };
    if (!joins_channels(node) || std::ranges::none_of(node.node().inputs, writer_of)) return false;
    int first_channel = 0;
    for (const TensorId input : node.node().inputs) {
      FusedLayer* writer = writer_of(input);
      if (writer == nullptr) {
        Layer layer = identity_layer(graph_.tensors[input], toolkit_.kernels);
        Epilogue copy = Epilogue::copy(layer.output.channels, layer.output.element_bytes);
        layers_.push_back({{.nodes = {node.id()}, .inputs = {input}}, std::move(layer), std::move(copy)});
        writer = &layers_.back();
      }
      writer->step.outputs = {node.output_id()};
      writer->whole_output.channels = node.output().shape.back();
      writer->first_channel = std::exchange(first_channel, first_channel + writer->layer.output.channels);
    }
    return true;
  }

  /// All layers, in paths along which each can follow the one before it in a chain.
  std::vector<std::vector<FusedLayer>> take_paths() {
    std::vector<std::vector<FusedLayer>> paths;
    std::vector<std::size_t> path_of(layers_.size());
    for (std::size_t index = 0; index < layers_.size(); ++index) {
      const TensorId input = layers_[index].step.inputs[0];
      const bool has_writer = private_writer(input) != nullptr && std::cmp_less(writers_[input], index);
      const std::size_t before = has_writer ? path_of[writers_[input]] : 0;
      const bool follows =
          has_writer && paths[before].size() < kLongestPath && can_chain(paths[before].back(), layers_[index]);
      path_of[index] = follows ? before : paths.size();
      if (!follows) paths.emplace_back();
      paths[path_of[index]].push_back(std::move(layers_[index]));
    }
    return paths;
  }

  const Part& part_;
  const Graph& graph_;
  Uses uses_;
  Toolkit toolkit_;
  std::vector<int> positions_;
  std::vector<bool> taken_;
  EpilogueBuilder links_;
  std::vector<FusedLayer> layers_;
  /// By tensor, its place in layers_, or -1.
  std::vector<int> writers_;
};

}  // namespace
}  // namespace cpu

std::string CpuBackend::describe() const { return fmt::format("tuned kernels for {}", kernels_.name); }

void CpuBackend::rewrite(Graph& graph) const {
  fuse_for_run(graph);
  hoist_strides(graph);
}

std::vector<Step> CpuBackend::compile(const Part& part) const { return cpu::Compiler(part, kernels_).compile(); }

const Backend& cpu_backend() {
  static const CpuBackend backend(cpu::best_kernels());
  return backend;
}

std::string_view cpu_instruction_set() { return cpu::best_kernels().name; }

}  // namespace hone
