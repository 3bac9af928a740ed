#include "quantize/selection.h"

#include <algorithm>
#include <cmath>

#include "ops/reference/activation.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/targets/target.h"
#include "quantize/exact_values.h"
#include "quantize/open_ranges.h"
#include "quantize/quantize.h"
#include "quantize/trained_ranges.h"
#include "quantize/weights.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;
using enum DataType;

bool has_ranges(const NodeView& node) {
  const auto is_known = [&](TensorId id) { return has_range(node.graph(), id); };
  return std::ranges::all_of(node.node().inputs, is_known) && std::ranges::all_of(node.node().outputs, is_known);
}

bool writes_floats(const NodeView& node) {
  return node.output_count() > 0 && is_float32(node.graph(), node.output_id());
}

/// A LOG or RSQRT that was given values so near its pole that integers cannot tell them from 0. The INT16 kernels do
/// no better, since they interpolate between 256 points.
bool nears_its_pole(const NodeView& node) {
  constexpr double kLargestRatio = 64;
  if (!has_trait(node, kHasPole)) return false;
  const auto* input = node.input(0).annotations.find<Calibrated>();
  const auto* output = node.output().annotations.find<Calibrated>();
  if (input == nullptr || output == nullptr) return false;
  const double least = node.op() == Op::LOG ? std::exp(output->extremes.low) : std::pow(output->extremes.high, -2);
  return input->extremes.high > kLargestRatio * least;
}

/// Why a node with float outputs cannot compute in an integer type; empty if it can.
std::string obstacle(const NodeView& node, DataType type, const Target& target) {
  const Operator* declared = find_operator(node.node());
  const auto takes_type = [&](const Variant& variant) { return variant.outputs.front().contains(type); };
  if (!has_ranges(node)) return "no sample reached it";
  if (node.op() == Op::DIV) return "an integer DIV fails on a divisor that rounds to 0";
  if (declared == nullptr || declared->quantization.kind == Kind::kFloatOnly ||
      std::ranges::none_of(declared->variants, takes_type)) {
    return fmt::format("{} has no {} form", op_name(node.node()), type_name(type));
  }
  // A layer, a move or a clamp is spelt in other integer nodes when the file is written.
  const bool is_respelt = declared->linear || only_moves(node) || activation_of(node.op()) != Activation::kNone;
  if (!target.has(node.op(), type) && (!is_respelt || (type == kInt16 && !target.has(Op::CONV_2D, type))))
    return fmt::format("{} has no {} {}", target.name, type_name(type), op_name(node.node()));
  // One integer copy could not serve the readers before and after an update.
  const auto is_state = [&](TensorId id) { return id != kNoTensor && node.graph().tensors[id].is_variable; };
  if (std::ranges::any_of(node.node().inputs, is_state)) return "it reads a variable tensor";
  if (const auto& layout = declared->linear) {
    if (!node.input(layout->weights).is_constant()) return "its weights are not constant";
    if (node.has_input(layout->bias) && !node.input(layout->bias).is_constant()) return "its bias is not constant";
  }
  if (declared->has_option(opt::beta.name) && !(node.option(opt::beta) > 0)) return "its beta is not above 0";
  return {};
}

Quantization fixed_output(const QuantizationRule& rule, DataType type) {
  return type == kInt16 ? Quantization{{0x1p-15F}, {0}} : change_type({{rule.scale}, {rule.zero_point}}, kInt8, type);
}

class Selector {
 public:
  Selector(const Graph& graph, const QuantizeOptions& options, Selection& selection)
      : graph_(graph),
        options_(options),
        target_(find_target(options.target)),
        selection_(selection),
        written_(graph.tensors.size(), kFloat32),
        wanted_bits_(graph.tensors.size()),
        fragile_reads_(graph.tensors.size()) {}

