// Sequences and optionals, inside a model.

#include "import/onnx/operator.h"
#include "import/onnx/sequence.h"

namespace hone::onnx {
namespace {

Term split_to_sequence(const Call& call) {
  const Term x = call[0];
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  Term sizes = call[1] ? narrow(call[1]) : call.out.scalar(1, kInt32);
  // The last part is the smaller.
  if (sizes.rank() == 0)
    sizes = minimum(size_of(x, axis) - range((size_of(x, axis) + sizes - 1) / sizes) * sizes, sizes);
  return Sequence::of_parts(x, axis, sizes, call[1] || call.flag("keepdims", true)).as_term();
}

Results map_sequences(const Call& call) {
  const auto body = [&](const Term& position) {
    Terms items = call.inputs;
    for (Term& item : items) item = is_tensor(item) ? item : Sequence::of(item).at(position);
    return call.translate(call.graph("body"), items);
  };
  Terms results;
  for (const Sequence& list : Sequence::mapped(Sequence::of(call[0]).length(), body)) results.push_back(list.as_term());
  return results;
}

Term optional_element(const Call& call) {
  require(!is_empty_optional(call[0]), "its optional is empty");
  return call[0];
}

}  // namespace

Translations sequences_translations() {
  using C = const Call&;
  return {
      {"SequenceEmpty",
       [](C call) { return Sequence(call.out, call.working_type(call.type("dtype", 1)), {}).as_term(); }},
      {"SequenceConstruct", [](C call) { return Sequence(call.out, call[0].type(), call.inputs).as_term(); }},
      {"SequenceLength", [](C call) { return cast(Sequence::of(call[0]).length(), kInt64); }},
      {"SequenceAt", [](C call) { return Sequence::of(call[0]).at(call[1]); }},
      {"SequenceInsert", [](C call) { return Sequence::of(call[0]).with(call[1], call[2]).as_term(); }},
      {"SequenceErase", [](C call) { return Sequence::of(call[0]).without(call[1]).as_term(); }},
      {"SequenceMap", map_sequences},
      {"SplitToSequence", split_to_sequence},
      {"ConcatFromSequence",
       [](C call) { return Sequence::of(call[0]).joined(call.integer("axis"), call.flag("new_axis")); }},
      {"Optional", [](C call) { return call[0] ? call[0] : empty_optional(call.out); }},
      {"OptionalHasElement",
       [](C call) { return call.out.scalar(call[0] && !is_empty_optional(call[0]) ? 1 : 0, DataType::kBool); }},
      {"OptionalGetElement", optional_element},
  };
}

}  // namespace hone::onnx
