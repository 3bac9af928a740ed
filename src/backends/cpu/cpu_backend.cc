#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <array>
#include <map>

#include "backends/cpu/epilogue_builder.h"
#include "backends/cpu/instruction_sets.h"
#include "backends/cpu/layers.h"
#include "backends/cpu/tasks.h"
#include "backends/reference/reference_backend.h"
#include "ops/registry.h"
#include "passes/fold_constants.h"

namespace hone {
namespace cpu {
namespace {

/// Elementwise nodes by themselves are done in pieces of this size, so that each step finds the last one's in the
/// cache.
constexpr std::int64_t kElementwiseChunkBytes = 16 << 10;

LinearLayout operands_of(const NodeView& node) { return find_operator(node.node())->linear.value_or(LinearLayout()); }

bool has_tuned_types(const NodeView& node) {
  if (!node.has_input(0) || node.output_count() != 1) return false;
  const DataType type = node.output().type;
  const Tensor& data = node.input(operands_of(node).data);
  return (type == DataType::kFloat32 || is_8_bit(type)) && data.type == type && data.elements() > 0 &&
         node.output().elements() > 0;
}

bool is_packable(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.sparsity && tensor.annotations.find<FoldedFromShapes>() == nullptr;
}

bool has_constant_weights(const NodeView& node) {
  const int bias = operands_of(node).bias;
  return has_tuned_types(node) && is_packable(node.input(1)) &&
         (!node.has_input(bias) || is_packable(node.input(bias)));
}

bool is_constant_convolution(const NodeView& node) {
  return (node.op() == Op::CONV_2D || node.op() == Op::DEPTHWISE_CONV_2D) && has_constant_weights(node);
}

bool is_tuned_convolution(const NodeView& node) {
  return is_constant_convolution(node) && node.input(1).type == node.output().type;
}

bool is_hybrid_convolution(const NodeView& node) {
  return is_constant_convolution(node) && node.output().type == DataType::kFloat32 &&
         (node.input(1).type == DataType::kInt8 || node.input(1).type == DataType::kInt4);
}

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
        toolkit_{kernels, part.weights},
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
      if (taken_[id] || is_absorbed_padding({graph_, id})) continue;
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
  /// A PAD of an image's rows and columns with real zeros, which only a convolution reads.
  bool is_absorbed_padding(const NodeView& node) const {
    if (node.op() != Op::PAD || node.has_input(2) || !node.input(1).is_constant() || !has_tuned_types(node))
      return false;
    const std::optional<NodeId> reader = uses_.sole_consumer(node.output_id());
    if (!reader || !is_tuned_convolution({graph_, *reader})) return false;
    const Shape& before = node.input(0).shape;
    const Shape& after = node.output().shape;
    return before[0] == after[0] && before[3] == after[3];
  }

  std::optional<Layer> make_layer(const NodeView& node, Step& step) const {
    if (node.op() == Op::FULLY_CONNECTED && has_constant_weights(node)) {
      if (node.input(1).type == node.output().type) return fully_connected_layer(node, toolkit_);
      return node.output().type == DataType::kFloat32 ? hybrid_layer(node, toolkit_) : std::nullopt;
    }
    if (node.op() == Op::TRANSPOSE_CONV && has_constant_weights(node) && node.input(1).type == node.output().type) {
      return transposed_convolution_layer(node, toolkit_);
    }
    if (node.op() == Op::BATCH_MATMUL) {
      step.inputs.push_back(node.input_id(1));
      return matmul_layer(node, toolkit_);
    }
    if (node.op() == Op::SOFTMAX) return softmax_layer(node, toolkit_);
    if (node.op() == Op::MEAN) {
      const std::optional<Layer> layer = line_mean_layer(node, toolkit_);
      return layer ? layer : mean_layer(node, toolkit_);
    }
    if (node.op() == Op::MAX_POOL_2D || node.op() == Op::AVERAGE_POOL_2D) return pool_layer(node, toolkit_);
    if (is_hybrid_convolution(node)) return hybrid_convolution_layer(node, toolkit_);
    if (!is_tuned_convolution(node)) return std::nullopt;

    Window window = Window::of(node);
    const NodeId producer = uses_.producer(node.input_id(0));
    if (producer != kNoNode && is_absorbed_padding({graph_, producer})) {
      const NodeView pad(graph_, producer);
      const std::vector<std::int64_t> cells = pad.constant_ints(1);
      window.y.input = pad.input(0).shape[1];
      window.x.input = pad.input(0).shape[2];
      window.y.padding += static_cast<int>(cells[2]);
      window.x.padding += static_cast<int>(cells[4]);
      step.nodes.insert(step.nodes.begin(), producer);
      step.inputs[0] = pad.input_id(0);
    }
    std::optional<Layer> layer = depthwise_layer(node, window, toolkit_);
    return layer ? layer : convolution_layer(node, window, toolkit_);
  }

  std::optional<Step> layer_step(const NodeView& node) const {
    if (!has_tuned_types(node)) return std::nullopt;
    Step step{.nodes = {node.id()}, .inputs = {node.input_id(operands_of(node).data)}, .outputs = {node.output_id()}};
    std::optional<Layer> layer = node.blame([&] { return make_layer(node, step); });
    if (!layer) return std::nullopt;
    return with_epilogue(std::move(step), std::move(*layer), std::nullopt);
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

bool has_tuned_kernel(const Operator& declared) {
  constexpr std::array kLayers = {Op::CONV_2D,        Op::DEPTHWISE_CONV_2D, Op::FULLY_CONNECTED,
                                  Op::TRANSPOSE_CONV, Op::BATCH_MATMUL,      Op::SOFTMAX,
                                  Op::MEAN,           Op::MAX_POOL_2D,       Op::AVERAGE_POOL_2D};
  return declared.is_elementwise || std::ranges::count(kLayers, declared.code) > 0;
}

std::string_view cpu_instruction_set() { return cpu::best_kernels().name; }

}  // namespace hone