  /// Moves come last, since they follow the nodes on both of their sides.
  void select() {
    for (const auto& [id, type] : selection_.input_types) written_[id] = type;
    for (const auto& [id, type] : selection_.output_types) wanted_bits_[id] = bit_width(type);
    std::vector<NodeId> moves;
    for (const NodeId id : backwards(selection_.order)) {
      const NodeView node(graph_, id);
      note_fragile_reads(node);
      const bool follows = only_moves(node) && node.node().annotations.find<NodePrecision>() == nullptr &&
                           rung_of(node).value_or(Rung::k8Bits) == Rung::k8Bits && why_exact(node).empty() &&
                           !feeds_only_poles(node) && !activations_of(node).empty();
      if (follows) moves.push_back(id);
      if (!follows) choose(node, asked_type(node));
      const int bits = follows ? wanted_of(node) : bits_read_by(node);
      for (const TensorId input : activations_of(node)) wanted_bits_[input] = std::max(wanted_bits_[input], bits);
    }
    for (const NodeId id : backwards(moves)) choose({graph_, id}, type_of_move({graph_, id}));
  }

 private:
  static std::optional<Rung> rung_of(const NodeView& node) {
    const auto* raised = node.node().annotations.find<Raised>();
    return raised != nullptr ? std::optional(raised->rung) : std::nullopt;
  }

  DataType asked_type(const NodeView& node) const {
    if (const auto* precision = node.node().annotations.find<NodePrecision>()) return precision->type;
    const Rung rung = rung_of(node).value_or(Rung::k8Bits);
    return rung == Rung::k8Bits ? activation_type(options_) : rung == Rung::k16Bits ? kInt16 : kFloat32;
  }

  /// Why its values must not be rounded; empty if they may be.
  std::string_view why_exact(const NodeView& node) const {
    if (const auto* exact = node.node().annotations.find<Exact>()) return exact->reason;
    if (selection_.masks.makers.contains(node.id())) return "it computes a mask";
    const auto carries = [&](TensorId id) { return selection_.masks.carriers.contains(id); };
    if (std::ranges::any_of(node.node().inputs, carries) || std::ranges::any_of(node.node().outputs, carries))
      return "it handles a mask";
    const auto is_open = [&](TensorId id) { return selection_.open_ranges.contains(id); };
    if (std::ranges::any_of(node.node().inputs, is_open) || std::ranges::any_of(node.node().outputs, is_open))
      return "its range follows a size, a count or a position, which other inputs may exceed";
    return {};
  }

  /// Whether it is a cheap step on the way to nothing but a pole: the variance and the epsilon of a norm, for example.
  bool feeds_only_poles(const NodeView& node) const {
    const Operator* declared = find_operator(node.node());
    if (declared == nullptr || node.output_count() != 1 || !writes_floats(node)) return false;
    const bool is_cheap =
        declared->has(kElementwise) || only_moves(node) || node.op() == Op::MEAN || node.op() == Op::SUM;
    const std::size_t reads = fragile_reads_[node.output_id()];
    return is_cheap && reads > 0 && reads == selection_.uses.consumers(node.output_id()).size();
  }

  void note_fragile_reads(const NodeView& node) {
    const bool is_singular = has_trait(node, kHasPole);
    if (feeds_only_poles(node) || nears_its_pole(node) || (is_singular && activation_type(options_) == kUInt8)) {
      for (const TensorId id : activations_of(node)) ++fragile_reads_[id];
    } else if (node.op() == Op::DIV) {
      ++fragile_reads_[node.input_id(1)];
    }
  }

  int wanted_of(const NodeView& node) const {
    int bits = 0;
    for (const TensorId id : node.node().outputs) bits = std::max(bits, wanted_bits_[id]);
    return bits;
  }

  int bits_read_by(const NodeView& node) const {
    const Operator* declared = find_operator(node.node());
    if (declared != nullptr && declared->has(kReadsOnlyShapes)) return 0;
    const bool takes_what_comes =
        !writes_floats(node) && why_exact(node).empty() && declared != nullptr && !declared->has(kHosted);
    return bit_width(takes_what_comes ? asked_type(node) : selection_.forms[node.id()].type);
  }

