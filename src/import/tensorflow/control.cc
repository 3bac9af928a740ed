// The operators that concern more than plain tensors: constants, calls, branches, loops and lists.

#include <algorithm>

#include "import/formulas/scatter.h"
#include "import/tensorflow/translator.h"
#include "ops/schema/control_flow.h"

namespace hone::tensorflow {
namespace {

using namespace build;
using Kind = Value::Kind;

std::string_view only_function(const NodeDef& node, std::string_view key) {
  const std::vector<std::string_view> names = node.functions(key);
  require(names.size() == 1, "it lacks the function '{}'", key);
  return names[0];
}

bool has_missing(const Values& values) { return std::ranges::count(values, Kind::kMissing, &Value::kind) > 0; }

Values values_of(const Terms& terms) {
  Values values;
  for (const Term& term : terms) values.push_back(Value::of(term));
  return values;
}

/// A scalar is true unless it is 0.
Term truth(const Term& x) {
  require(x.rank() == 0, "its condition must be a scalar");
  return x.type() == DataType::kBool ? x : binary(Op::NOT_EQUAL, x, 0);
}

/// Items that were never set are zeros.
Term items(const Value& list, const Term& item_sizes, DataType type) {
  if (list.term) return list.term;
  require(item_sizes.rank() == 1 && std::ranges::count(item_sizes.entries().value_or(Sizes()), Size{-1}) == 0,
          "the shape of a list's items is not known");
  return fill(concat({reshape(list.count, Shape{1}), int32(item_sizes)}, 0), item_sizes.emitter().scalar(0, type));
}

Term length(const Value& list) { return list.term ? size_of(list.term, 0) : list.count; }

Value with_item(const Value& list, const Term& index, const Term& item, bool grows) {
  Term all = items(list, shape_vector(item), item.type());
  if (grows) {
    const Term missing = maximum(reshape(index, Shape{1}) + 1 - size_of(all, 0), 0);
    all = concat({all, fill(concat({missing, shape_vector(item)}, 0), item.emitter().scalar(0, item.type()))}, 0);
  }
  const Term place = concat({reshape(index, Shape{1}), item.emitter().ints(Ints(item.rank()))}, 0);
  return {Kind::kList, item.emitter().apply(Op::DYNAMIC_UPDATE_SLICE, {all, expand_dims(item, 0), place})};
}

}  // namespace

Translator::Handler Translator::find_handler(std::string_view op) {
  static const std::map<std::string_view, Handler> kHandlers = {
      {"Assign", &Translator::assign},
      {"AssignAddVariableOp", &Translator::assign},
      {"AssignSubVariableOp", &Translator::assign},
      {"AssignVariableOp", &Translator::assign},
      {"Case", &Translator::choose},
      {"CheckNumerics", &Translator::pass_on},
      {"Const", &Translator::constant},
      {"EmptyTensorList", &Translator::list},
      {"EnsureShape", &Translator::pass_on},
      {"Enter", &Translator::pass_on},
      {"Exit", &Translator::pass_on},
      {"HashTableV2", &Translator::variable},
      {"Identity", &Translator::pass_on},
      {"IdentityN", &Translator::pass_on},
      {"If", &Translator::choose},
      {"InitializeTableV2", &Translator::table},
      {"LookupTableFindV2", &Translator::table},
      {"LookupTableImportV2", &Translator::table},
      {"LookupTableSizeV2", &Translator::table},
      {"Merge", &Translator::merge},
      {"NoOp", &Translator::pass_on},
      {"PartitionedCall", &Translator::call},
      {"Placeholder", &Translator::placeholder},
      {"PlaceholderWithDefault", &Translator::pass_on},
      {"PreventGradient", &Translator::pass_on},
      {"ResourceScatterAdd", &Translator::assign},
      {"ResourceScatterNdAdd", &Translator::assign},
      {"ResourceScatterNdUpdate", &Translator::assign},
      {"ResourceScatterUpdate", &Translator::assign},
      {"RestoreV2", &Translator::saved},
      {"Snapshot", &Translator::pass_on},
      {"StatefulPartitionedCall", &Translator::call},
      {"StatelessCase", &Translator::choose},
      {"StatelessIf", &Translator::choose},
      {"StatelessWhile", &Translator::loop},
      {"StopGradient", &Translator::pass_on},
      {"Switch", &Translator::take_side},
      {"TensorArrayGatherV3", &Translator::array},
      {"TensorArrayReadV3", &Translator::array},
      {"TensorArrayScatterV3", &Translator::array},
      {"TensorArraySizeV3", &Translator::array},
      {"TensorArrayV3", &Translator::array},
      {"TensorArrayWriteV3", &Translator::array},
      {"TensorListConcatV2", &Translator::list},
      {"TensorListFromTensor", &Translator::list},
      {"TensorListGather", &Translator::list},
      {"TensorListGetItem", &Translator::list},
      {"TensorListLength", &Translator::list},
      {"TensorListPushBack", &Translator::list},
      {"TensorListReserve", &Translator::list},
      {"TensorListSetItem", &Translator::list},
      {"TensorListStack", &Translator::list},
      {"VarHandleOp", &Translator::variable},
      {"Variable", &Translator::variable},
      {"VariableV2", &Translator::variable},
      {"While", &Translator::loop},
  };
  const auto found = kHandlers.find(op);
  return found == kHandlers.end() ? nullptr : found->second;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static, readability-make-member-function-const): all are
// Handlers.

Values Translator::pass_on(const NodeDef& /*node*/, const Values& inputs) { return inputs; }

Values Translator::constant(const NodeDef& node, const Values& /*inputs*/) {
  if (auto texts = node.strings()) return {{.kind = Kind::kStrings, .texts = std::move(*texts)}};
  Tensor value = node.value(source_.graph.file(), source_.bytes_left);
  value.name = label_;
  return {Value::of(emitter_.constant(std::move(value)))};
}

Values Translator::placeholder(const NodeDef& node, const Values& /*inputs*/) {
  require(depth_ == 1 && on_placeholder, "the outputs need it, and it is not among the inputs");
  return {Value::of(on_placeholder(node))};
}

Values Translator::call_function(std::string_view name, const Values& arguments) {
  const Body& body = source_.graph.function(name);
  require(body.argument_count == std::ssize(arguments), "function {} takes {} arguments, not {}", quote(name),
          body.argument_count, arguments.size());
  std::vector<Port> results;
  results.reserve(body.results.size());
  for (const std::string_view result : body.results) results.push_back(body.find(result));
  return run(body, arguments, results);
}

Terms Translator::call_for_tensors(std::string_view name, const Values& arguments) {
  Terms terms;
  for (const Value& result : call_function(name, arguments)) terms.push_back(tensor(result));
  return terms;
}

Values Translator::call(const NodeDef& node, const Values& inputs) {
  return call_function(only_function(node, "f"), inputs);
}

/// If is a Case whose index is "not the condition". An index out of range takes the last branch.
Values Translator::choose(const NodeDef& node, const Values& inputs) {
  const bool is_if = node.op.ends_with("If");
  const std::vector<std::string_view> names =
      is_if ? std::vector{only_function(node, "then_branch"), only_function(node, "else_branch")}
            : node.functions("branches");
  require(!names.empty() && std::ssize(names) <= kMaxCallDepth, "it has {} branches; the limit is {}", names.size(),
          kMaxCallDepth);
  const Value& selector = input(inputs, 0);
  const Values arguments(inputs.begin() + 1, inputs.end());
  const auto is_taken = [&](std::size_t index) {
    return is_if ? truth(tensor(selector)) : equal(tensor(selector), static_cast<double>(index));
  };
  if (selector.kind != Kind::kMissing && tensor(selector).is_constant()) {
    std::size_t index = 0;
    while (index + 1 < names.size() && is_taken(index).ints() == Ints{0}) ++index;
    return call_function(names[index], arguments);
  }
  const std::function<Terms(std::size_t)> from = [&](std::size_t index) {
    const auto take = [&] { return call_for_tensors(names[index], arguments); };
    return index + 1 == names.size() ? take() : emitter_.branch(is_taken(index), take, [&] { return from(index + 1); });
  };
  try {
    return values_of(from(0));
  } catch (const Blocked&) {
    // For the refusals of the branches that were not reached.
    for (const std::string_view name : names) call_function(name, Values(arguments.size()));
    throw;
  }
}

Values Translator::loop(const NodeDef& node, const Values& inputs) {
  const std::string_view condition = only_function(node, "cond");
  const std::string_view body_name = only_function(node, "body");
  const Body& body = source_.graph.function(body_name);
  require(body.results.size() == inputs.size(), "its body gives {} values for {}", body.results.size(), inputs.size());
  // What the body hands on untouched is no state: weights stay constants so.
  std::vector<std::size_t> changing;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (body.find_source(body.results[index]) != Port{Port::kArgument, static_cast<int>(index)})
      changing.push_back(index);
  }

