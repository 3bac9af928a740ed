// IF and WHILE. A called graph gets an input for each outer term that it uses.

#include <algorithm>
#include <array>

#include "ops/schema/control_flow.h"
#include "passes/builder/emitter.h"

namespace hone::build {
namespace {

/// Loops are built again when their state changes its sizes, which could double with each level of nesting.
constexpr int kMaxGraphsBuilt = 20'000;

/// Opens the axes on which the two differ, and says whether there were any.
bool widen(Sizes& sizes, const Sizes& others) {
  bool widened = false;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == others[axis] || sizes[axis].symbol == Size::kAnonymous) continue;
    sizes[axis] = kOpenSize;
    widened = true;
  }
  return widened;
}

Result result_like(const Term& term) { return {term.type(), term.sizes(), term.tensor().quantization}; }

}  // namespace

struct Emitter::Callee {
  Graph graph;
  Level level{graph};
  std::vector<Result> results;
};

void Emitter::build(Callee& callee, const std::function<Terms()>& body) {
  require(module_ != nullptr, "control flow cannot be built here");
  require(depth_ < kMaxCallDepth, "control flow is nested more than {} deep", kMaxCallDepth);
  require(++graphs_built_ <= kMaxGraphsBuilt, "control flow needs more than {} subgraphs", kMaxGraphsBuilt);
  struct Visit {
    Emitter& emitter;
    Level* caller;

    ~Visit() {
      emitter.level_ = caller;

      --emitter.depth_;
    }
  };
  const Visit visit{*this, std::exchange(level_, &callee.level)};
  const KeptLabel kept(*this);
  ++depth_;
  callee.graph.name = label_;
  for (const Term& result : body()) {
    callee.results.push_back(result_like(result));
    callee.graph.outputs.push_back(own_copy(result));
  }
}

Terms Emitter::call(Node node, Terms arguments, std::span<Callee* const> callees, const std::vector<Result>& results) {
  Terms shared;
  for (const Callee* callee : callees) {
    for (const auto& capture : callee->level.captures) {
      if (std::ranges::find(shared, capture.first) == shared.end()) shared.push_back(capture.first);
    }
  }
  Level* const caller = level_;
  for (Callee* callee : callees) {
    level_ = &callee->level;
    for (const Term& outer : shared) {
      callee->graph.inputs.push_back(place(outer));
      if (node.op == Op::WHILE && callee == callees.back()) callee->graph.outputs.push_back(place(outer));
    }
    module_->graphs.push_back(std::move(callee->graph));
  }
  level_ = caller;

  arguments.insert(arguments.end(), shared.begin(), shared.end());
  for (const Term& argument : arguments) node.inputs.push_back(place(argument));
  Terms outputs;
  for (const Result& result : results) {
    outputs.push_back(add_result(result, result.sizes.value_or(Sizes())));
    node.outputs.push_back(outputs.back().id_);
  }
  if (node.op == Op::WHILE) {
    for (const Term& outer : shared) node.outputs.push_back(add_result(result_like(outer), outer.sizes()).id_);
  }
  node.has_side_effects = true;
  level_->graph.add(std::move(node));
  return outputs;
}

void Emitter::rehearse(const std::function<void()>& body) {
  const std::size_t graphs_before = module_ != nullptr ? module_->graphs.size() : 0;
  Callee trial;
  build(trial, [&] {
    body();
    return Terms();
  });
  module_->graphs.resize(graphs_before);
}

Terms Emitter::branch(const Term& condition, const std::function<Terms()>& then,
                      const std::function<Terms()>& otherwise) {
  require(condition.type() == DataType::kBool && condition.tensor().elements() == 1, "its condition must be one BOOL");
  if (condition.is_constant()) return condition.ints()[0] != 0 ? then() : otherwise();
  const std::size_t graphs_before = module_ != nullptr ? module_->graphs.size() : 0;
  Callee first;
  Callee second;
  try {
    build(first, then);
    build(second, otherwise);
    require(first.results.size() == second.results.size(), "its branches give {} and {} results", first.results.size(),
            second.results.size());
    for (std::size_t index = 0; index < first.results.size(); ++index) {
      Result& ours = first.results[index];
      const Result& theirs = second.results[index];
      require(ours.type == theirs.type && ours.quantization == theirs.quantization,
              "its branches give result {} in different types", index);
      if (ours.sizes->size() != theirs.sizes->size())
        throw RanksDiffer(fmt::format("its branches give result {} in different ranks", index));
      widen(*ours.sizes, *theirs.sizes);
    }
  } catch (const Error&) {
    if (module_ != nullptr) module_->graphs.resize(graphs_before);
    throw;
  }
  const auto number = static_cast<std::int32_t>(module_->graphs.size());
  Node node{.op = Op::IF, .options = Options().set(opt::then_graph, number).set(opt::else_graph, number + 1)};
  return call(std::move(node), {condition}, std::array{&first, &second}, first.results);
}

Terms Emitter::loop(const Terms& state, const std::function<Term(const Terms&)>& condition,
                    const std::function<Terms(const Terms&)>& body) {
  std::vector<Result> forms;
  for (const Term& part : state) forms.push_back(result_like(part));
  const auto take_state = [&] {
    Terms inputs;
    for (const Result& form : forms) {
      inputs.push_back(add_result(form, *form.sizes));
      level_->graph.inputs.push_back(inputs.back().id_);
    }
    return inputs;
  };
  const std::size_t graphs_before = module_ != nullptr ? module_->graphs.size() : 0;
  for (;;) {
    Callee step;
    build(step, [&] { return body(take_state()); });
    require(step.results.size() == forms.size(), "its body gives {} values for {}", step.results.size(), forms.size());
    bool widened = false;
    for (std::size_t index = 0; index < forms.size(); ++index) {
      const Result& next = step.results[index];
      require(next.type == forms[index].type && next.sizes->size() == forms[index].sizes->size(),
              "its body changes the type or the rank of a value, which is not supported");
      widened |= widen(*forms[index].sizes, *next.sizes);
    }
    if (widened) {
      module_->graphs.resize(graphs_before);
      continue;
    }
    Callee test;
    build(test, [&] { return Terms{condition(take_state())}; });
    const auto number = static_cast<std::int32_t>(module_->graphs.size());
    Node node{.op = Op::WHILE, .options = Options().set(opt::condition_graph, number).set(opt::body_graph, number + 1)};
    return call(std::move(node), state, std::array{&test, &step}, forms);
  }
}

}  // namespace hone::build