  DataType of_width(int bits) const {
    if (bits > 8) return bits == 16 ? kInt16 : kFloat32;
    return is_8_bit(activation_type(options_)) ? activation_type(options_) : kInt8;
  }

  /// The narrower of what it is given and what is wanted of it loses nothing, unless ranges are joined or split.
  DataType type_of_move(const NodeView& node) const {
    const std::vector<TensorId> inputs = activations_of(node);
    int given = 0;
    for (const TensorId id : inputs) given = std::max(given, bit_width(written_[id]));
    const int wanted = wanted_of(node);
    if (wanted == 0 || has_trait(node, kPicks)) return of_width(given);
    return of_width(inputs.size() > 1 ? wanted : std::min(given, wanted));
  }

  void choose(const NodeView& node, DataType type) {
    if (!writes_floats(node)) return;
    NodeForm& form = selection_.forms[node.id()];
    const auto* precision = node.node().annotations.find<NodePrecision>();
    form.weights.granularity =
        precision != nullptr ? precision->granularity.value_or(options_.granularity) : options_.granularity;
    if (type == kFloat32) {
      if (precision == nullptr) narrow_weights(node, weight_type_for(type, options_));
    } else if (const auto* trained = node.output().annotations.find<TrainedGrid>();
               trained != nullptr && node.op() == Op::FAKE_QUANT) {
      form.type = of_width(bit_width(trained->type));
      form.kind = Kind::kFixed;
      form.output = change_type(trained->quantization, trained->type, form.type);
    } else if (const std::string reason = why_float(node, type); !reason.empty()) {
      stay_in_float(node, type, reason);
    } else {
      const QuantizationRule& rule = find_operator(node.node())->quantization;
      form.type = type;
      form.weights.type = weight_type_for(type, options_);
      form.kind = rule.kind;
      if (rule.kind == Kind::kFixed) form.output = fixed_output(rule, type);
    }
    for (const TensorId id : node.node().outputs) written_[id] = form.type;
  }

  /// For a node that computes in float. `usual` is the type of its weights unless it is raised or exact.
  void narrow_weights(const NodeView& node, DataType usual) {
    NodeForm& form = selection_.forms[node.id()];
    const auto* exact = node.node().annotations.find<Exact>();
    const Rung rung = rung_of(node).value_or(Rung::k8Bits);
    if ((exact != nullptr && !exact->reads_magnitudes) || rung == Rung::kFloat || !target_.keeps_narrow_weights) return;
    form.weights.type = rung >= Rung::kDynamicRange && usual == kFloat32 ? kInt8 : usual;
    form.widens_weights = rung == Rung::kWeightOnly;
  }

  std::string why_float(const NodeView& node, DataType type) const {
    if (selection_.masks.makers.contains(node.id())) return "it computes a mask";
    if (node.node().annotations.find<NodePrecision>() == nullptr) {
      if (const std::string_view reason = why_exact(node); !reason.empty()) return std::string(reason);
      if (nears_its_pole(node)) return "its input comes too near 0 for integers";
      if (feeds_only_poles(node)) return "it leads to a float LOG, RSQRT or divisor, for which it must not round to 0";
    }
    return obstacle(node, type, target_);
  }

  void stay_in_float(const NodeView& node, DataType type, std::string reason) {
    if (has_trait(node, kHosted)) return;
    const bool has_own_weights = has_trait(node, kRecurrent) || node.op() == Op::EMBEDDING_LOOKUP;
    if (has_own_weights && has_ranges(node) && is_8_bit(weight_type_for(type, options_))) {
      narrow_weights(node, kInt8);
      if (why_exact(node).empty()) reason = fmt::format("only the weights of {} are quantised", op_name(node.op()));
    } else if (!why_exact(node).empty() && has_ranges(node)) {
      narrow_weights(node, kInt8);
    }
    selection_.left_in_float[reason].push_back(node.id());
  }

