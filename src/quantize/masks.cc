#include "quantize/masks.h"

#include <array>
#include <cmath>

#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/selection.h"

namespace hone {
namespace {

/// The mildest value in use for a mask.
constexpr float kMasking = -100;
/// A mask may carry a bias for each position, which is at least this many times smaller.
constexpr float kLeastContrast = 20;
/// This far below the lowest score, a hundred masked ones together get about a step of the output.
constexpr float kDepthFor8Bits = 10;
constexpr float kDepthFor16Bits = 15;

std::optional<Calibrated> measured(const Tensor& tensor) {
  if (const auto* calibrated = tensor.annotations.find<Calibrated>())
    return Calibrated{calibrated->extremes, calibrated->for_8_bits, calibrated->for_16_bits};
  if (!tensor.is_constant() || tensor.type != DataType::kFloat32) return std::nullopt;
  const Range range = mask_range(tensor);
  return Calibrated{range, range, range};
}

/// A node that adds a mask to scores, or selects between the two.
struct Masking {
  TensorId scores;
  TensorId mask;
  TensorId result;
  bool adds;
};

std::optional<Masking> as_masking(const NodeView& node) {
  const bool adds = node.op() == Op::ADD;
  if (!adds && node.op() != Op::SELECT && node.op() != Op::SELECT_V2) return std::nullopt;
  const int first = adds ? 0 : 1;
  std::optional<Masking> found;
  float least_high = HUGE_VALF;
  for (int side = 0; side < 2; ++side) {
    const Tensor& operand = node.input(first + side);
    const std::optional<Calibrated> values = measured(operand);
    if (!values || !measured(node.output())) return std::nullopt;
    const Range range = values->extremes;
    // Samples with no padding leave a mask at 0, and it must work all the same.
    const bool was_idle = adds && !operand.is_constant() && range.width() == 0;
    const bool is_deep = range.low <= kMasking && range.high * kLeastContrast <= -range.low;
    if ((!was_idle && !is_deep) || range.high >= least_high) continue;
    least_high = range.high;
    found = {node.input_id(first + 1 - side), node.input_id(first + side), node.output_id(), adds};
  }
  return found;
}

/// From the last that a SOFTMAX's input passed through to the first.
std::vector<Masking> maskings_before(const NodeView& softmax, const Uses& uses) {
  const Graph& graph = softmax.graph();
  std::vector<Masking> maskings;
  TensorId id = softmax.input_id(0);
  while (uses.producer(id) != kNoNode) {
    const NodeView producer(graph, uses.producer(id));
    if (sole_rearrangement(graph, uses, id)) {
      id = producer.input_id(0);
    } else if (const std::optional<Masking> masking = as_masking(producer)) {
      id = maskings.emplace_back(*masking).scores;
    } else {
      break;
    }
  }
  return maskings;
}

void limit_ranges(const NodeView& softmax, const std::vector<Masking>& maskings,
                  std::map<TensorId, Calibrated>& ranges) {
  const std::vector<Tensor>& tensors = softmax.graph().tensors;
  const Calibrated scores = measured(tensors[maskings.back().scores]).value();
  const Calibrated read = measured(softmax.input(0)).value_or(scores);
  const bool was_masked = read.extremes.low <= kMasking;
  for (const auto& [width, depth] :
       {std::pair(&Calibrated::for_8_bits, kDepthFor8Bits), std::pair(&Calibrated::for_16_bits, kDepthFor16Bits)}) {
    const float deepest = (scores.*width).low - depth / softmax.option(opt::beta);
    const Range masked = {was_masked ? std::max((read.*width).low, deepest) : deepest, (read.*width).high};
    (ranges[softmax.input_id(0)].*width).include(masked);
    for (const Masking& masking : maskings) {
      const float high = measured(tensors[masking.mask]).value().extremes.high;
      (ranges[masking.result].*width).include(masked);
      (ranges[masking.mask].*width).include({masked.low - (masking.adds ? (scores.*width).high : 0), high});
    }
  }
}

/// BERT's -10,000 is the mildest that marks places for other readers than a SOFTMAX.
constexpr float kHugeFill = 1e4F;
/// A positive factor below this may just change units, as 32,768 does for sound.
constexpr float kHugeFactor = 1e6F;

bool hands_on_masks(const NodeView& node) {
  constexpr std::array kArithmetic = {Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::NEG, Op::FILL};
  const Operator* declared = find_operator(node.node());
  return std::ranges::count(kArithmetic, node.op()) > 0 ||
         (declared != nullptr && declared->quantization.kind == QuantizationRule::Kind::kPreserved &&
          !declared->has(kKeepsExtreme));
}

/// What is added to the data, comes from the inputs through no layer, and was 0 in every sample: a mask, on samples
/// with no padding. Nothing shows its range. With it come the tensors that it is made of, unless it saturates.
std::set<TensorId> idle_masks(const Graph& graph, std::span<const NodeId> order, const Uses& uses,
                              const std::set<TensorId>& saturated) {
  const std::vector<int> depths = layer_depths(graph, order);
  const auto adds = [&](NodeId id) { return graph.nodes[id].op == Op::ADD || graph.nodes[id].op == Op::SUB; };
  std::set<TensorId> masks;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const auto* seen = graph.tensors[id].annotations.find<Calibrated>();
    if (seen == nullptr || seen->extremes.width() > 0 || depths[id] > 0 || !is_activation(graph, id)) continue;
    if (std::ranges::any_of(uses.consumers(id), adds)) masks.insert(id);
  }
  for (const NodeId id : backwards(order)) {
    const NodeView node(graph, id);
    if (node.output_count() == 0 || !masks.contains(node.output_id()) || saturated.contains(node.output_id())) continue;
    for (const TensorId input : activations_of(node)) masks.insert(input);
  }
  return masks;
}

void find_carriers(const Graph& graph, std::span<const NodeId> order, const Uses& uses, Masks& masks) {
  const auto was_not_finite = [&](TensorId id) {
    const auto* calibrated = graph.tensors[id].annotations.find<Calibrated>();
    return calibrated != nullptr && calibrated->was_not_finite;
  };
  // What holds a mask for a SOFTMAX carries it only for its other readers.
  std::set<TensorId> saturated;
  for (const auto& entry : masks.ranges) saturated.insert(entry.first);
  for (const NodeId id : backwards(order)) {
    const Node& node = graph.nodes[id];
    if (!node.outputs.empty() && saturated.contains(node.outputs[0]) &&
        sole_rearrangement(graph, uses, node.outputs[0]))
      saturated.insert(node.inputs[0]);
  }
  std::set<TensorId> holders = idle_masks(graph, order, uses, saturated);
  for (const TensorId id : graph.inputs) {
    if (was_not_finite(id)) holders.insert(id);
  }
  for (const NodeId id : order) {
    const NodeView node(graph, id);
    const bool is_given =
        std::ranges::any_of(node.node().inputs, [&](TensorId input) { return holders.contains(input); });
    for (const TensorId output : node.node().outputs) {
      if (!is_float32(graph, output) || pads_for_max_pool(node, uses)) continue;
      if (was_not_finite(output) || (hands_on_masks(node) && (is_given || writes_huge_constant(node))))
        holders.insert(output);
    }
  }
  const auto lets_it_saturate = [&](NodeId reader) {
    const Node& node = graph.nodes[reader];
    return node.op == Op::SOFTMAX || (!node.outputs.empty() && saturated.contains(node.outputs[0]));
  };
  for (const TensorId id : holders) {
    if (!saturated.contains(id) || uses.is_graph_output(id) ||
        !std::ranges::all_of(uses.consumers(id), lets_it_saturate))
      masks.carriers.insert(id);
  }
}

}  // namespace

