// Which tensor of one model stands for which of another, and how their elements line up.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/module.h"
#include "graph/open_shape.h"

namespace hone::tools {

/// One graph of a module, which must outlive it.
struct Entry {
  const Module* module = nullptr;
  int index = 0;

  const Graph& graph() const { return module->graphs[index]; }
};

struct TensorPair {
  TensorId a = kNoTensor;
  TensorId b = kNoTensor;
};

/// For each input of `b`, the position of its input in `a`: by the names of tensors or signatures where all of them
/// agree, and else in order. Fails if the counts differ.
std::vector<std::size_t> match_inputs(const Entry& a, const Entry& b);

/// The same for outputs, in the order of `a`. Either model may have only some of the other's names.
std::vector<TensorPair> match_outputs(const Entry& a, const Entry& b);

/// The computed tensors that have the same name in both, in the order in which `a` computes them.
std::vector<TensorPair> match_layers(const Graph& a, const Graph& b);

/// How the axes of a tensor move, to become those of its counterpart.
enum class Relayout { kNone, kChannelsLast, kChannelsFirst };

Shape relayout(Shape shape, Relayout move);
/// `shape` is that of `values`.
std::vector<double> relayout(std::vector<double> values, const Shape& shape, Relayout move);

/// The moves that take `from` to `to`, plainest first. An unknown size fits any; failing all else, axes of size 1 are
/// ignored.
std::vector<Relayout> find_relayouts(const Shape& from, const Shape& to);

}  // namespace hone::tools
