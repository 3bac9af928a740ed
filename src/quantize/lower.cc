#include "quantize/lower.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "ops/registry.h"
#include "quantize/constants.h"
#include "quantize/range.h"

namespace hone {
namespace {

using Kind = QuantizationRule::Kind;

/// Reads the float graph, and rewrites a copy of it that has the same numbers.
class Lowering {
 public:
  Lowering(const Graph& source, const std::vector<Quantization>& scales, const QuantizeOptions& options)
      : source_(source), scales_(scales), options_(options), graph_(source) {}

  void lower_input(TensorId id) {
    if (is_float(source_, id)) retype(id, options_.input_type.value_or(options_.type));
  }

  void lower_node(const NodeView& node, const QuantizationRule& rule) {
    if (rule.kind == Kind::kFloatOnly) {
      keep_in_float(node);
      return;
    }
    const std::optional<LinearLayout>& layout = find_operator(node.node())->linear;
    std::vector<TensorId> inputs = node.node().inputs;
    for (int index = 0; index < node.input_count(); ++index) {
      const TensorId id = inputs[index];
      if (!is_float(source_, id) || (layout && index != layout->data)) continue;
      inputs[index] =
          in_form(id, options_.type, rule.kind == Kind::kPreserved ? scales_[node.output_id()] : own_scale(id));
    }
    if (layout) {
      QuantizedLayer layer = quantize_layer(node, {options_.type, options_.granularity}, LayerScales{options_.type, graph_.tensors[inputs[layout->data]].scale(), scales_[node.output_id()].scales[0]}, options_);
 inputs.resize(std::max<std::size_t>(inputs.size(), layer.bias ? layout->bias + 1 : 0));
      inputs[layout->weights] = graph_.add(std::move(layer.weights));
      if (layer.bias) inputs[layout->bias] = graph_.add(std::move(*layer.bias));
    }
    graph_.nodes[node.id()].inputs = std::move(inputs);
    for (const TensorId id : node.node().outputs) {
      if (is_float(source_, id)) retype(id, options_.type);
    }
  }

  /// The tensor that takes the place of an output, and its name.
  TensorId lower_output(TensorId id) {
    if (!is_float(source_, id)) return id;
    const DataType type = options_.output_type.value_or(options_.type);
    const TensorId output = in_form(id, type, type == DataType::kFloat32 ? Quantization() : own_scale(id, type));
    if (output == id) return id;
    const bool is_input = std::find(source_.inputs.begin(), source_.inputs.end(), id) != source_.inputs.end();
    if (!is_input) graph_.tensors[id].name = name_in_form(id, graph_.tensors[id].type);
    graph_.tensors[output].name = source_.tensors[id].name;
    return output;
  }

  Graph take_graph() { return std::move(graph_); }

 private:
  Quantization own_scale(TensorId id) const { return own_scale(id, options_.type); }
  Quantization own_scale(TensorId id, DataType type) const {
    const Tensor& tensor = source_.tensors[id];
    return tensor.is_constant() ? cover_range(constant_range(tensor), type)
                                : change_type(scales_[id], options_.type, type);
  }

  std::string name_in_form(TensorId id, DataType type) const {
    return source_.tensors[id].name + "/" + to_lower(type_name(type));
  }

  void retype(TensorId id, DataType type) {
    if (type == DataType::kFloat32) return;
    graph_.tensors[id].type = type;
    graph_.tensors[id].quantization = own_scale(id, type);
  }

  void keep_in_float(const NodeView& node) {
    if (find_operator(node.node())->reads_only_shapes) return;
    for (int index = 0; index < node.input_count(); ++index) {
      if (!is_float(source_, node.input_id(index))) continue;
      const TensorId input = in_form(node.input_id(index), DataType::kFloat32, {});
      graph_.nodes[node.id()].inputs[index] = input;
    }
  }

  /// A tensor with the values of `id` in the given encoding. Readers that want the same one share it.
  TensorId in_form(TensorId id, DataType type, const Quantization& quantization) {
    const Tensor& present = graph_.tensors[id];
    if (present.type == type && (type == DataType::kFloat32 || present.quantization == quantization)) return id;
    const auto [form, is_new] = forms_.try_emplace({id, type, quantization.scales, quantization.zero_points});
    if (!is_new) return form->second;
    if (present.is_constant()) return form->second = graph_.add(quantize_constant(present, type, quantization));
    form->second = graph_.add(Tensor{.name = name_in_form(id, type),
                                     .type = type,
                                     .shape = present.shape,
                                     .signature = present.signature,
                                     .quantization = quantization});
    graph_.add(Node{
        .op = type == DataType::kFloat32 ? Op::DEQUANTIZE : Op::QUANTIZE, .inputs = {id}, .outputs = {form->second}});
    return form->second;
  }

  const Graph& source_;
  const std::vector<Quantization>& scales_;
  const QuantizeOptions& options_;
  Graph graph_;
  std::map<std::tuple<TensorId, DataType, std::vector<float>, std::vector<std::int64_t>>, TensorId> forms_;
};

}  // namespace

void lower_to_integers(Module& module, const Selection& selection, const std::vector<Quantization>& scales,
                       const QuantizeOptions& options) {
  const Graph& source = module.main();
  Lowering lowering(source, scales, options);
  for (const TensorId id : source.inputs) lowering.lower_input(id);
  for (const NodeId id : selection.order) {
    const NodeView node(source, id);
    node.blame([&] { lowering.lower_node(node, selection.rules[id]); });
  }
  std::map<TensorId, TensorId> outputs;
  for (const TensorId id : source.outputs) outputs[id] = lowering.lower_output(id);

  module.main() = lowering.take_graph();
  for (TensorId& id : module.main().outputs) id = outputs[id];
  for (Signature& signature : module.signatures) {
    if (signature.graph != 0) continue;
    for (Signature::Port& port : signature.outputs) {
      if (outputs.contains(port.tensor)) port.tensor = outputs[port.tensor];
    }
  }
}

}  // namespace hone
