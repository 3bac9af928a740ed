// Builds graphs from formulas, for importers and for rewrites. See arithmetic.h and movement.h for the vocabulary.
//
// Every term has a known type and rank. A node whose result is known is never made: constants fold, and so does
// arithmetic on the sizes that are known, even beside open ones.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/module.h"
#include "passes/engine/fold_budget.h"

namespace hone::build {

using Ints = std::vector<std::int64_t>;

/// A size, or an entry of a vector that is computed from sizes.
struct Size {
  static constexpr int kAnonymous = -1;

  std::int64_t value = 0;
  /// 0 if the value is known. Open sizes with one positive symbol are equal in every run.
  int symbol = 0;

  bool is_known() const { return symbol == 0; }
  bool operator==(const Size&) const = default;
  bool operator<(const Size& other) const { return std::pair(symbol, value) < std::pair(other.symbol, other.value); }
};
using Sizes = std::vector<Size>;

/// One that is not known to equal any other.
inline constexpr Size kOpenSize{kUnknownSize, Size::kAnonymous};

class Emitter;
struct Level;

/// A tensor of a graph that is being built, or a constant that joins it once a node needs it.
class Term {
 public:
  /// An optional input that is left out.
  Term() = default;
  explicit operator bool() const { return emitter_ != nullptr; }
  bool operator==(const Term&) const = default;

  Emitter& emitter() const;
  /// Valid until the next node is made.
  const Tensor& tensor() const;
  DataType type() const { return tensor().type; }
  /// With kUnknownSize on open axes.
  Shape shape() const;
  int rank() const { return rank_of(tensor().shape); }
  /// A negative axis counts from the end.
  std::int32_t size(std::int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }
  /// The shape, with symbols.
  Sizes sizes() const;

  bool is_constant() const { return tensor().is_constant(); }
  /// The elements of a constant, converted. These fail on any other term, and name it as `what`.
  Ints ints(std::string_view what = "an input") const;
  std::vector<float> floats(std::string_view what = "an input") const;
  /// The elements of a small integer tensor that is a constant or computed from sizes.
  std::optional<Sizes> entries() const;

 private:
  friend class Emitter;

  Emitter* emitter_ = nullptr;
  std::shared_ptr<const Tensor> constant_;
  Level* level_ = nullptr;
  TensorId id_ = kNoTensor;
};
using Terms = std::vector<Term>;

/// What the caller states of a node's output.
struct Result {
  DataType type;
  /// Needed where the shape rule cannot tell the rank. It also fills in sizes that the rule leaves open.
  std::optional<Sizes> sizes;
  /// An operator that preserves quantisation passes its input's on.
  Quantization quantization;
};

/// One graph that is being built: the emitter's own, or one that it calls.
struct Level {
  explicit Level(Graph& target) : graph(target) {}

  Graph& graph;
  std::map<TensorId, Sizes> sizes;
  std::map<TensorId, Sizes> entries;
  /// The first tensor and axis of each symbol.
  std::map<int, std::pair<TensorId, int>> origins;
  std::map<Sizes, Term> size_vectors;
  std::map<std::shared_ptr<const Tensor>, TensorId> constants;
  /// Terms of the calling graph, and the inputs that stand for them.
  std::vector<std::pair<Term, TensorId>> captures;
};

class Emitter {
 public:
  /// Appends to `graph`. IF and WHILE need `module`, to which they add graphs, so `graph` must then lie outside it.
  explicit Emitter(Graph& graph, Module* module = nullptr) : base_(graph), module_(module) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter() = default;

  Graph& graph() { return level_->graph; }

  /// A tensor that the graph already has; kNoTensor gives an absent term.
  Term term(TensorId id);
  /// A new input of the graph.
  Term input(std::string name, DataType type, const Shape& shape);
  /// Makes the term an output of the graph, in a tensor that is its alone.
  TensorId output(const Term& term, std::string name);
  /// The term's number in the graph that is being built, to which it is added if need be.
  TensorId place(const Term& term);

