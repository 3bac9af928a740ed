#include "quantize/masks.h"

#include <cmath>

#include "ops/option_keys.h"
#include "ops/registry.h"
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
  const Range range = constant_range(tensor);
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

}  // namespace

std::optional<NodeId> sole_rearrangement(const Graph& graph, const Uses& uses, TensorId id) {
  const NodeId producer = uses.producer(id);
  if (producer == kNoNode) return std::nullopt;
  const Node& node = graph.nodes[producer];
  const Operator* declared = find_operator(node);
  const bool rearranges = declared != nullptr && (declared->is_reshape || node.op == Op::TRANSPOSE);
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
    if (!declared->is_elementwise && declared->quantization.kind != QuantizationRule::Kind::kPreserved) continue;
    const std::vector<NodeId>& readers = uses.consumers(node.output_id());
    const auto is_maker = [&](NodeId reader) { return makers.contains(reader); };
    if (masks.contains(node.output_id()) || (!readers.empty() && std::ranges::all_of(readers, is_maker)))
      makers.insert(id);
  }
}

}  // namespace hone
