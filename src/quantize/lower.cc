#include "quantize/lower.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "quantize/activation_scales.h"
#include "quantize/exact_values.h"
#include "quantize/state.h"
#include "quantize/weights.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;
using enum DataType;

/// LiteRT compares 8-bit values in 256ths of a real unit, and takes no scale of 1 or more.
constexpr float kFinestComparedScale = 1.0F / 64;

/// Reads the float graph, and rewrites a copy of it that has the same numbers.
class Lowering {
 public:
  Lowering(const Graph& source, const QuantizeOptions& options, bool is_called)
      : source_(source),
        selection_(source, options, is_called),
        scales_(choose_activation_scales(source, selection_)),
        graph_(source),
        weights_(graph_, selection_.uses, options, warnings_),
        homes_(source.tensors.size()) {
    std::iota(homes_.begin(), homes_.end(), 0);
    for (const auto& [id, type] : selection_.input_types) retype(id, type);
    for (const NodeId id : selection_.order) {
      const NodeView node(source, id);
      node.blame([&] { lower_node(node, selection_.forms[id]); });
    }
    for (const auto& [id, type] : selection_.output_types) outputs_[id] = lower_output(id, type);
    for (TensorId& id : graph_.outputs) id = output_for(id);
  }

  TensorId output_for(TensorId id) const { return outputs_.contains(id) ? outputs_.at(id) : id; }

