// A tensor can have a form of 8 bits and one of 16. Forms that must share a scale and zero point make a group, whose
// range is the union of theirs. A group that holds a fixed output or a graph input is closed: where it is joined to
// others, it is requantised instead of widened.

#include "quantize/activation_scales.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/quantize.h"
#include "quantize/state.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;
using enum DataType;

/// A part that a join leaves with fewer levels is reported.
constexpr double kFewLevels = 8;
/// Runtimes refuse a kernel whose output is 128 or 256 times finer than its inputs, which could not fill it anyway.
constexpr double kLargestGain = 64;
/// The integer softmax needs beta * scale above 2^-26.
constexpr double kSmallestSoftmaxStep = 0x1p-25;
/// A group that is coarsened after its readers were visited needs another visit.
constexpr int kCoarseningRounds = 4;

/// A tensor in one width.
using Form = int;

Form form_of(TensorId id, DataType type) { return 2 * id + (type == kInt16 ? 1 : 0); }
DataType type_of(Form form) { return form % 2 == 1 ? kInt16 : kInt8; }
TensorId tensor_of(Form form) { return form / 2; }

class Chooser {
 public:
  Chooser(const Graph& graph, const Selection& selection)
      : graph_(graph),
        selection_(selection),
        ranges_(2 * graph.tensors.size()),
        parents_(ranges_.size()),
        groups_(ranges_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    take_ranges();
    join_state();
    for (Form form = 0; form < std::ssize(groups_); ++form) groups_[form].range = ranges_[form];
    for (const auto& [id, type] : selection.input_types) {
      if (type != kFloat32) groups_[form_of(id, type)].is_closed = true;
    }
  }

