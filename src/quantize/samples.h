#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"

namespace hone {

/// A constant for each input of a graph. On an open axis, each sample may have a size of its own.
using Sample = std::vector<Tensor>;

std::vector<Shape> shapes_of(const Sample& sample);

/// Inputs for one graph, which are read as they are asked for.
struct Samples {
  std::int64_t count = 0;
  /// For numbers from 0 up to but without `count`, in any order.
  std::function<Sample(std::int64_t number)> at;
  /// For messages: each one's number among the user's samples, of which these may be a part.
  std::function<std::int64_t(std::int64_t number)> number_of = [](std::int64_t number) { return number; };
};

/// Those of the given numbers.
Samples some_of(const Samples& samples, std::vector<std::int64_t> numbers);

/// All but those of the given numbers, which ascend.
Samples all_but(const Samples& samples, std::vector<std::int64_t> numbers);

/// `wanted` ascending numbers below `count`, one from each of as many equal stretches. Its place in the stretch varies,
/// so that they do not fall in step with classes that take turns.
std::vector<std::int64_t> spread_numbers(std::int64_t count, std::int64_t wanted);

/// By the number of the graph.
using ModuleSamples = std::map<int, Samples>;

/// Counts them first, and gives `source` only numbers that count up from 0. It may be empty.
Samples samples_from(const Graph& graph, SampleSource source);

/// What ONE calibrates on when it is given no data: three samples of floats in -5..5. Token ids come from all
/// of their table, under masks of ones; other types get 0 or 1.
/// They are the same on every machine.
SampleSource random_samples(const Graph& graph);

}  // namespace hone
