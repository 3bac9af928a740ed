// Variables and hash tables. A variable that a signature writes is state of the model, and any other a constant.

#include "import/formulas/scatter.h"
#include "import/tensorflow/translator.h"
#include "ops/schema/control_flow.h"

namespace hone::tensorflow {

using Kind = Value::Kind;

Term Translator::handle_of(const Value& variable) {
  const Node node{.op = Op::VAR_HANDLE, .options = Options().set(opt::shared_name, std::string(variable.texts[0]))};
  return emitter_.act(node, {}, {{DataType::kResource}})[0];
}

Term Translator::read_variable(const Value& variable) {
  Term saved = saved_value(variable);
  if (!source_.state.contains(variable.texts[0])) return saved;
  return emitter_.act({.op = Op::READ_VARIABLE}, {handle_of(variable)}, {{saved.type(), saved.sizes()}})[0];
}

void Translator::write_variable(const Value& variable, const Term& value) {
  const Term saved = saved_value(variable);
  const auto fits = [](std::int32_t size, std::int32_t stated) { return size == kUnknownSize || size == stated; };
  require(value.type() == saved.type() && std::ranges::equal(value.shape(), saved.shape(), fits),
          "a variable of shape {} gets {}, or another type", to_string(saved.shape()), to_string(value.shape()));
  source_.state.emplace(variable.texts[0], variable);
  if (!skips_writes_)
    emitter_.act({.op = Op::ASSIGN_VARIABLE}, {handle_of(variable), build::reshape(value, saved.shape())}, {});
}

void Translator::initialize_state() {
  for (const auto& [name, variable] : source_.state) {
    emitter_.set_label(std::string(name));
    write_variable(variable, saved_value(variable));
  }
}

// NOLINTBEGIN(readability-convert-member-functions-to-static, readability-make-member-function-const): all are
// Handlers.

Values Translator::variable(const NodeDef& node, const Values& /*inputs*/) {
  Value value{.kind = node.op.starts_with("HashTable") ? Kind::kTable : Kind::kVariable, .texts = {node.name}};
  if (!node.text("shared_name").empty()) value.texts.push_back(node.text("shared_name"));
  return {value};
}

Values Translator::assign(const NodeDef& node, const Values& inputs) {
  const Value& target = input(inputs, 0);
  if (is_restoring_) {
    if (target.kind == Kind::kVariable && input(inputs, 1).kind == Kind::kSaved) {
      source_.variables[target.texts[0]] = inputs[1];
      source_.variables.emplace(target.texts.back(), inputs[1]);
    }
    return {target};
  }
  const Term given = tensor(inputs.back());
  require(target.kind == Kind::kVariable && node.op != "Assign", "only resource variables can change");
  if (node.op.starts_with("ResourceScatter")) {
    const Term indices = tensor(input(inputs, 1));
    const bool has_tuples = node.op.starts_with("ResourceScatterNd");
    const Term old = read_variable(target);
    const Term updates =
        has_tuples ? given
                   : build::broadcast_to(given, build::concat({shape_vector(indices), shape_vector(old, 1)}, 0));
    write_variable(target, scatter(old, has_tuples ? indices : expand_dims(indices, -1), updates,
                                   node.op.ends_with("Add") ? build::Scatter::kAdd : build::Scatter::kReplace));
  } else if (node.op == "AssignVariableOp") {
    write_variable(target, given);
  } else {
    write_variable(target, binary(node.op == "AssignAddVariableOp" ? Op::ADD : Op::SUB, read_variable(target), given));
  }
  return {};
}

Values Translator::table(const NodeDef& node, const Values& inputs) {
  const Value& handle = input(inputs, 0);
  if (handle.kind == Kind::kMissing) throw Blocked();
  require(handle.kind == Kind::kTable, "its input is no hash table");
  const auto operand = [&](std::size_t index) { return tensor(input(inputs, index)); };
  if (!node.op.starts_with("LookupTableFind") && !node.op.starts_with("LookupTableSize")) {
    require(is_restoring_ && operand(1).is_constant() && operand(2).is_constant(),
            "a table that changes is not supported");
    source_.tables[handle.texts.back()] = {operand(1).tensor(), operand(2).tensor()};
    return {};
  }
  const auto found = source_.tables.find(handle.texts.back());
  require(found != source_.tables.end(),
          "its table is not filled from constant numbers; strings and files are not supported");
  const Term keys = emitter_.constant(found->second.first);
  if (node.op.starts_with("LookupTableSize")) return {Value::of(cast(size_of(keys, 0), DataType::kInt64))};
  return {Value::of(look_up(keys, emitter_.constant(found->second.second), operand(1), operand(2)))};
}

Values Translator::saved(const NodeDef& /*node*/, const Values& inputs) {
  require(is_restoring_, "a model that reads files is not supported");
  const std::vector<std::string_view>& keys = input(inputs, 1).texts;
  const std::vector<std::string_view>& slices = input(inputs, 2).texts;
  Values values;
  for (const std::string_view key : keys) {
    // As in any constant, the last value that is listed fills the rest.
    const std::string_view slice = slices.empty() ? "" : slices[std::min(values.size(), slices.size() - 1)];
    values.push_back({.kind = Kind::kSaved, .texts = {key, slice}});
  }
  return values;
}

// NOLINTEND(readability-convert-member-functions-to-static, readability-make-member-function-const)

}  // namespace hone::tensorflow