  // The first step, built outside the loop, shows what an empty list will hold. Only its sizes are read.
  Values start = inputs;
  const auto is_empty_list = [&](std::size_t index) { return start[index].kind == Kind::kList && !start[index].term; };
  if (has_missing(start) || std::ranges::any_of(changing, is_empty_list)) {
    const bool skipped = std::exchange(skips_writes_, true);
    const Values first = call_function(body_name, start);
    skips_writes_ = skipped;
    if (has_missing(first) || has_missing(start)) {
      call_function(condition, Values(start.size()));
      throw Blocked();
    }
    for (const std::size_t index : changing) {
      if (!is_empty_list(index)) continue;
      require(static_cast<bool>(first[index].term), "the shape of a list's items is not known");
      start[index].term = items(start[index], shape_vector(first[index].term, 1), first[index].term.type());
    }
  }

  const auto pack = [&](const Values& values) {
    Terms state;
    for (const std::size_t index : changing) {
      const Value& value = values[index];
      state.push_back(value.kind == Kind::kList && value.term ? value.term : tensor(value));
    }
    return state;
  };
  const auto unpack = [&](const Terms& state) {
    Values values = start;
    for (std::size_t at = 0; at < changing.size(); ++at) {
      values[changing[at]] = {start[changing[at]].kind == Kind::kList ? Kind::kList : Kind::kTensor, state[at]};
    }
    return values;
  };
  return unpack(emitter_.loop(
      pack(start), [&](const Terms& state) { return truth(tensor(input(call_function(condition, unpack(state)), 0))); },
      [&](const Terms& state) { return pack(call_function(body_name, unpack(state))); }));
}

