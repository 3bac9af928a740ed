// Loop and Scan. If is the importer's own, since it may take in the rest of its graph.

#include "import/onnx/operator.h"
#include "import/onnx/sequence.h"
#include "passes/builder/scan.h"

namespace hone::onnx {
namespace {

Terms part_of(const Terms& terms, std::size_t first, std::size_t last) {
  require(first <= last && last <= terms.size(), "its body has too few inputs or outputs");
  return {terms.begin() + static_cast<std::ptrdiff_t>(first), terms.begin() + static_cast<std::ptrdiff_t>(last)};
}

Terms joined(Terms first, const Terms& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// For a loop whose number of turns is not known at its start, so that what it collects must grow.
Terms loop_while(const Call& call, const Terms& carried, const Step& turn, const std::vector<Result>& collected) {
  Emitter& out = call.out;
  // The turn, the condition, the carried values, and then the elements and the shape of each collected one.
  Terms state = joined({out.scalar(0, kInt32), call[1] ? as_scalar(call[1]) : out.scalar(1, DataType::kBool)}, carried);
  const std::size_t first_list = state.size();
  for (const Result& form : collected) {
    Ints sizes;
    for (const Size& size : form.sizes.value_or(Sizes())) sizes.push_back(size.is_known() ? size.value : 0);
    state.insert(state.end(), {fill(out.ints({0}), out.scalar(0, form.type)), out.ints(sizes)});
  }
  const auto goes_on = [&](const Terms& now) {
    return call[0] ? both(now[1], less(cast(now[0], DataType::kInt64), as_scalar(call[0]))) : now[1];
  };
  state = out.loop(state, goes_on, [&](const Terms& now) {
    const Terms results = turn(now[0], part_of(now, 2, first_list));
    Terms next = joined({now[0] + 1, call[1] ? as_scalar(results[0]) : now[1]}, part_of(results, 1, first_list - 1));
    for (const Term& element : part_of(results, first_list - 1, results.size()))
      next.insert(next.end(), {concat({now[next.size()], reshape(element, Shape{-1})}, 0), shape_vector(element)});
    return next;
  });
  Terms outputs = part_of(state, 2, first_list);
  for (std::size_t index = 0; index < collected.size(); ++index) {
    const std::size_t list = first_list + 2 * index;
    const Term stacked = reshape(state[list], concat({expand_dims(state[0], 0), state[list + 1]}, 0));
    Sizes known = collected[index].sizes.value_or(Sizes());
    for (Size& size : known) size = size.is_known() ? size : out.open_size();
    known.insert(known.begin(), out.open_size());
    outputs.push_back(out.refine(stacked, known));
  }
  return outputs;
}

/// On tensors alone. `turn` gives the condition, the carried values, and what is to be collected.
Terms run_loop(const Call& call, const Terms& carried, const Step& turn) {
  Emitter& out = call.out;
  bool always_goes_on = !call[1];
  const std::vector<Result> forms = try_step(out, carried, [&](const Term& number, const Terms& values) {
    const Terms results = turn(number, values);
    always_goes_on = !call[1] || (results[0].entries() == Sizes{{1}} && call[1].entries() == Sizes{{1}});
    return part_of(results, 1, results.size());
  });
  const std::vector<Result> collected(forms.begin() + std::ssize(carried), forms.end());
  if (!call[0] || !always_goes_on || !can_collect(out, collected)) return loop_while(call, carried, turn, collected);
  return scan(cast(clamp(as_scalar(call[0]), 0, kToEnd), kInt32), carried,
              [&](const Term& number, const Terms& values) {
                const Terms results = turn(number, values);
                return part_of(results, 1, results.size());
              });
}

Results loop(const Call& call) {
  const Terms start = part_of(call.inputs, 2, call.inputs.size());
  Carried carried;
  const Step turn = [&](const Term& number, const Terms& values) {
    const Terms counters = {cast(number, DataType::kInt64), call.out.scalar(1, DataType::kBool)};
    const Terms results = call.translate(call.graph("body"), joined(counters, carried.from_tensors(values, true)));
    const Terms state = carried.to_tensors(part_of(results, 1, 1 + start.size()));
    require(state.size() == values.size(), "its body gives a sequence for a tensor, or the reverse");
    return joined(joined({results[0]}, state), part_of(results, 1 + start.size(), results.size()));
  };
  return carried.from_tensors(run_loop(call, carried.to_tensors(start), turn));
}

Results scan_inputs(const Call& call) {
  require(call.opset >= 9, "the Scan of opset 8 is not supported");
  const auto count = static_cast<std::size_t>(to_size(call.integer("num_scan_inputs")));
  require(count > 0 && count <= call.inputs.size(), "its num_scan_inputs does not fit its inputs");
  const std::size_t states = call.inputs.size() - count;
  const auto entry = [&](std::string_view name, std::size_t index) {
    const Ints values = call.ints(name);
    return index < values.size() ? values[index] : 0;
  };
  Terms lists = part_of(call.inputs, states, call.inputs.size());
  for (std::size_t index = 0; index < count; ++index) {
    lists[index] = move_axis(lists[index], entry("scan_input_axes", index), 0);
    if (entry("scan_input_directions", index) != 0) lists[index] = reverse(lists[index], 0);
  }
  Terms results = scan(size_of(lists[0], 0), part_of(call.inputs, 0, states), [&](const Term& number, Terms values) {
    for (const Term& list : lists) values.push_back(element_at(list, number));
    return call.translate(call.graph("body"), values);
  });
  for (std::size_t index = states; index < results.size(); ++index) {
    if (entry("scan_output_directions", index - states) != 0) results[index] = reverse(results[index], 0);
    results[index] = move_axis(results[index], 0, entry("scan_output_axes", index - states));
  }
  return results;
}

}  // namespace

Translations control_translations() { return {{"Loop", loop}, {"Scan", scan_inputs}}; }

}  // namespace hone::onnx