  Term constant(Tensor tensor);
  template <class T>
  Term constant(Shape shape, std::vector<T> values) {
    return constant(make_constant("", std::move(shape), std::move(values)));
  }
  /// An INT32 vector; values past its range saturate.
  Term ints(const Ints& values);
  Term scalar(double value, DataType type = DataType::kFloat32);

  /// Later tensors are named after this.
  void set_label(std::string label);
  /// Names a term, if it was made under the present label and has not been named.
  void name(const Term& term, std::string name);

  /// Puts the label back when it ends.
  class KeptLabel {
   public:
    explicit KeptLabel(Emitter& emitter) : emitter_(emitter), label_(emitter.label_), labelled_(emitter.labelled_) {}
    KeptLabel(const KeptLabel&) = delete;
    KeptLabel& operator=(const KeptLabel&) = delete;
    ~KeptLabel() {
      emitter_.label_ = std::move(label_);
      emitter_.labelled_ = std::move(labelled_);
    }

   private:
    Emitter& emitter_;
    std::string label_;
    Terms labelled_;
  };

  /// Makes a node, or folds it. Fails if the operator does not take these types, shapes or options.
  Terms emit(Node node, const Terms& inputs, const std::vector<Result>& results);
  /// The same for one output, which by default has the type of input 0.
  Term apply(Op op, const Terms& inputs, Options options = {}, std::optional<DataType> type = {});

  /// Makes a node that the runtime itself runs, such as one on a variable. Its results must state their sizes.
  Terms act(Node node, const Terms& inputs, const std::vector<Result>& results);

  /// States the sizes that the shape rule left open in a term that was just made.
  Term refine(const Term& term, const Sizes& sizes);

  /// The same for an input of the graph, whose reader takes no other sizes. Any other term stays as it is.
  Term refine_input(const Term& term, const Sizes& sizes);

  /// An INT32 vector of these sizes, read from the earliest tensors that have them. Absent if a symbol has none.
  Term size_vector(const Sizes& sizes);
  Size open_size() { return {kUnknownSize, ++symbols_}; }

  /// IF, or one branch in line if the condition is known. Branches may use any term that was made before.
  Terms branch(const Term& condition, const std::function<Terms()>& then, const std::function<Terms()>& otherwise);
  /// WHILE. The state may change its sizes, but not its rank. The functions may be called more than once.
  Terms loop(const Terms& state, const std::function<Term(const Terms&)>& condition,
             const std::function<Terms(const Terms&)>& body);

  /// Runs `body` on a graph that is then thrown away.
  void rehearse(const std::function<void()>& body);

 private:
  friend class Term;
  struct Callee;

  Term add(Tensor tensor, Sizes sizes);
  /// A constant that does not come from the model.
  Term derived_constant(Tensor tensor);
  /// Gives symbols to the open sizes of a result that broadcasts its inputs along all but its last `own_axes`.
  void join_symbols(const Terms& inputs, int own_axes, Sizes& result);
  Term add_result(const Result& result, Sizes sizes);
  TensorId own_copy(const Term& term);
  std::vector<Sizes> infer(Graph& alone, const Terms& inputs, const std::vector<Result>& results);
  void build(Callee& callee, const std::function<Terms()>& body);
  Terms call(Node node, Terms arguments, std::span<Callee* const> callees, const std::vector<Result>& results);

  Level base_;
  Level* level_ = &base_;
  Module* module_;
  int symbols_ = 0;
  /// The symbols that stand for what several others broadcast to, both ways round.
  std::map<std::set<int>, int> joined_symbols_;
  std::map<int, std::set<int>> symbol_parts_;
  int depth_ = 0;
  int graphs_built_ = 0;
  FoldBudget fold_budget_;
  std::string label_;
  /// The tensors that have a name made from the label.
  Terms labelled_;
};

/// With a new symbol for each open axis.
Sizes sizes_of(Emitter& emitter, const Shape& shape);
Shape shape_of(const Sizes& sizes);

/// Thrown where the branches of an IF give results of different ranks.
struct RanksDiffer : Error {
  using Error::Error;
};

}  // namespace hone::build