Values Translator::take_side(const NodeDef& /*node*/, const Values& inputs) {
  const Term condition = tensor(input(inputs, 1));
  require(condition.is_constant(),
          "its condition must be a constant; export a SavedModel, or freeze with lower_control_flow=False");
  Values sides(2, {Kind::kDead});
  sides[truth(condition).ints()[0]] = inputs[0];
  return sides;
}

Values Translator::merge(const NodeDef& /*node*/, const Values& inputs) {
  if (has_missing(inputs)) throw Blocked();
  const auto is_alive = [](const Value& value) { return value.kind != Kind::kDead; };
  require(std::ranges::count_if(inputs, is_alive) == 1, "more than one of its inputs is computed");
  const auto alive = std::ranges::find_if(inputs, is_alive);
  return {*alive, Value::of(emitter_.scalar(static_cast<double>(alive - inputs.begin()), DataType::kInt32))};
}

Values Translator::list(const NodeDef& node, const Values& inputs) {
  if (has_missing(inputs)) throw Blocked();
  const auto operand = [&](std::size_t index) { return tensor(input(inputs, index)); };
  if (node.op == "TensorListReserve") return {{.kind = Kind::kList, .count = operand(1)}};
  if (node.op == "EmptyTensorList") return {{.kind = Kind::kList, .count = emitter_.scalar(0, DataType::kInt32)}};
  if (node.op == "TensorListFromTensor") return {{Kind::kList, operand(0)}};
  const Value& given = input(inputs, 0);
  require(given.kind == Kind::kList, "its input is no list");
  if (node.op == "TensorListLength") return {Value::of(length(given))};
  if (node.op == "TensorListStack") return {Value::of(items(given, operand(1), node.type("element_dtype")))};
  if (node.op == "TensorListGetItem") {
    return {Value::of(gather(items(given, operand(2), node.type("element_dtype")), operand(1), 0))};
  }

  if (node.op == "TensorListGather")
    return {Value::of(gather(items(given, operand(2), node.type("element_dtype")), operand(1), 0))};
  if (node.op == "TensorListConcatV2") {
    const Term all = items(given, operand(1), node.type("element_dtype"));
    return values_of({merge_axes(all, 0, 2), fill(shape_vector(all, 0, 1), cast(size_of(all, 1), DataType::kInt64))});
  }
  if (node.op == "TensorListPushBack") return {with_item(given, length(given), operand(1), true)};
  return {with_item(given, operand(1), operand(2), node.integer("resize_if_index_out_of_bounds") != 0)};
}

/// TensorFlow 1's lists. Beside a handle they pass a "flow" that orders their uses, which here is the list itself.
Values Translator::array(const NodeDef& node, const Values& inputs) {
  if (has_missing(inputs)) throw Blocked();
  const auto operand = [&](std::size_t index) { return tensor(input(inputs, index)); };
  if (node.op == "TensorArrayV3") {
    require(node.integer("dynamic_size") == 0, "a list that grows is not supported");
    return Values(2, {.kind = Kind::kList, .count = operand(0)});
  }
  const Value& given = input(inputs, inputs.size() - 1);
  require(given.kind == Kind::kList, "its input is no list");
  if (node.op == "TensorArraySizeV3") return {Value::of(length(given))};
  if (node.op == "TensorArrayWriteV3") return {with_item(given, operand(1), operand(2), false)};
  if (node.op == "TensorArrayScatterV3") {
    require(!given.term, "it must be the first to write its list");
    const Term sizes = concat({reshape(given.count, Shape{1}), shape_vector(operand(2), 1)}, 0);
    return {{Kind::kList, scatter_into_zeros(expand_dims(operand(1), 1), operand(2), sizes)}};
  }
  require(static_cast<bool>(given.term), "it reads a list that nothing has written");
  return {Value::of(gather(given.term, operand(1), 0))};
}

// NOLINTEND(readability-convert-member-functions-to-static, readability-make-member-function-const)

}  // namespace hone::tensorflow