  std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    for (const auto& [reason, ids] : selection_.left_in_float) {
      lines.push_back(fmt::format("{}{} in float: {}", describe_node(source_, std::ranges::min(ids)),
                                  ids.size() > 1 ? fmt::format(" and {} more stay", ids.size() - 1) : " stays",
                                  reason));
    }
    for (const TensorId id : selection_.exact_edges) {
      lines.push_back(fmt::format("{} {} stays in float: it holds values that must not be rounded",
                                  is_input(id) ? "input" : "output", quote(source_.tensors[id].name)));
    }
    lines.insert(lines.end(), scales_.warnings.begin(), scales_.warnings.end());
    lines.insert(lines.end(), warnings_.begin(), warnings_.end());
    return lines;
  }

  Graph take_graph() { return std::move(graph_); }

 private:
  void lower_node(const NodeView& node, const NodeForm& form) {
    if (form.type == kFloat32) {
      keep_in_float(node);
      weights_.narrow(node, form.weights, form.widens_weights);
    } else if (node.op() == Op::FAKE_QUANT) {
      lower_rounding(node, form);
    } else {
      lower_integer_node(node, form);
    }
  }

  void lower_integer_node(const NodeView& node, const NodeForm& form) {
    const std::optional<LinearLayout>& layout = find_operator(node.node())->linear;
    const Quantization output = scales_.of(node.output_id(), form.type);
    for (int index = 0; index < node.input_count(); ++index) {
      const TensorId id = node.input_id(index);
      if (!is_float32(source_, id) || (layout && index != layout->data)) continue;
      const DataType type = node.op() == Op::PRELU && index == 1 && form.type == kInt16 ? kInt8 : form.type;
      set_input(node, index, in_form(id, type, form.kind == Kind::kPreserved ? output : scales_.of(id, type)));
    }
    if (layout) {
      const float input_scale = scales_.of(node.input_id(layout->data), form.type).scales[0];
      weights_.round_layer(node, form.weights, LayerScales{form.type, input_scale, output.scales[0]});
    }
    // Scales that happen to be powers of two must not choose the kernel that can only shift one way.
    if (form.type == kInt16 && (node.op() == Op::ADD || node.op() == Op::SUB))
      graph_.nodes[node.id()].options.set(opt::power_of_two_int16, false);
    for (const TensorId id : node.node().outputs) retype(id, form.type);
  }

  /// The input's form on the grid takes the place of the node's output.
  void lower_rounding(const NodeView& node, const NodeForm& form) {
    const TensorId rounded = in_form(node.input_id(0), form.type, form.output);
    const bool is_port = is_input(rounded) || selection_.output_types.contains(node.input_id(0));
    if (is_port && selection_.output_types.contains(node.output_id())) {
      graph_.nodes[node.id()] = {.op = Op::QUANTIZE, .inputs = {rounded}, .outputs = {node.output_id()}};
      retype(node.output_id(), form.type);
      return;
    }
    if (!is_port) graph_.tensors[rounded].name = node.output().name;
    homes_[node.output_id()] = rounded;
    graph_.erase(node.id());
  }

  /// Whether a node that gives indices or truths can read its inputs as the bytes that they are.
  bool reads_bytes(const NodeView& node, DataType type) const {
    if (!is_8_bit(type)) return false;
    if (node.op() == Op::ARG_MAX || node.op() == Op::ARG_MIN) return true;
    if (node.input_count() != 2 || node.output_count() != 1 || node.output().type != kBool) return false;
    return std::ranges::all_of(node.node().inputs, [&](TensorId id) {
      const Tensor& present = graph_.tensors[homes_[id]];
      if (present.is_constant()) {
        const std::optional<Range> values = find_extremes(present.data.as<float>());
        return values && std::max(values->high, 0.0F) - std::min(values->low, 0.0F) < 255;
      }
      return present.type == type && present.scale() >= kFinestComparedScale && present.scale() < 1;
    });
  }

  void keep_in_float(const NodeView& node) {
    const Operator* declared = find_operator(node.node());
    DataType given = kFloat32;
    for (const TensorId id : node.node().inputs) {
      if (is_activation(source_, id) && given == kFloat32) given = graph_.tensors[homes_[id]].type;
    }
    const bool gives_floats = node.output_count() > 0 && is_float32(source_, node.output_id());
    const bool is_plain = declared != nullptr && !declared->has(kHosted);
    // ZEROS_LIKE has the type of its input.
    const bool takes_any = is_plain && !gives_floats &&
                           (declared->has(kReadsOnlyShapes) ||
                            (node.node().annotations.find<Exact>() == nullptr && reads_bytes(node, given)));
    if (is_plain && !gives_floats && !takes_any && given != kFloat32) {
      const std::string reason = fmt::format("{} has no exact {} form", op_name(node.node()), type_name(given));
      selection_.left_in_float[reason].push_back(node.id());
    }
    for (int index = 0; index < node.input_count(); ++index) {
      const TensorId id = node.input_id(index);
      if (!is_float32(source_, id)) continue;
      if (!takes_any) {
        set_input(node, index, in_form(id, kFloat32, {}));
      } else if (node.input(index).is_constant() && given != kFloat32) {
        set_input(node, index, in_form(id, given, cover_range(mask_range(node.input(index)), given)));
      } else {
        set_input(node, index, homes_[id]);
      }
    }
  }

  /// The tensor that takes the place of an output, and its name.
  TensorId lower_output(TensorId id, DataType type) {
    TensorId like = id;
    if (const auto* state = source_.tensors[id].annotations.find<FedBack>();
        state != nullptr && type != kFloat32 && selection_.input_types.at(state->input) == type) {
      like = state->input;
      warnings_.push_back(fmt::format("output {} has the scale of input {}, so that it can be fed back as state",
                                      quote(source_.tensors[id].name), quote(source_.tensors[like].name)));
    }
    const TensorId home = homes_[id];
    const TensorId output = in_form(id, type, type == kFloat32 ? Quantization() : scales_.of(like, type));
    if (output != home && !is_input(home)) graph_.tensors[home].name = name_in_form(id, graph_.tensors[home].type);
    graph_.tensors[output].name = source_.tensors[id].name;
    return output;
  }

  bool is_input(TensorId id) const { return selection_.input_types.contains(id); }

  void set_input(const NodeView& node, int index, TensorId id) { graph_.nodes[node.id()].inputs[index] = id; }

  std::string name_in_form(TensorId id, DataType type) const {
    return source_.tensors[id].name + "/" + to_lower(type_name(type));
  }

  void retype(TensorId id, DataType type) {
    if (type == kFloat32 || !is_float32(source_, id)) return;
    graph_.tensors[id].type = type;
    graph_.tensors[id].quantization = scales_.of(id, type);
  }

  /// The output of a new node, with the shape of `id`.
  TensorId compute(TensorId id, Op op, std::vector<TensorId> inputs, DataType type, Quantization quantization) {
    const TensorId output = graph_.add(Tensor{.name = name_in_form(id, type),
                                              .type = type,
                                              .shape = source_.tensors[id].shape,
                                              .signature = source_.tensors[id].signature,
                                              .quantization = std::move(quantization)});
    graph_.add(Node{.op = op, .inputs = std::move(inputs), .outputs = {output}});
    return output;
  }

  /// A tensor with the values of `id` in the given encoding. Readers that want the same one share it.
  TensorId in_form(TensorId id, DataType type, const Quantization& quantization) {
    TensorId from = homes_[id];
    const Tensor& present = graph_.tensors[from];
    if (present.type == type && (type == kFloat32 || present.quantization == quantization)) return from;
    const auto [form, is_new] = forms_.try_emplace({id, type, quantization.scales, quantization.zero_points});
    if (!is_new) return form->second;
    if (present.is_constant()) return form->second = graph_.add(quantize_constant(present, type, quantization));
    if (present.type == kInt16 && type == kUInt8) {
      // LiteRT has no QUANTIZE between these two.
      from = compute(id, Op::QUANTIZE, {from}, kInt8, change_type(quantization, type, kInt8));
    } else if (present.type == kFloat32 && selection_.masks.ranges.contains(id)) {
      // Its QUANTIZE casts to 32 bits before it clamps.
      const std::vector<float> lowest = {spanned_range(quantization, type).low};
      const TensorId floor = graph_.add(make_constant(source_.tensors[id].name + "/floor", {}, lowest));
      from = compute(id, Op::MAXIMUM, {from, floor}, kFloat32, {});
    }
    return form->second = compute(id, type == kFloat32 ? Op::DEQUANTIZE : Op::QUANTIZE, {from}, type, quantization);
  }

  const Graph& source_;
  Selection selection_;
  ActivationScales scales_;
  Graph graph_;
  std::vector<std::string> warnings_;
  WeightWriter weights_;
  /// By tensor: the one that holds its values, which is another where a rounding from training has vanished.
  std::vector<TensorId> homes_;
  std::map<std::tuple<TensorId, DataType, std::vector<float>, std::vector<std::int64_t>>, TensorId> forms_;
  std::map<TensorId, TensorId> outputs_;
};

}  // namespace

std::set<std::size_t> called_graph_numbers(const Module& module) {
  std::set<std::size_t> called;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      for (const int callee : called_graphs(node)) called.insert(callee);
    }
  }
  return called;
}

Lowered lower_to_integers(const Module& calibrated, const QuantizeOptions& options) {
  const std::set<std::size_t> called = called_graph_numbers(calibrated);
  Lowered result{calibrated};
  for (std::size_t index = 0; index < calibrated.graphs.size(); ++index) {
    in_graph(index, [&] {
      Lowering lowering(calibrated.graphs[index], options, called.contains(index));
      for (const std::string& line : lowering.warnings())
        result.warnings.push_back(index == 0 ? line : fmt::format("subgraph {}: {}", index, line));
      for (Signature& signature : result.module.signatures) {
        if (std::cmp_not_equal(signature.graph, index)) continue;
        for (Signature::Port& port : signature.outputs) port.tensor = lowering.output_for(port.tensor);
      }
      result.module.graphs[index] = lowering.take_graph();
    });
  }
  return result;
}

}  // namespace hone