  ActivationScales choose() {
    for_each_integer_node([&](const NodeView& node, const NodeForm& form) {
      if (node.op() == Op::FAKE_QUANT) anticipate_grid(node, form);
    });
    for_each_integer_node([&](const NodeView& node, const NodeForm& form) {
      if (form.kind == Kind::kFixed) fix(node.output_id(), form);
      if (form.kind == Kind::kPreserved) share_with_inputs(node, form.type);
    });
    for (int round = 0; round < kCoarseningRounds; ++round)
      for_each_integer_node([&](const NodeView& node, const NodeForm& form) { coarsen(node, form); });
    scales_.forms.resize(groups_.size());
    for (Form form = 0; form < std::ssize(groups_); ++form) {
      if (is_float32(graph_, tensor_of(form))) scales_.forms[form] = quantization_of(form);
    }
    return std::move(scales_);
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
      if (selection_.forms[id].type != kFloat32) node.blame([&] { visit(node, selection_.forms[id]); });
    }
  }

  void set_ranges(TensorId id, Range narrow, Range wide) {
    ranges_[form_of(id, kInt8)] = narrow;
    ranges_[form_of(id, kInt16)] = wide;
  }

  void take_constant(TensorId id) {
    if (!is_float32(graph_, id) || !graph_.tensors[id].is_constant() || ranges_[form_of(id, kInt8)].width() > 0) return;
    const Range range = mask_range(graph_.tensors[id]);
    set_ranges(id, range, range);
    const auto* trained = graph_.tensors[id].annotations.find<TrainedGrid>();
    if (trained == nullptr || trained->quantization.scales.size() > 1) return;
    const Form form = form_of(id, trained->type);
    groups_[form].fixed = change_type(trained->quantization, trained->type, type_of(form));
  }

  void take_ranges() {
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      const auto* calibrated = graph_.tensors[id].annotations.find<Calibrated>();
      if (calibrated == nullptr || !is_activation(graph_, id)) continue;
      const auto* wider = graph_.tensors[id].annotations.find<WiderRange>();
      set_ranges(id, wider != nullptr ? calibrated->extremes.times(wider->times_extremes) : calibrated->for_8_bits,
                 calibrated->for_16_bits);
    }
    for_each_integer_node([&](const NodeView& node, const NodeForm&) {
      for (const TensorId id : node.node().inputs) take_constant(id);
    });
    for (const auto& [id, type] : selection_.output_types) {
      if (type != kFloat32) take_constant(id);
    }
    for (const auto& [id, limited] : selection_.masks.ranges) set_ranges(id, limited.for_8_bits, limited.for_16_bits);
    // A range is chosen for what reads the values, and that is the node after any reshapes.
    for (const NodeId id : backwards(selection_.order)) {
      const Node& node = graph_.nodes[id];
      if (node.outputs.empty() || selection_.forms[id].type == kFloat32) continue;
      const TensorId output = node.outputs[0];
      if (sole_rearrangement(graph_, selection_.uses, output) && is_activation(graph_, node.inputs[0]))
        set_ranges(node.inputs[0], ranges_[form_of(output, kInt8)], ranges_[form_of(output, kInt16)]);
    }
    for (const TensorId id : graph_.inputs) {
      const auto* edge = graph_.tensors[id].annotations.find<EdgeType>();
      if (edge == nullptr || !edge->range) continue;
      const auto [black, white] = *edge->range;
      set_ranges(id, {black, white}, {black, white});
    }
  }

  /// A caller that copies an output to an input needs one scale for both.
  void join_state() {
    for (const TensorId output : graph_.outputs) {
      const auto* state = graph_.tensors[output].annotations.find<FedBack>();
      if (state == nullptr) continue;
      for (const DataType type : {kInt8, kInt16}) {
        ranges_[form_of(state->input, type)].include(ranges_[form_of(output, type)]);
        ranges_[form_of(output, type)] = ranges_[form_of(state->input, type)];
      }
    }
  }

  Form root(Form form) {
    while (parents_[form] != form) form = parents_[form] = parents_[parents_[form]];
    return form;
  }
  Group& group(Form form) { return groups_[root(form)]; }
  bool is_constant(Form form) const { return graph_.tensors[tensor_of(form)].is_constant(); }

  Quantization quantization_of(Form form) {
    const Group& shared = group(form);
    return shared.fixed.scales.empty() ? cover_range(shared.range, type_of(form), shared.least_scale) : shared.fixed;
  }

  void fix(TensorId id, const NodeForm& node) {
    const Form form = form_of(id, node.type);
    group(form).is_closed = true;
    group(form).fixed = change_type(node.output, node.type, type_of(form));
  }

  /// What is only ever rounded to a grid from training is written on that grid in the first place.
  void anticipate_grid(const NodeView& node, const NodeForm& form) {
    TensorId id = node.input_id(0);
    if (!selection_.uses.sole_consumer(id)) return;
    fix(id, form);
    while (const std::optional<NodeId> move = sole_rearrangement(graph_, selection_.uses, id))
      fix(id = graph_.nodes[*move].inputs[0], form);
  }

  /// Such a constant is clamped to the range of the data, instead of widening it.
  bool saturates(const NodeView& node, int input) const {
    const Tensor& operand = node.input(input);
    if (!operand.is_constant() || operand.elements() != 1) return false;
    const float value = operand.data.as<float>()[0];
    if (node.op() == Op::MAXIMUM || node.op() == Op::MINIMUM)
      return !node.input(1 - input).is_constant() && (value < 0) == (node.op() == Op::MAXIMUM);
    return input == 2 && pads_for_max_pool(node, selection_.uses);
  }

  void share_with_inputs(const NodeView& node, DataType type) {
    std::vector<Form> parts;
    Range whole;
    for (int index = 0; index < node.input_count(); ++index) {
      if (!is_float32(graph_, node.input_id(index)) || saturates(node, index)) continue;
      parts.push_back(form_of(node.input_id(index), type));
      whole.include(ranges_[parts.back()]);
    }
    warn_of_unlike_ranges(node, parts, whole);

    const Form first = parts.front();
    const bool agree = std::ranges::all_of(parts, [&](Form part) {
      if (is_constant(part)) return false;
      return root(part) == root(first) ||
             (!group(part).fixed.scales.empty() && group(part).fixed == group(first).fixed);
    });
    const Form shared = agree ? root(first) : form_of(node.output_id(), type);
    for (const TensorId output : node.node().outputs) {
      ranges_[form_of(output, type)] = whole;
      parents_[form_of(output, type)] = shared;
    }
    if (agree || groups_[shared].is_closed) return;
    groups_[shared].range = whole;
    for (const Form part : parts) {
      if (is_constant(part) || group(part).is_closed) continue;
      groups_[shared].range.include(group(part).range);
      parents_[root(part)] = shared;
    }
  }

  void warn_of_unlike_ranges(const NodeView& node, const std::vector<Form>& parts, Range whole) {
    const float step = cover_range(whole, type_of(parts.front())).scales[0];
    for (const Form form : parts) {
      const Range part = ranges_[form];
      if (is_constant(form) || part.width() == 0 || part.width() >= kFewLevels * step) continue;
      scales_.warnings.push_back(fmt::format(
          "{} joins unlike ranges: {} in {:.3g}..{:.3g} gets the step {:.3g} of {:.3g}..{:.3g}; give the node and what "
          "reads it a wider type",
          describe_node(graph_, node.id()), quote(graph_.tensors[tensor_of(form)].name), part.low, part.high, step,
          whole.low, whole.high));
      return;
    }
  }

  double scale_of(TensorId id, DataType type) { return quantization_of(form_of(id, type)).scales[0]; }

  /// The real value of one unit of what the node's kernel sums up before it rescales.
  double input_step(const NodeView& node, const NodeForm& form) {
    if (const auto& layout = find_operator(node.node())->linear) {
      // Symmetric weights have steps up to twice as wide.
      return scale_of(node.input_id(layout->data), form.type) *
             scale_of(node.input_id(layout->weights), form.weights.type) * 2;
    }
    if (node.op() == Op::MUL || node.op() == Op::BATCH_MATMUL)
      return scale_of(node.input_id(0), form.type) * scale_of(node.input_id(1), form.type);
    double step = 0;
    for (const TensorId id : node.node().inputs) {
      if (is_float32(graph_, id)) step = std::max(step, scale_of(id, form.type));
    }
    return node.op() == Op::SQUARED_DIFFERENCE ? step * step : step;
  }

  void coarsen(const NodeView& node, const NodeForm& form) {
    const auto raise = [&](TensorId id, double least) {
      Group& shared = group(form_of(id, form.type));
      shared.least_scale = std::max(shared.least_scale, least);
    };
    if (node.op() == Op::SOFTMAX) raise(node.input_id(0), kSmallestSoftmaxStep / node.option(opt::beta));
    if (form.kind == Kind::kFree && !has_trait(node, kSteep))
      raise(node.output_id(), input_step(node, form) / kLargestGain);
  }

  const Graph& graph_;
  const Selection& selection_;
  /// By form: its own range, which may be narrower than its group's.
  std::vector<Range> ranges_;
  std::vector<Form> parents_;
  std::vector<Group> groups_;
  ActivationScales scales_;
};

}  // namespace

Quantization ActivationScales::of(TensorId id, DataType type) const {
  const Form form = form_of(id, type);
  return change_type(forms[form], type_of(form), type);
}

ActivationScales choose_activation_scales(const Graph& graph, const Selection& selection) {
  return Chooser(graph, selection).choose();
}

}  // namespace hone
