// Tensors that must share a scale and zero point form a group, whose range is the union of theirs. A group that holds
// a fixed output or a graph input is closed: where it is joined to others, it is requantised instead of widened.

#include "quantize/activation_scales.h"

#include <cmath>
#include <numeric>

#include "base/text.h"
#include "graph/topology.h"
#include "ops/option_keys.h"
#include "ops/registry.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;

/// A part that a join leaves with fewer than 256 / 32 levels is reported.
constexpr double kUnlikeRangeRatio = 32;
/// A fill value this many times wider than the data would leave the data one level.
constexpr double kHugeFillRatio = 256;
/// Runtimes refuse a kernel whose output is 128 or 256 times finer than its inputs, which could not fill it anyway.
constexpr double kLargestGain = 64;
/// The integer softmax needs beta * scale above 2^-26.
constexpr double kSmallestSoftmaxStep = 0x1p-25;
/// A group that is coarsened after its readers were visited needs another visit.
constexpr int kCoarseningRounds = 4;

class Chooser {
 public:
  Chooser(const Graph& graph, const Selection& selection, std::vector<Range> ranges, DataType type)
      : graph_(graph),
        selection_(selection),
        uses_(graph, selection.order),
        type_(type),
        ranges_(std::move(ranges)),
        parents_(graph.tensors.size()),
        groups_(graph.tensors.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const TensorId id : selection.measured) groups_[id].range = ranges_[id];
    for (const TensorId id : graph.inputs) groups_[id].is_closed = true;
  }

  ActivationScales choose() {
    for_each_integer_node([&](const NodeView& node, const QuantizationRule& rule) {
      if (rule.kind == Kind::kFixed) fix_output(node, rule);
      if (rule.kind == Kind::kPreserved) share_with_inputs(node);
    });
    for (int round = 0; round < kCoarseningRounds; ++round) {
      for_each_integer_node([&](const NodeView& node, const QuantizationRule& rule) { coarsen(node, rule); });
    }
    ActivationScales scales{std::vector<Quantization>(graph_.tensors.size()), std::move(warnings_)};
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      if (is_float(graph_, id) && !graph_.tensors[id].is_constant()) scales.by_tensor[id] = quantization_of(id);
    }
    return scales;
  }

 private:
  struct Group {
    Range range;
    double least_scale = 0;
    bool is_closed = false;
    Quantization fixed;
  };

  template <class Visit>
  void for_each_integer_node(const Visit& visit) {
    for (const NodeId id : selection_.order) {
      const NodeView node(graph_, id);
      if (selection_.rules[id].kind != Kind::kFloatOnly) node.blame([&] { visit(node, selection_.rules[id]); });
    }
  }

  TensorId root(TensorId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  Group& group(TensorId id) { return groups_[root(id)]; }

  Quantization quantization_of(TensorId id) {
    const Group& shared = group(id);
    return shared.fixed.scales.empty() ? cover_range(shared.range, type_, shared.least_scale) : shared.fixed;
  }

  Range range_of(TensorId id) {
    // Weights are asked for in every round.
    if (graph_.tensors[id].is_constant() && ranges_[id].width() == 0) ranges_[id] = constant_range(graph_.tensors[id]);
    return ranges_[id];
  }

  void fix_output(const NodeView& node, const QuantizationRule& rule) {
    Group& output = group(node.output_id());
    output.is_closed = true;
    output.fixed = change_type({{rule.scale}, {rule.zero_point}}, DataType::kInt8, type_);
  }

  /// Such a fill is clamped to the range of the data, instead of widening it.
  bool is_saturating_fill(const NodeView& node, int input) {
    if ((node.op() != Op::PADV2 && node.op() != Op::PAD) || input != 2 || !node.input(2).is_constant()) return false;
    const float fill = node.input(2).data.as<float>()[0];
    const double width = range_of(node.input_id(0)).width();
    const std::optional<NodeId> reader = uses_.sole_consumer(node.output_id());
    const bool loses_every_maximum = fill < 0 && reader && graph_.nodes[*reader].op == Op::MAX_POOL_2D;
    return loses_every_maximum || std::abs(fill) > kHugeFillRatio * std::max(width, 1.0);
  }

  void share_with_inputs(const NodeView& node) {
    std::vector<TensorId> parts;
    Range whole;
    for (int index = 0; index < node.input_count(); ++index) {
      if (!is_float(graph_, node.input_id(index)) || is_saturating_fill(node, index)) continue;
      parts.push_back(node.input_id(index));
      whole.include(range_of(parts.back()));
    }
    warn_of_unlike_ranges(node, parts, whole);

    const TensorId first = parts.front();
    const bool agree = std::all_of(parts.begin(), parts.end(), [&](TensorId id) {
      if (graph_.tensors[id].is_constant()) return false;
      return root(id) == root(first) || (!group(id).fixed.scales.empty() && group(id).fixed == group(first).fixed);
    });
    const TensorId shared = agree ? root(first) : node.output_id();
    for (const TensorId output : node.node().outputs) {
      ranges_[output] = whole;
      parents_[output] = shared;
    }
    if (agree) return;
    groups_[shared].range = whole;
    for (const TensorId id : parts) {
      if (graph_.tensors[id].is_constant() || group(id).is_closed) continue;
      groups_[shared].range.include(group(id).range);
      parents_[root(id)] = shared;
    }
  }

  void warn_of_unlike_ranges(const NodeView& node, const std::vector<TensorId>& parts, Range whole) {
    for (const TensorId id : parts) {
      const Range part = range_of(id);
      if (graph_.tensors[id].is_constant() || part.width() == 0 || part.width() * kUnlikeRangeRatio >= whole.width())
        continue;
      warnings_.push_back(
          fmt::format("{} joins unlike ranges: {} in {:.3g}..{:.3g} gets the step {:.3g} of {:.3g}..{:.3g}",
                      describe_node(graph_, node.id()), quote(graph_.tensors[id].name), part.low, part.high,
                      cover_range(whole, type_).scales[0], whole.low, whole.high));
      return;
    }
  }

  double scale_of(TensorId id) {
    return (graph_.tensors[id].is_constant() ? cover_range(range_of(id), type_) : quantization_of(id)).scales[0];
  }

  /// The real value of one unit of what the node's kernel sums up before it rescales.
  double input_step(const NodeView& node) {
    if (const auto& layout = find_operator(node.node())->linear) {
      // Symmetric weights have steps up to twice as wide.
      return scale_of(node.input_id(layout->data)) * scale_of(node.input_id(layout->weights)) * 2;
    }
    if (node.op() == Op::MUL) return scale_of(node.input_id(0)) * scale_of(node.input_id(1));
    double step = 0;
    for (const TensorId id : node.node().inputs) {
      if (is_float(graph_, id)) step = std::max(step, scale_of(id));
    }
    return step;
  }

  void coarsen(const NodeView& node, const QuantizationRule& rule) {
    const auto raise = [&](TensorId id, double least) {
      group(id).least_scale = std::max(group(id).least_scale, least);
    };
    if (node.op() == Op::SOFTMAX) raise(node.input_id(0), kSmallestSoftmaxStep / node.option(opt::beta));
    if (rule.kind == Kind::kFree) raise(node.output_id(), input_step(node) / kLargestGain);
  }

  const Graph& graph_;
  const Selection& selection_;
  Uses uses_;
  DataType type_;
  /// By tensor: its own range, which may be narrower than its group's.
  std::vector<Range> ranges_;
  std::vector<TensorId> parents_;
  std::vector<Group> groups_;
  std::vector<std::string> warnings_;
};

}  // namespace

ActivationScales choose_activation_scales(const Graph& graph, const Selection& selection, std::vector<Range> ranges,
                                          DataType type) {
  return Chooser(graph, selection, std::move(ranges), type).choose();
}

}  // namespace hone
