#include "edit_graph.h"

#include <algorithm>
#include <cstring>

#include "ops/schema/registry.h"

namespace hone::fuzz {
namespace {

constexpr std::size_t kMostConstantBytes = 1 << 18;

template <class T>
void change(T& value, Dice& dice) {
  if constexpr (std::is_same_v<T, bool>) {
    value = !value;
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(dice.integer(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    value = dice.real(static_cast<float>(value));
  } else if (value.empty() || dice.one_in(6)) {
    value.insert(value.begin() + dice.below(value.size() + 1), 1);
  } else if (dice.one_in(6)) {
    value.erase(value.begin() + dice.below(value.size()));
  } else {
    change(dice.pick(value), dice);
  }
}

template <class T>
std::vector<T> repeated(std::span<const T> values, std::size_t count) {
  std::vector<T> result(count);
  for (std::size_t index = 0; index < count && !values.empty(); ++index) result[index] = values[index % values.size()];
  return result;
}

/// Makes the data and the scales fit the shape and the type again.
void refit(Tensor& tensor) {
  for (std::int32_t& size : tensor.shape) size = std::max(size, 0);
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature.clear();
  if (tensor.is_constant() && !tensor.sparsity) {
    require(tensor.byte_size() <= kMostConstantBytes, "the constant would be too large");
    tensor.data = Bytes(repeated(tensor.data.view(), bit_width(tensor.type) == 0 ? 8 : tensor.byte_size()));
  }
  Quantization& quantization = tensor.quantization;
  if (quantization.scales.size() > 1 && quantization.axis >= 0 && quantization.axis < rank_of(tensor.shape)) {
    const std::size_t count = std::min<std::size_t>(tensor.shape[quantization.axis], kMostConstantBytes);
    quantization.scales = repeated<float>(quantization.scales, count);
    quantization.zero_points = repeated<std::int64_t>(quantization.zero_points, count);
  }
}

Tensor& pick_operand(Graph& graph, const Node& node, Dice& dice) {
  const std::vector<TensorId>& ids = dice.one_in(5) ? node.outputs : node.inputs;
  const TensorId id = ids.empty() ? kNoTensor : dice.pick(ids);
  return id == kNoTensor ? dice.pick(graph.tensors) : graph.tensors[id];
}

void edit_shape(Graph& /*graph*/, Tensor& tensor, Dice& dice) {
  change(tensor.shape, dice);
  refit(tensor);
}

/// Sizes that were equal stay so.
void edit_size_everywhere(Graph& graph, Tensor& tensor, Dice& dice) {
  if (tensor.shape.empty()) return;
  const std::int32_t from = dice.pick(tensor.shape);
  const auto to = static_cast<std::int32_t>(dice.one_in(2) ? dice.below(70) : dice.integer(from));
  for (Tensor& other : graph.tensors) {
    if (std::ranges::count(other.shape, from) == 0) continue;
    std::ranges::replace(other.shape, from, to);
    refit(other);
  }
}

void edit_signature(Graph& /*graph*/, Tensor& tensor, Dice& dice) {
  if (tensor.signature.empty()) tensor.signature = tensor.shape;
  if (!tensor.shape.empty()) dice.pick(tensor.signature) = kUnknownSize;
}

void edit_type(Graph& graph, Tensor& tensor, Dice& dice) {
  using enum DataType;
  const DataType from = tensor.type;
  const DataType to = dice.one_in(4) ? static_cast<DataType>(dice.below(kDataTypeCount))
                                     : dice.one_of({kFloat32, kInt8, kUInt8, kInt16, kInt32, kInt64});
  const bool everywhere = !dice.one_in(3);
  for (Tensor& other : graph.tensors) {
    if (everywhere ? other.type != from : &other != &tensor) continue;
    if (other.is_constant() && from == kInt32 && to == kInt64) other.data = Bytes(read_ints(from, other.data));
    other.type = to;
    refit(other);
  }
}

void edit_quantization(Graph& /*graph*/, Tensor& tensor, Dice& dice) {
  Quantization& quantization = tensor.quantization;
  if (quantization.scales.empty() || dice.one_in(8)) {
    quantization = tensor.is_quantized() ? Quantization() : Quantization{{0.1F}, {0}};
  } else if (dice.one_in(8) && !tensor.shape.empty()) {
    quantization = {{0.1F, 0.02F}, {0, 0}, dice.below(tensor.shape.size())};
    refit(tensor);
  } else if (dice.one_in(3)) {
    change(dice.pick(quantization.zero_points), dice);
  } else {
    change(dice.pick(quantization.scales), dice);
  }
}

void edit_data(Graph& /*graph*/, Tensor& tensor, Dice& dice) {
  if (!tensor.is_constant()) return;
  std::vector<std::byte> data(tensor.data.view().begin(), tensor.data.view().end());
  edit_element(tensor.type, data, dice);
  tensor.data = Bytes(std::move(data));
}

/// A constant becomes an input, or the reverse; or either becomes state.
void edit_role(Graph& graph, Tensor& tensor, Dice& dice) {
  const auto id = static_cast<TensorId>(&tensor - graph.tensors.data());
  if (dice.one_in(4)) {
    change(tensor.is_variable, dice);
  } else if (dice.one_in(4)) {
    graph.outputs.push_back(id);
  } else if (std::erase(graph.inputs, id) > 0) {
    tensor.data = Bytes(std::vector<std::int32_t>{1, 0, dice.below(4)});
    refit(tensor);
  } else if (tensor.is_constant()) {
    tensor.data = {};
    graph.inputs.push_back(id);
  }
}

void edit_option(Node& node, Dice& dice) {
  const Operator* declared = find_operator(node);
  if (node.custom_options.size() > 0) {
    std::vector<std::byte> bytes(node.custom_options.view().begin(), node.custom_options.view().end());
    edit_element(dice.one_of({DataType::kUInt8, DataType::kInt32}), bytes, dice);
    node.custom_options = Bytes(std::move(bytes));
  } else if (declared != nullptr && !declared->options.fields.empty()) {
    const OptionField& field = dice.pick(declared->options.fields);
    OptionValue value = field.value_in(node.options);
    std::visit([&](auto& held) { change(held, dice); }, value);
    // The reader refuses any other.
    if (!field.choices.empty()) value = static_cast<std::int8_t>(dice.below(field.choices.size()));
    node.options.set(field.name, value);
  }
}

void edit_wiring(const Graph& graph, Node& node, Dice& dice) {
  const TensorId other = dice.below(graph.tensors.size() + 1) - 1;
  std::vector<TensorId>& ids = dice.one_in(6) ? dice.one_in(2) ? node.outputs : node.intermediates : node.inputs;
  if (ids.empty() || dice.one_in(6)) {
    ids.push_back(other);
  } else if (dice.one_in(6)) {
    ids.pop_back();
  } else {
    dice.pick(ids) = other;
  }
}

/// Keeps the options that a file could give the new operator.
void edit_operator(Node& node, Dice& dice) {
  static const std::vector<const Operator*> operators = all_operators();
  const Operator& declared = *dice.pick(operators);
  Options kept;
  for (const OptionField& field : declared.options.fields) {
    const OptionValue& value = field.value_in(node.options);
    if (value.index() == field.absent.index() && field.choices.empty()) kept.set(field.name, value);
  }
  node.op = declared.code;
  node.custom_name = declared.custom_name;
  node.options = kept;
  node.has_side_effects = declared.has(kSideEffects);
}

template <class T>
void change_at_random(std::span<std::byte> data, Dice& dice) {
  if (data.size() < sizeof(T)) return;
  std::byte* place = &data[dice.below(data.size() / sizeof(T)) * sizeof(T)];
  T value;
  std::memcpy(&value, place, sizeof(T));
  change(value, dice);
  std::memcpy(place, &value, sizeof(T));
}

}  // namespace

void edit_element(DataType type, std::span<std::byte> data, Dice& dice) {
  if (type == DataType::kFloat32) return change_at_random<float>(data, dice);
  if (element_size(type) == 8) return change_at_random<std::int64_t>(data, dice);
  if (element_size(type) == 4) return change_at_random<std::int32_t>(data, dice);
  if (element_size(type) == 2) return change_at_random<std::int16_t>(data, dice);
  change_at_random<std::int8_t>(data, dice);
}

void edit(Module& module, Dice& dice) {
  Graph& graph = dice.pick(module.graphs);
  if (graph.nodes.empty() || graph.tensors.empty()) return;
  Node& node = dice.pick(graph.nodes);
  const int kind = dice.below(16);
  if (kind < 3) return edit_option(node, dice);
  if (kind == 3) return edit_wiring(graph, node, dice);
  if (kind == 4) return edit_operator(node, dice);
  const auto edit_tensor =
      dice.one_of({edit_shape, edit_shape, edit_size_everywhere, edit_size_everywhere, edit_signature, edit_type,
                   edit_quantization, edit_quantization, edit_data, edit_data, edit_data, edit_role});
  edit_tensor(graph, pick_operand(graph, node, dice), dice);
}

}  // namespace hone::fuzz