  const Graph& graph_;
  const QuantizeOptions& options_;
  Target target_;
  Selection& selection_;
  /// By tensor: the type in which it is written, and the width of the widest in which it is read.
  std::vector<DataType> written_;
  std::vector<int> wanted_bits_;
  /// By tensor: how many of its readers would magnify its rounding without bound.
  std::vector<std::size_t> fragile_reads_;
};

}  // namespace

bool only_moves(const NodeView& node) {
  const Operator* declared = find_operator(node.node());
  return declared != nullptr && declared->quantization.kind == Kind::kPreserved && writes_floats(node) &&
         !declared->has(kAverages);
}

std::vector<TensorId> activations_of(const NodeView& node) {
  std::vector<TensorId> ids = node.node().inputs;
  std::erase_if(ids, [&](TensorId id) { return !is_activation(node.graph(), id); });
  return ids;
}

std::vector<int> layer_depths(const Graph& graph, std::span<const NodeId> order) {
  const auto is_filter_bank = [&](TensorId id) {
    if (!is_float32(graph, id) || !graph.tensors[id].is_constant() || graph.tensors[id].shape.size() < 2) return false;
    const std::span<const float> weights = graph.tensors[id].data.as<float>();
    return std::ranges::none_of(weights, [](float weight) { return weight < 0; }) &&
           2 * std::ranges::count(weights, 0.0F) > std::ssize(weights);
  };
  std::vector<int> depths(graph.tensors.size());
  for (const NodeId id : order) {
    const Node& node = graph.nodes[id];
    const Operator* declared = find_operator(node);
    if (declared != nullptr && declared->has(kReadsOnlyShapes)) continue;
    int depth = 0;
    for (const TensorId input : node.inputs) depth = std::max(depth, input != kNoTensor ? depths[input] : 0);
    const bool is_layer = declared == nullptr || declared->has(kHosted) || declared->multiply_adds != nullptr;
    if (is_layer && !(depth > 0 && std::ranges::any_of(node.inputs, is_filter_bank))) ++depth;
    for (const TensorId output : node.outputs) depths[output] = depth;
  }
  return depths;
}

Selection::Selection(const Graph& graph, const QuantizeOptions& options, bool is_called)
    : order(execution_order(graph)),
      uses(graph, order),
      masks(graph, order, uses),
      open_ranges(find_open_ranges(graph, order, uses, masks)),
      forms(graph.nodes.size()) {
  const auto has_run = [](const Tensor& tensor) { return tensor.annotations.find<Calibrated>() != nullptr; };
  const bool keeps_floats = is_called || std::ranges::none_of(graph.tensors, has_run);
  const auto edge_types = [&](const std::vector<TensorId>& ids, std::optional<DataType> type) {
    std::map<TensorId, DataType> types;
    for (const TensorId id : ids) {
      if (!is_float32(graph, id)) continue;
      const auto* own = graph.tensors[id].annotations.find<EdgeType>();
      const bool is_raised = graph.tensors[id].annotations.find<Raised>() != nullptr;
      const DataType asked =
          own != nullptr ? own->type : type.value_or(is_raised ? kFloat32 : activation_type(options));
      const bool is_exact = graph.tensors[id].annotations.find<Exact>() != nullptr || masks.carriers.contains(id) ||
                            open_ranges.contains(id);
      types[id] = keeps_floats || is_exact || !has_range(graph, id) ? kFloat32 : asked;
      if (is_exact && !keeps_floats && asked != kFloat32) exact_edges.push_back(id);
    }
    return types;
  };
  input_types = edge_types(graph.inputs, options.input_type);
  output_types = edge_types(graph.outputs, options.output_type);
  Selector(graph, options, *this).select();
}

}  // namespace hone
