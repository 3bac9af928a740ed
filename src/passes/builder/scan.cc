#include "passes/builder/scan.h"

#include <algorithm>

#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"

namespace hone::build {
namespace {

/// A streaming model has one turn or a few, and needs no WHILE, which small runtimes lack.
constexpr std::int64_t kMostUnrolled = 8;

Terms unroll(Emitter& emitter, int count, Terms state, const Step& step) {
  std::vector<Terms> lists;
  for (int turn = 0; turn < count; ++turn) {
    const Terms results = step(emitter.scalar(turn, DataType::kInt32), state);
    require(results.size() >= state.size(), "its body has too few outputs");
    lists.resize(results.size() - state.size());
    std::copy_n(results.begin(), state.size(), state.begin());
    for (std::size_t list = 0; list < lists.size(); ++list) lists[list].push_back(results[state.size() + list]);
  }
  for (const Terms& list : lists) state.push_back(stack(list, 0));
  return state;
}

/// WHILE, with the number of the turn in front of the state.
Terms count_up(const Term& count, Terms state, const Step& step) {
  Emitter& emitter = count.emitter();
  state.insert(state.begin(), emitter.scalar(0, DataType::kInt32));
  Terms results = emitter.loop(
      state, [&](const Terms& now) { return less(now[0], count); },
      [&](const Terms& now) {
        Terms next = step(now[0], {now.begin() + 1, now.end()});
        next.insert(next.begin(), now[0] + 1);
        return next;
      });
  results.erase(results.begin());
  return results;
}

}  // namespace

std::vector<Result> try_step(Emitter& emitter, const Terms& state, const Step& step) {
  std::vector<Result> forms;
  emitter.rehearse([&] {
    count_up(emitter.scalar(1, DataType::kInt32), state, [&](const Term& turn, const Terms& now) {
      Terms results = step(turn, now);
      require(results.size() >= state.size(), "its body has too few outputs");
      forms.clear();
      for (const Term& result : results) forms.push_back({result.type(), result.sizes()});
      results.resize(state.size());
      return results;
    });
  });
  return forms;
}

bool can_collect(Emitter& emitter, const std::vector<Result>& forms) {
  return std::ranges::all_of(forms, [&](const Result& form) { return form.sizes && emitter.size_vector(*form.sizes); });
}

Terms scan_unrolled(const Term& count, const Terms& state, const Step& step) {
  constexpr std::int64_t kMostTurns = 10'000;
  require(count.is_constant(), "it cannot be unrolled while its number of steps is open; fix the shape of its input");
  const std::int64_t turns = count.ints()[0];
  require(turns > 0 && turns <= kMostTurns, "it has {} steps, and 1 to {} can be unrolled", turns, kMostTurns);
  return unroll(count.emitter(), static_cast<int>(turns), state, step);
}

Terms scan(const Term& count, const Terms& state, const Step& step) {
  Emitter& emitter = count.emitter();
  const std::int64_t turns = count.is_constant() ? count.ints()[0] : 0;
  if (turns > 0 && turns <= kMostUnrolled) return unroll(emitter, static_cast<int>(turns), state, step);

  std::vector<Result> forms = try_step(emitter, state, step);
  forms.erase(forms.begin(), forms.begin() + std::ssize(state));
  require(can_collect(emitter, forms), "the sizes of what it collects are not known before it starts");
  Terms start = state;
  for (const Result& form : forms) {
    const Term sizes = concat({expand_dims(count, 0), emitter.size_vector(form.sizes.value_or(Sizes()))}, 0);
    start.push_back(fill(sizes, emitter.scalar(0, form.type)));
  }
  if (count.is_constant() && turns == 0) return start;
  return count_up(count, start, [&](const Term& turn, const Terms& now) {
    Terms next = step(turn, {now.begin(), now.begin() + std::ssize(state)});
    for (std::size_t list = state.size(); list < now.size(); ++list) {
      const Term corner = concat({expand_dims(turn, 0), emitter.ints(Ints(next[list].rank()))}, 0);
      next[list] = emitter.apply(Op::DYNAMIC_UPDATE_SLICE, {now[list], expand_dims(next[list], 0), corner});
    }
    return next;
  });
}

}  // namespace hone::build
