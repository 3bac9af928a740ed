// Counted loops that collect a result from each turn.
#pragma once

#include "passes/builder/emitter.h"

namespace hone::build {

/// From the number of the turn, an INT32 scalar, and the state: the next state, and then what is to be collected.
using Step = std::function<Terms(const Term& turn, const Terms& state)>;

/// The final state, and then each collected result, stacked along a new first axis. A few turns are unrolled.
Terms scan(const Term& count, const Terms& state, const Step& step);
/// The same with every turn unrolled. Fails unless their number is known.
Terms scan_unrolled(const Term& count, const Terms& state, const Step& step);

/// What the step gives in every turn. It adds nothing to the graph.
std::vector<Result> try_step(Emitter& emitter, const Terms& state, const Step& step);
/// Whether their sizes can be known before the loop starts, as scan() needs.
bool can_collect(Emitter& emitter, const std::vector<Result>& forms);

}  // namespace hone::build
