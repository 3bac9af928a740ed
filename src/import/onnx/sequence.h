// ONNX's sequences and optionals, which no graph of Hone has. A term that stands for one is a constant that joins no
// graph.
#pragma once

#include "passes/builder/emitter.h"

namespace hone::onnx {

using build::Term;
using build::Terms;

class Sequence {
 public:
  Sequence(build::Emitter& emitter, DataType type, Terms items);
  /// Fails unless the term stands for one.
  static const Sequence& of(const Term& term);
  Term as_term() const;

  /// An INT32 scalar.
  Term length() const;
  /// A position is a scalar, and may count from the end.
  Term at(const Term& position) const;
  Sequence with(const Term& item, const Term& position) const;
  Sequence without(const Term& position) const;
  Term joined(std::int64_t axis, bool is_new_axis) const;
  /// Of the parts of `x` along an axis, whose sizes may come in the run.
  static Sequence of_parts(const Term& x, int axis, const Term& sizes, bool keeps_axis);
  /// Of what a function makes of each position.
  static std::vector<Sequence> mapped(const Term& count, const std::function<Terms(const Term&)>& function);

 private:
  friend class Carried;

  Sequence packed() const;
  Term from_start(const Term& position) const;
  /// Where an item's elements and its sizes start.
  std::pair<Term, Term> start_of(const Term& index) const;
  int rank() const;
  Term with_shared_sizes(const Term& item, int skipped_axes = 0) const;
  void admit(const Shape& shape);

  build::Emitter* emitter_;
  DataType type_;
  /// While their number and order are known. After that there are only the three terms.
  std::optional<Terms> items_;
  Term elements_;
  Term sizes_;
  Term count_;
  /// What all items have in common; nothing until there has been one.
  std::optional<Shape> shared_;
  /// In a loop, a later turn may add an item of other sizes.
  bool may_grow_ = false;
};

/// Values on their way through an IF or a WHILE, where each sequence is three tensors.
class Carried {
 public:
  /// May be called for several lists of the same kinds, such as the results of both branches.
  Terms to_tensors(const Terms& values);
  /// Whatever follows the carried tensors stays as it is.
  Terms from_tensors(const Terms& tensors, bool is_in_loop = false) const;

 private:
  std::map<std::size_t, Sequence> sequences_;
};

/// An optional that has a value is that value.
Term empty_optional(build::Emitter& emitter);
bool is_empty_optional(const Term& term);
/// Whether it is no sequence, and no empty optional.
inline bool is_tensor(const Term& term) { return term.type() != DataType::kVariant; }

}  // namespace hone::onnx
