#include "import/tensorflow/translator.h"

#include "base/parse_number.h"

#include <algorithm>

namespace hone::tensorflow {
namespace {

using Kind = Value::Kind;

constexpr int kMaxFunctionDepth = 100;

/// No node is to blame for it, so none catches it.
struct TooLarge : std::exception {};

const Lowering* find_lowering(std::string_view op) {
  static const Lowerings kAll = [] {
    Lowerings all = math_lowerings();
    for (const auto family :
         {tensor_lowerings, layer_lowerings, image_lowerings, signal_lowerings, random_lowerings, index_lowerings})
      all.merge(family());
    return all;
  }();
  const auto found = kAll.find(op);
  return found == kAll.end() ? nullptr : &found->second;
}

bool is_write(std::string_view op) {
  constexpr std::array<std::string_view, 8> kFamilies = {
      "InitializeTable", "LookupTableImport", "LookupTableInsert",          "Assign",
      "ResourceScatter", "ResourceApply",     "ResourceStridedSliceAssign", "StridedSliceAssign"};
  return (op.starts_with("Scatter") && op != "ScatterNd") ||
         std::ranges::any_of(kFamilies, [&](std::string_view start) { return op.starts_with(start); });
}

std::string_view why_unknown(std::string_view op) {
  if (is_write(op)) return "this way of changing a variable or a table is not supported";
  if (op == "XlaCallModule") return "StableHLO is not supported; export without native serialization";
  return "this operator is not supported";
}

/// "4 6 0,2:-" is the whole shape, and then for each axis "start,length", or "-" for all of it.
Term take_slice(Term whole, std::string_view specification) {
  specification.remove_prefix(specification.rfind(' ') + 1);
  for (int axis = 0; !specification.empty(); ++axis) {
    const std::string_view range = specification.substr(0, specification.find(':'));
    specification.remove_prefix(std::min(range.size() + 1, specification.size()));
    if (range == "-") continue;
    const auto number = [](std::string_view text) {
      return std::int64_t{to_size(take_number<std::int32_t>(text).value_or(-1))};
    };
    const std::int64_t start = number(range);
    whole = build::slice(whole, axis, start, start + number(range.substr(range.find(',') + 1)));
  }
  return whole;
}

}  // namespace

/// One run through a body.
struct Translator::Frame {
  enum class State : std::uint8_t { kNew, kOpen, kDone, kMissing, kDead };

