// The translation of one ONNX operator. Each file of operators/ lists its own; families.def lists the files.
//
// Between a graph's inputs and outputs every float but a FLOAT64 is a FLOAT32, and tensors keep ONNX's layout: the
// optimiser cancels the transposes around each convolution.
#pragma once

#include <functional>
#include <string_view>

#include "base/text.h"
#include "import/onnx/proto.h"
#include "passes/builder/functions.h"

namespace hone::onnx {

using namespace build;  // NOLINT(google-build-using-namespace): the vocabulary of every translation.

inline constexpr DataType kInt32 = DataType::kInt32;
inline constexpr DataType kInt64 = DataType::kInt64;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The type that holds a value of the model.
inline DataType working_type(DataType stated, bool narrows_doubles) {
  return is_float(stated) && (stated != DataType::kFloat64 || narrows_doubles) ? DataType::kFloat32 : stated;
}

/// A node, with its inputs translated.
struct Call {
  Emitter& out;
  const NodeProto& node;
  std::int64_t opset;
  Terms inputs;
  /// With the references of a function's body resolved.
  std::map<std::string_view, const Attribute*> attributes;
  /// Makes a constant of a TensorProto.
  std::function<Term(std::string_view)> constant;
  /// Translates a graph, which sees the names that this node sees.
  std::function<Terms(const GraphProto&, const Terms&)> translate;
  /// The user asked for no WHILE in place of this operator.
  bool must_unroll = false;
  bool narrows_doubles = false;

  /// Absent if it is left out.
  Term operator[](std::size_t index) const { return index < inputs.size() ? inputs[index] : Term(); }
  bool wants(std::size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }

  bool has(std::string_view name) const { return attributes.contains(name); }
  /// Without a default, the attribute is required.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> absent = {}) const;
  bool flag(std::string_view name, bool absent = false) const { return integer(name, absent ? 1 : 0) != 0; }
  float real(std::string_view name, float absent) const;
  Ints ints(std::string_view name, const Ints& absent = {}) const {
    return has(name) ? attributes.at(name)->ints : absent;
  }
  std::vector<float> reals(std::string_view name) const;
  Names texts(std::string_view name) const { return has(name) ? attributes.at(name)->strings : Names(); }
  /// One of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  const GraphProto& graph(std::string_view name) const;
  DataType type(std::string_view name, std::optional<std::int64_t> absent = {}) const {
    return element_type(integer(name, absent));
  }
  DataType working_type(DataType stated) const { return onnx::working_type(stated, narrows_doubles); }

  /// A list that older opsets have as an attribute, and newer ones as a constant input.
  Ints list(std::string_view name, std::size_t input) const {
    return (*this)[input] ? inputs[input].ints(quote(name)) : ints(name);
  }
  /// The one element of a constant input.
  double number(std::size_t input, std::string_view name, double absent) const;
  /// The same call, to be translated as another operator.
  Call with(Terms others) const;
  /// The same with one more attribute.
  Call with(std::string_view name, Attribute value) const;
  Call with(std::string_view name, std::int64_t value) const { return with(name, Attribute{.ints = {value}}); }

  std::vector<std::shared_ptr<const Attribute>> added_attributes;
};

/// One term, or one for each output.
struct Results {
  Results(Term one) : terms{std::move(one)} {}   // NOLINT(*-explicit-*)
  Results(Terms all) : terms(std::move(all)) {}  // NOLINT(*-explicit-*)

  Terms terms;
};

struct Translation {
  /// "Conv", or "com.microsoft.QGemm".
  std::string_view op;
  std::function<Results(const Call&)> translate;
};
using Translations = std::vector<Translation>;

/// With its domain, unless that is ONNX's own.
std::string full_name(const NodeProto& node);
/// Null for an operator that is not supported.
const Translation* find_translation(std::string_view op);
/// The first output of `op`.
Term translate_as(std::string_view op, const Call& call);

/// [batch, position, head, depth] from [batch, position, head * depth].
Term cut_heads(const Term& x, std::int64_t heads);
/// Along axis 1, so that each of so many heads has its own.
Term repeat_heads(const Term& x, std::int32_t heads);

/// `values` of shape [C], for broadcasting along axis 1 of a tensor of this rank.
Term along_channels(const Term& values, int rank);

}  // namespace hone::onnx