bool writes_huge_constant(const NodeView& node) {
  for (int index = 0; index < node.input_count(); ++index) {
    if (!is_float32(node.graph(), node.input_id(index)) || !node.input(index).is_constant() ||
        node.input(index).sparsity)
      continue;
    const Range range = mask_range(node.input(index));
    // A bound that is never reached is no mask.
    const bool lowers = range.low <= -kHugeFill && node.op() != Op::MAXIMUM;
    const bool raises = range.high >= (node.op() == Op::MUL ? kHugeFactor : kHugeFill) && node.op() != Op::MINIMUM;
    if (lowers || raises) return true;
  }
  return false;
}

bool pads_for_max_pool(const NodeView& node, const Uses& uses) {
  if (node.op() != Op::PADV2 && node.op() != Op::PAD) return false;
  const std::optional<NodeId> reader = uses.sole_consumer(node.output_id());
  return reader && node.graph().nodes[*reader].op == Op::MAX_POOL_2D && node.has_input(2) &&
         node.input(2).is_constant() && mask_range(node.input(2)).low < 0;
}

bool may_hold_mask(const Graph& graph, TensorId input) {
  constexpr std::array kAbsorbers = {Op::SOFTMAX, Op::REDUCE_MAX, Op::REDUCE_MIN, Op::ARG_MAX, Op::ARG_MIN, Op::SHAPE};
  std::set<TensorId> holders = {input};
  const auto holds = [&](TensorId id) { return holders.contains(id); };
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if (std::ranges::none_of(node.node().inputs, holds) || std::ranges::count(kAbsorbers, node.op()) > 0) continue;
    if (!hands_on_masks(node)) return false;
    holders.insert(node.node().outputs.begin(), node.node().outputs.end());
  }
  return std::ranges::none_of(graph.outputs, holds);
}

std::optional<NodeId> sole_rearrangement(const Graph& graph, const Uses& uses, TensorId id) {
  const NodeId producer = uses.producer(id);
  if (producer == kNoNode) return std::nullopt;
  const Node& node = graph.nodes[producer];
  const Operator* declared = find_operator(node);
  const bool rearranges = declared != nullptr && (declared->has(kReshape) || node.op == Op::TRANSPOSE);
  return rearranges ? uses.sole_consumer(node.inputs[0]) : std::nullopt;
}

Masks::Masks(const Graph& graph, std::span<const NodeId> order, const Uses& uses) {
  std::set<TensorId> masks;
  for (const NodeId id : backwards(order)) {
    const NodeView node(graph, id);
    if (node.op() == Op::SOFTMAX && node.option(opt::beta) > 0) {
      const std::vector<Masking> maskings = maskings_before(node, uses);
      if (!maskings.empty()) limit_ranges(node, maskings, ranges);
      for (const Masking& masking : maskings) masks.insert(masking.mask);
    }
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || node.output_count() != 1 || !is_float32(graph, node.output_id())) continue;
    if (!declared->has(kElementwise) && declared->quantization.kind != QuantizationRule::Kind::kPreserved) continue;
    const std::vector<NodeId>& readers = uses.consumers(node.output_id());
    const auto is_maker = [&](NodeId reader) { return makers.contains(reader); };
    if (masks.contains(node.output_id()) || (!readers.empty() && std::ranges::all_of(readers, is_maker)))
      makers.insert(id);
  }
  find_carriers(graph, order, uses, *this);
}

}  // namespace hone
