#include "codegen/layer.h"

#include "base/text.h"

namespace hone::codegen {

std::string Form::suffix() const {
  std::string name = fmt::format("{}_{}", function.empty() ? kernel : function, type_name(element));
  if (result != element) name += fmt::format("_{}", type_name(result));
  if (weight != element) name += fmt::format("_by_{}", type_name(weight));
  return to_lower(name);
}

Form numeric_form(std::string kernel, const Tensor& read, const Tensor& written) {
  for (const Tensor* tensor : {&read, &written}) {
    const bool is_narrow = is_8_bit(tensor->type) || tensor->type == DataType::kInt16;
    require(tensor->type == DataType::kFloat32 || (is_narrow && tensor->is_quantized()), "its kernel takes no {}{}",
            is_narrow ? "unquantised " : "", type_name(tensor->type));
  }
  return {std::move(kernel), read.type, written.type};
}

const Tensor& constant_input(const NodeView& node, int index, std::string_view role) {
  require(node.input(index).is_constant(), "its {} must be constant", role);
  return node.input(index);
}

void require_no_hybrid(const Tensor& data, const Tensor& weights) {
  require(data.type != DataType::kFloat32 || weights.type == data.type,
          "it has {} weights under float activations; quantise the activations too, or keep float weights",
          type_name(weights.type));
}

CValue add_bias(Lowering& lowering, int input, DataType data, std::int64_t channels) {
  const NodeView& node = lowering.node;
  const bool is_given = node.has_input(input) && constant_input(node, input, "bias").is_constant();
  if (data == DataType::kFloat32)
    return lowering.constants.add(data, is_given ? node.input(input).data : Bytes(std::vector<float>(channels)));
  const std::vector<std::int64_t> values = is_given ? node.constant_ints(input) : std::vector<std::int64_t>(channels);
  if (data == DataType::kInt16) return lowering.constants.add(values);
  return lowering.constants.add(std::vector<std::int32_t>(values.begin(), values.end()));
}

Layer window_layer(Form form, const NodeView& node, TensorId input, const Window& window) {
  const auto fields = [](const WindowAxis& axis) {
    return CValue{axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.padding};
  };
  const auto needed_rows = [y = window.y](int row) {
    const Interval needed = y.needs({row % y.output, row % y.output + 1});
    const int first = row / y.output * y.input;
    return Interval{first + std::clamp(needed.begin, 0, y.input), first + std::clamp(needed.end, 0, y.input)};
  };
  return {.form = std::move(form),
          .fields = {CValue{tensor_field(input), tensor_field(node.output_id()), fields(window.y), fields(window.x),
                            node.graph().tensors[input].shape[3], node.output().shape[3]}},
          .rows = rows_of(node.output()),
          .reads = {{input, needed_rows}},
          .writes = {Access::same_row(node.output_id())}};
}

CValue add_walk(Constants& constants, const std::vector<WalkAxis>& axes, bool keeps_run) {
  std::vector<WalkAxis> merged;
  for (const WalkAxis& axis : axes) {
    if (axis.size == 1 && !(keeps_run && merged.empty())) continue;
    WalkAxis* last = merged.size() > (keeps_run ? 1U : 0U) ? &merged.back() : nullptr;
    if (last != nullptr && axis.steps[0] == last->steps[0] * last->size &&
        axis.steps[1] == last->steps[1] * last->size) {
      last->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.push_back({1, {}});
  merged.push_back({});
  std::vector<CValue> values;
  for (const auto& [size, steps] : merged) values.push_back({size, {steps[0], steps[1]}});
  return constants.add("Walk", values);
}

}  // namespace hone::codegen