  const Body& body;
  const Values& arguments;
  bool is_main;
  std::vector<State> states = std::vector<State>(body.nodes.size());
  std::vector<Values> outputs = std::vector<Values>(body.nodes.size());
  /// Outputs are dropped after their last reader, so that weights are not held in two layouts.
  std::vector<int> readers = std::vector<int>(body.nodes.size());
};

std::string port_name(const Body& body, Port port) {
  const std::string_view name = body.nodes[port.node].name;
  return port.index == 0 ? std::string(name) : fmt::format("{}:{}", name, port.index);
}

void Translator::feed(Port port, std::string name, DataType type, const Shape& shape) {
  require(!fed_.contains(port), "input {} is named twice", quote(name));
  fed_[port] = emitter_.input(std::move(name), type, shape);
}

void Translator::refuse(const NodeDef& node, std::string_view reason) {
  if (refused_.insert(&node).second) refusals_.add(node.name, node.op, reason);
}

void Translator::label(const NodeDef& node) {
  const int count = label_counts_[node.name]++;
  label_ = count == 0 ? std::string(node.name) : fmt::format("{}#{}", node.name, count);
  emitter_.set_label(label_);
}

// NOLINTBEGIN(misc-no-recursion): kMaxFunctionDepth bounds it.
bool Translator::writes(const NodeDef& node, int depth) {
  if (is_write(node.op)) return true;
  if (depth > kMaxFunctionDepth || find_handler(node.op) == nullptr) return false;
  for (const std::string_view key : {"f", "then_branch", "else_branch", "branches", "cond", "body"}) {
    for (const std::string_view name : node.functions(key)) {
      const auto [known, is_new] = writing_functions_.try_emplace(name, false);
      if (is_new) {
        known->second = std::ranges::any_of(source_.graph.function(name).nodes,
                                            [&](const NodeDef& inner) { return writes(inner, depth + 1); });
      }
      if (known->second) return true;
    }
  }
  return false;
}
// NOLINTEND(misc-no-recursion)

/// Control edges mostly lead to assertions, which are dropped. They count where they order a write, or say which
/// side of a Switch a node is on.
std::vector<int> Translator::needs(const Body& body, const NodeDef& node) {
  std::vector<int> needed;
  if (node.op == "NextIteration") return needed;
  for (const std::string_view input : node.inputs) {
    const Port port = body.find(input);
    if (port.node != Port::kArgument && (&body != &source_.graph.main() || !fed_.contains(port))) {
      needed.push_back(port.node);
    }
  }
  for (const std::string_view name : node.controls) {
    if (body.arguments.contains(name)) continue;
    const int position = body.find_node(name);
    const NodeDef& earlier = body.nodes[position];
    const Port source = earlier.op == "Identity" ? body.find_source(name) : Port();
    const bool is_pivot = source.node != Port::kArgument && body.nodes[source.node].op == "Switch";
    const bool may_read = find_handler(earlier.op) != nullptr || find_lowering(earlier.op) != nullptr;
    if (is_pivot || earlier.op == "NoOp" || writes(earlier) || (may_read && !is_restoring_ && writes(node)))
      needed.push_back(position);
  }
  return needed;
}

Value Translator::value_at(Frame& frame, Port port) {
  if (port.node == Port::kArgument) return frame.arguments[port.index];
  if (const auto fed = fed_.find(port); frame.is_main && fed != fed_.end()) return Value::of(fed->second);
  const Frame::State state = frame.states[port.node];
  if (state != Frame::State::kDone) return {state == Frame::State::kDead ? Kind::kDead : Kind::kMissing};
  if (port.index < std::ssize(frame.outputs[port.node])) return frame.outputs[port.node][port.index];
  refuse(frame.body.nodes[port.node], fmt::format("it has no output {} that is supported", port.index));
  return {};
}

void Translator::visit(Frame& frame, int position) {
  using State = Frame::State;
  const NodeDef& node = frame.body.nodes[position];
  Values inputs;
  for (const std::string_view input : node.inputs) inputs.push_back(value_at(frame, frame.body.find(input)));
  const auto dead = std::ranges::count(inputs, Kind::kDead, &Value::kind);
  bool is_dead = node.op == "Merge" ? dead == std::ssize(inputs) : dead > 0;
  for (const int earlier : needs(frame.body, node)) {
    is_dead |= node.op != "Merge" && frame.states[earlier] == State::kDead;
    if (--frame.readers[earlier] == 0) frame.outputs[earlier] = {};
  }
  frame.states[position] = is_dead ? State::kDead : State::kMissing;
  if (is_dead) return;
  try {
    frame.outputs[position] = evaluate(node, inputs);
    frame.states[position] = State::kDone;
  } catch (const Blocked&) {
    has_refused_a_write_ |= writes(node);
  } catch (const Error& error) {
    has_refused_a_write_ |= writes(node);
    refuse(node, error.what());
  }
}

Values Translator::run(const Body& body, const Values& arguments, std::span<const Port> results) {
  using State = Frame::State;
  if (body.nodes.size() >= source_.nodes_left) throw TooLarge();
  source_.nodes_left -= body.nodes.size() + 1;
  require(depth_ < kMaxFunctionDepth, "functions call each other more than {} deep", kMaxFunctionDepth);
  struct Deeper {
    int& depth;
    ~Deeper() { --depth; }
  };
  const Deeper deeper{++depth_};

  Frame frame{body, arguments, &body == &source_.graph.main()};
  // Each entry is a node, and whether what it needs has been put in order.
  std::vector<std::pair<int, bool>> stack;
  for (int position = 0; !frame.is_main && position < std::ssize(body.nodes); ++position) {
    if (writes(body.nodes[position])) stack.emplace_back(position, false);
  }
  const auto want = [&](int position) {
    ++frame.readers[position];
    stack.emplace_back(position, false);
  };
  std::for_each(results.rbegin(), results.rend(), [&](Port port) {
    if (port.node != Port::kArgument && !(frame.is_main && fed_.contains(port))) want(port.node);
  });
  std::vector<int> order;
  while (!stack.empty()) {
    const auto [position, is_ready] = stack.back();
    stack.pop_back();
    const NodeDef& node = body.nodes[position];
    if (is_ready) {
      frame.states[position] = State::kDone;
      order.push_back(position);
    }
    if (frame.states[position] == State::kDone) continue;
    if (frame.states[position] == State::kOpen) fail("node {} depends on itself", quote(node.name));
    frame.states[position] = State::kOpen;
    stack.emplace_back(position, true);
    const std::vector<int> needed =
        in_context([&] { return "node " + quote(node.name); }, [&] { return needs(body, node); });
    std::for_each(needed.rbegin(), needed.rend(), want);
  }

  for (const int position : order) visit(frame, position);
  Values values;
  for (const Port port : results) values.push_back(value_at(frame, port));
  return values;
}

Values Translator::evaluate(const NodeDef& node, const Values& inputs) {
  label(node);
  if (const Handler handler = find_handler(node.op)) return (this->*handler)(node, inputs);
  const Lowering* lowering = find_lowering(node.op);
  if (lowering == nullptr) fail("{}", why_unknown(node.op));
  return lower(node, *lowering, inputs);
}

Values Translator::lower(const NodeDef& node, const Lowering& lowering, const Values& inputs) {
  Call call{node, emitter_, {}};
  bool was_wide = false;
  for (const Value& input : inputs) {
    const Term term = input.kind == Kind::kTensor ? input.term : tensor(input);
    const bool narrows = source_.narrows_doubles && term.type() == DataType::kFloat64;
    call.inputs.push_back(narrows ? build::cast(term, DataType::kFloat32) : term);
    was_wide = was_wide || (narrows && node.op != "Cast");
  }
  const std::optional<Terms> complex = lower_complex(call, lowering);
  Terms terms = complex ? *complex : lowering(call).terms;
  Values values;
  for (Term& term : terms) {
    if (was_wide && term.type() == DataType::kFloat32) term = build::cast(term, DataType::kFloat64);
    emitter_.name(term, values.empty() ? label_ : fmt::format("{}:{}", label_, values.size()));
    values.push_back(Value::of(term));
  }
  return values;
}

Term Translator::tensor(const Value& value) {
  if (value.kind == Kind::kMissing) throw Blocked();
  if (value.kind == Kind::kVariable) return read_variable(value);
  require(value.kind != Kind::kStrings, "strings are not supported");
  require(value.kind != Kind::kDead, "it is on a branch that is never taken");
  require(value.kind == Kind::kTensor, "a list, a table or a checkpoint stands where a tensor must");
  return joined_parts(value.term);
}

Term Translator::saved_value(const Value& variable) {
  Term& term = variables_[variable.texts[0]];
  if (term) return term;
  require(source_.checkpoint != nullptr, "it reads a variable, so the graph is not frozen; give its SavedModel");
  const auto name = std::ranges::find_if(variable.texts, [&](auto text) { return source_.variables.contains(text); });
  require(name != variable.texts.end(), "the checkpoint does not restore variable {}", quote(variable.texts[0]));
  const Value& saved = source_.variables.at(*name);
  Tensor whole = source_.checkpoint->read(saved.texts[0]);
  whole.name = variable.texts[0];
  return term = take_slice(emitter_.constant(std::move(whole)), saved.texts[1]);
}

Terms Translator::translate(std::span<const Port> outputs) {
  const Body& main = source_.graph.main();
  Values values;
  try {
    values = run(main, {}, outputs);
  } catch (const TooLarge&) {
    fail("the graph has too many nodes, with its functions inlined");
  }
  if (has_refused_a_write_ || std::ranges::count(values, Kind::kMissing, &Value::kind) > 0) refusals_.fail_if_any();
  Terms terms;
  for (const Value& value : values) {
    in_context([&] { return "output " + quote(port_name(main, outputs[terms.size()])); },
               [&] { terms.push_back(tensor(value)); });
  }
  return terms;
}

void Translator::restore(Port port) {
  is_restoring_ = true;
  try {
    run(source_.graph.main(), {}, {&port, 1});
  } catch (const TooLarge&) {
    fail("the graph has too many nodes, with its functions inlined");
  }
}

}  // namespace hone::tensorflow
