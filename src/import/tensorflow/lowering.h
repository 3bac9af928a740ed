// TensorFlow's operators that take and give plain tensors, as formulas in Hone's.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "import/tensorflow/graph_def.h"
#include "passes/builder/functions.h"

namespace hone::tensorflow {

using build::Emitter;
using build::Term;
using build::Terms;

/// A node, with its inputs.
struct Call {
  const NodeDef& node;
  Emitter& emitter;
  Terms inputs;

  const Term& operator[](std::size_t index) const {
    require(index < inputs.size(), "it has only {} inputs", inputs.size());
    return inputs[index];
  }
  /// An input that is one constant integer, such as an axis.
  std::int64_t integer(std::size_t index, std::string_view what) const {
    const Ints values = (*this)[index].ints(what);
    require(values.size() == 1, "{} must be one number", what);
    return values[0];
  }
  /// An attribute that fits the options of Hone's operators.
  std::int32_t option(std::string_view key, std::int32_t absent = 0) const {
    const std::int64_t value = node.integer(key, absent);
    require(std::in_range<std::int32_t>(value), "its {} is out of range", key);
    return static_cast<std::int32_t>(value);
  }
};

/// A node's outputs: one term, or several.
struct Outputs {
  Outputs(Term term) : terms{std::move(term)} {}  // NOLINT(*-explicit-*): most lowerings give one.
  Outputs(Terms all) : terms(std::move(all)) {}   // NOLINT(*-explicit-*)

  Terms terms;
};

using Lowering = std::function<Outputs(const Call&)>;
using Lowerings = std::map<std::string_view, Lowering>;

Lowerings math_lowerings();
Lowerings tensor_lowerings();
Lowerings layer_lowerings();
Lowerings image_lowerings();
Lowerings signal_lowerings();
Lowerings random_lowerings();
Lowerings index_lowerings();

/// TFLite hardly computes with complex numbers, so a term may stand for two real ones. These are the outputs of a node
/// that reads complex terms, or nothing if it reads none. `lowering` is the node's for real ones.
std::optional<Terms> lower_complex(const Call& call, const Lowering& lowering);
/// The tensor that a term stands for.
Term joined_parts(const Term& term);

/// The value of each key, from constant vectors of integer keys and of values.
Term look_up(const Term& keys, const Term& values, const Term& wanted, const Term& otherwise);

/// For an operator whose sizes may be known only in the run.
inline Term apply_open(Op op, const Terms& inputs, DataType type, int rank, Options options = {}) {
  const build::Result result{type, build::Sizes(rank, build::kOpenSize)};
  return inputs[0].emitter().emit({.op = op, .options = std::move(options)}, inputs, {result})[0];
}

inline Term int32(const Term& x) { return build::cast(x, DataType::kInt32); }

/// Of the type and shape of `x`.
inline Term filled_like(const Term& x, double value) {
  return build::fill(build::shape_vector(x), x.emitter().scalar(value, x.type()));
}

}  // namespace hone::tensorflow
