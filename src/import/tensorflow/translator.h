// Walks a GraphDef from the outputs that are wanted, and builds their graph. Calls are inlined.
#pragma once

#include <set>

#include "import/refusals.h"
#include "import/tensorflow/checkpoint.h"
#include "import/tensorflow/lowering.h"

namespace hone::tensorflow {

/// What an edge of the graph carries.
struct Value {
  enum class Kind {
    /// It comes from a node that was refused.
    kMissing,
    /// It is on the side of a Switch that is not taken.
    kDead,
    kTensor,
    kStrings,
    /// In the checkpoint. `texts` are its key, and the slice of it that is meant.
    kSaved,
    /// `texts` are its node's name, and its shared name.
    kVariable,
    /// A hash table, named likewise.
    kTable,
    /// A TensorList. `term` stacks its items; until one of them is set, there is only `count`.
    kList,
  };

  Kind kind = Kind::kMissing;
  Term term;
  Term count;
  std::vector<std::string_view> texts;

  static Value of(Term term) { return {Kind::kTensor, std::move(term)}; }
};
using Values = std::vector<Value>;

/// What the signatures of a model share.
struct Source {
  GraphDef& graph;
  /// Null for a frozen graph.
  Checkpoint* checkpoint = nullptr;
  /// By name, what restoring the checkpoint gives each.
  std::map<std::string_view, Value> variables;
  /// Those that a signature has been seen to write, by name. The others are constants.
  std::map<std::string_view, Value> state;
  /// By name, the keys and the values.
  std::map<std::string_view, std::pair<Tensor, Tensor>> tables;
  bool narrows_doubles = false;
  /// Functions can call each other so that their size doubles at each level.
  std::size_t nodes_left = 1'000'000;
  /// For constants that repeat one value.
  std::size_t bytes_left = std::size_t{1} << 30;
};

class Translator {
 public:
  /// Called graphs are added to `module`, outside which `graph` lies.
  Translator(Source& source, Graph& graph, Module& module) : source_(source), emitter_(graph, &module) {}

  Emitter& emitter() { return emitter_; }

  /// Makes an edge of the main graph an input. Nothing behind it is translated.
  void feed(Port port, std::string name, DataType type, const Shape& shape);
  /// Makes each Placeholder that is reached, and is not fed, an input with the term that this gives.
  std::function<Term(const NodeDef&)> on_placeholder;

  /// Fails, with every node that cannot be translated, unless all of them are tensors.
  Terms translate(std::span<const Port> outputs);
  /// Follows a node that restores the checkpoint or fills the tables, to learn what each gets. What else it does is
  /// ignored.
  void restore(Port port);
  /// Gives each variable of the state its saved value.
  void initialize_state();

 private:
  struct Frame;
  /// Leaves a branch or a loop whose refusals have been noted.
  struct Blocked : Error {
    Blocked() : Error("a node inside it is not supported") {}
  };

  Values run(const Body& body, const Values& arguments, std::span<const Port> results);
  std::vector<int> needs(const Body& body, const NodeDef& node);
  void visit(Frame& frame, int position);
  Value value_at(Frame& frame, Port port);
  Values evaluate(const NodeDef& node, const Values& inputs);
  Values lower(const NodeDef& node, const Lowering& lowering, const Values& inputs);
  Term tensor(const Value& value);
  Term saved_value(const Value& variable);
  Term handle_of(const Value& variable);
  Term read_variable(const Value& variable);
  void write_variable(const Value& variable, const Term& value);
  bool writes(const NodeDef& node, int depth = 0);
  void refuse(const NodeDef& node, std::string_view reason);
  void label(const NodeDef& node);

  /// The operators that concern more than plain tensors; see control.cc and resources.cc.
  using Handler = Values (Translator::*)(const NodeDef&, const Values&);
  static Handler find_handler(std::string_view op);
  Values call_function(std::string_view name, const Values& arguments);
  Terms call_for_tensors(std::string_view name, const Values& arguments);
  Values pass_on(const NodeDef& node, const Values& inputs);
  Values constant(const NodeDef& node, const Values& inputs);
  Values placeholder(const NodeDef& node, const Values& inputs);
  Values variable(const NodeDef& node, const Values& inputs);
  Values assign(const NodeDef& node, const Values& inputs);
  Values table(const NodeDef& node, const Values& inputs);
  Values saved(const NodeDef& node, const Values& inputs);
  Values call(const NodeDef& node, const Values& inputs);
  Values choose(const NodeDef& node, const Values& inputs);
  Values loop(const NodeDef& node, const Values& inputs);
  Values take_side(const NodeDef& node, const Values& inputs);
  Values merge(const NodeDef& node, const Values& inputs);
  Values list(const NodeDef& node, const Values& inputs);
  Values array(const NodeDef& node, const Values& inputs);

  Source& source_;
  Emitter emitter_;
  std::map<Port, Term> fed_;
  std::map<std::string_view, Term> variables_;
  std::map<std::string_view, bool> writing_functions_;
  std::map<std::string_view, int> label_counts_;
  std::string label_;
  Refusals refusals_;
  std::set<const NodeDef*> refused_;
  /// A write is refused even if no output depends on it.
  bool has_refused_a_write_ = false;
  bool is_restoring_ = false;
  /// While a loop's body is built only for its sizes.
  bool skips_writes_ = false;
  int depth_ = 0;
};

inline const Value& input(const Values& inputs, std::size_t index) {
  require(index < inputs.size(), "it has only {} inputs", inputs.size());
  return inputs[index];
}

/// "node" for a node's first output, and else "node:1".
std::string port_name(const Body& body, Port port);

}  // namespace hone::tensorflow
