#include "passes/builder/symbols.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/schema/registry.h"

namespace hone::build {
namespace {

constexpr std::int64_t kMaxEntries = 32;

/// The node's shape rule, with the size that `choose` gives for each symbol.
Shapes apply_rule(const Graph& alone, const Terms& inputs, const std::function<std::int32_t(int)>& choose) {
  const NodeView node(alone, 0);
  std::vector<Shape> shapes(alone.tensors.size());
  std::vector<Bytes> values(alone.tensors.size());
  for (int index = 0; index < node.input_count(); ++index) {
    if (!node.has_input(index)) continue;
    for (const Size& size : inputs[index].sizes())
      shapes[node.input_id(index)].push_back(size.is_known() ? to_size(size.value) : choose(size.symbol));
    values[node.input_id(index)] = node.input(index).data;
  }
  return find_operator(node.node())->shape({node, shapes, values});
}

/// A size that a rule computes from one other is linear in it, but for rounding and for a slice's clamping. So if it
/// equals that size in two trials, of which a slice's second is the largest possible, it always does.
void find_symbols(const Graph& alone, const Terms& inputs, std::vector<Sizes>& results) {
  std::vector<int> symbols;
  for (const Term& input : inputs) {
    for (const Size& size : input ? input.sizes() : Sizes()) {
      if (!size.is_known() && std::ranges::count(symbols, size.symbol) == 0) symbols.push_back(size.symbol);
    }
  }
  const std::array bases = {61, alone.nodes[0].op == Op::STRIDED_SLICE ? 1 << 30 : 127};
  const auto trial_size = [&](int trial, int symbol) {
    return bases[trial] + 6 * static_cast<int>(std::ranges::find(symbols, symbol) - symbols.begin());
  };
  std::array<Shapes, 2> trials;
  try {
    for (int trial = 0; trial < 2 && !symbols.empty(); ++trial)
      trials[trial] = apply_rule(alone, inputs, [&](int symbol) { return trial_size(trial, symbol); });
  } catch (const Error&) {
    return;  // The node ties its sizes together in some other way.
  }
  for (const int symbol : symbols) {
    for (std::size_t output = 0; output < results.size(); ++output) {
      for (std::size_t axis = 0; axis < results[output].size(); ++axis) {
        if (!results[output][axis].is_known() && trials[0][output][axis] == trial_size(0, symbol) &&
            trials[1][output][axis] == trial_size(1, symbol))
          results[output][axis].symbol = symbol;
      }
    }
  }
}

/// Runs the node on the positions of its entries, to see where each one goes.
std::vector<Sizes> move_entries(Graph alone, const Terms& inputs) {
  const NodeView node(alone, 0);
  const bool joins = node.op() == Op::CONCATENATION || node.op() == Op::PACK;
  Sizes pool;
  for (int index = 0; index < node.input_count(); ++index) {
    if (!joins && index != (node.op() == Op::SPLIT ? 1 : 0)) {
      if (node.has_input(index) && !node.input(index).is_constant()) return {};
      continue;
    }
    if (!can_have_entries(node.input(index))) return {};
    const Sizes entries = inputs[index].entries().value_or(Sizes(node.input(index).elements(), kOpenSize));
    Ints positions(entries.size());
    std::iota(positions.begin(), positions.end(), std::ssize(pool));
    pool.insert(pool.end(), entries.begin(), entries.end());
    Tensor& input = alone.tensors[node.input_id(index)];
    input = make_constant("", input.shape, positions);
  }
  for (const TensorId output : node.node().outputs) alone.tensors[output].type = DataType::kInt64;
  std::vector<Sizes> results;
  for (const Bytes& positions : evaluate(node)) {
    Sizes& entries = results.emplace_back();
    for (const std::int64_t position : positions.as<std::int64_t>()) entries.push_back(pool[position]);
  }
  return results;
}

std::vector<Sizes> map_entries(Graph alone, const Terms& inputs) {
  const NodeView node(alone, 0);
  std::vector<Sizes> operands;
  for (int index = 0; index < node.input_count(); ++index) {
    const std::optional<Sizes> entries = inputs[index].entries();
    if (!entries || inputs[index].rank() > 1) return {};
    alone.tensors[node.input_id(index)].data = entry_bytes(*entries, node.input(index).type);
    operands.push_back(*entries);
  }
  Tensor output = node.output();
  output.data = evaluate(node)[0];
  Sizes result = constant_entries(output);
  const bool keeps_values = node.op() == Op::CAST && output.type != DataType::kBool;
  for (std::size_t index = 0; index < result.size(); ++index) {
    for (const Sizes& operand : operands) {
      const Size& entry = operand[index % operand.size()];
      if (!entry.is_known()) result[index] = keeps_values ? entry : kOpenSize;
    }
  }
  return {result};
}

}  // namespace

bool can_have_entries(const Tensor& tensor) {
  const bool counts = tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64;
  return (counts || tensor.type == DataType::kBool) && tensor.signature.empty() && tensor.elements() <= kMaxEntries;
}

Sizes constant_entries(const Tensor& tensor) {
  Sizes entries;
  visit_type<bool, std::int32_t, std::int64_t>(tensor.type, [&]<class T>(T) {
    for (const T value : tensor.data.as<T>()) entries.push_back({value});
  });
  return entries;
}

Bytes entry_bytes(const Sizes& entries, DataType type) {
  return visit_type<bool, std::int32_t, std::int64_t>(type, [&]<class T>(T) {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values;
    for (const Size& entry : entries) values.push_back(static_cast<T>(entry.is_known() ? entry.value : 1));
    return Bytes(std::move(values));
  });
}

std::vector<Sizes> infer_sizes(const Graph& alone, const Terms& inputs) {
  std::vector<Sizes> results;
  bool is_open = false;
  for (const Shape& shape : apply_rule(alone, inputs, [](int /*symbol*/) { return kUnknownSize; })) {
    Sizes& sizes = results.emplace_back();
    for (const std::int32_t size : shape) sizes.push_back(size == kUnknownSize ? kOpenSize : Size{size});
    is_open = is_open || !is_known(shape);
  }
  if (is_open) find_symbols(alone, inputs, results);
  return results;
}

std::vector<Sizes> infer_entries(const Graph& alone, const Terms& inputs) {
  const Node& node = alone.nodes[0];
  if (node.op == Op::SHAPE) return {inputs[0].sizes()};
  if (!std::ranges::all_of(node.outputs, [&](TensorId id) { return can_have_entries(alone.tensors[id]); })) return {};
  if (std::ranges::none_of(inputs, [](const Term& input) { return input && !input.is_constant() && input.entries(); }))
    return {};
  if (has_trait(node, kReshape | kReorders | kPicks)) return move_entries(alone, inputs);
  return has_trait(node, kElementwise) ? map_entries(alone, inputs) : std::vector<Sizes>();
}

}  // namespace hone::build
