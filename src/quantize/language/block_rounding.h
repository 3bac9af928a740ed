// A matrix of weights as blockwise INT4, or as INT8 with a scale for each row: the two forms that LiteRT runs.
#pragma once

#include "graph/graph.h"
#include "quantize/language/matrices.h"

namespace hone::language {

/// What the layers that read one tensor have been given: x in the model as it is rounded so far, and y in the float
/// one.
struct LayerInputs {
  explicit LayerInputs(int depth) : moments(depth, depth), drift(depth, depth) {}

  /// Each has a row for each token.
  void add(ThreadPool& pool, const MatrixView& rounded, const MatrixView& exact);

  /// The upper triangle of the sum of x x', and the sum of x (y - x)'.
  Matrix moments;
  Matrix drift;
  std::int64_t count = 0;
};

/// LayerInputs, ready for any number of layers.
class ErrorFeedback {
 public:
  ErrorFeedback(ThreadPool& pool, const LayerInputs& inputs);

  /// Of the columns; those with the widest inputs come last, so that all the others can make up for them.
  std::vector<int> order;
  /// Its rows are in that order, and so are the columns of the first.
  Matrix factor;
  Matrix drift;
};

/// The rows of `weights` are whole blocks. Without feedback each is rounded by itself.
Tensor round_to_int4(ThreadPool& pool, const Tensor& weights, const ErrorFeedback* feedback);
Tensor round_to_int8(const Tensor& weights);

}  // namespace hone::language
