// Writes graphs node by node, for the tests whose operators RandomNet does not draw.
#pragma once

#include "cpu/tuned_kernels.h"

namespace hone {

class DrawnGraph {
 public:
  DrawnGraph(DataType type, unsigned seed) : type_(type), random_(type, seed) {}

  int between(int low, int high) { return random_.between(low, high); }
  bool one_in(int count) { return random_.one_in(count); }
  /// Mostly small, and sometimes about the edges of vectors.
  int size();
  Shape shape(int rank);
  std::vector<std::int32_t> permutation(int rank);
  /// Of the graph's type, with a random scale if that is 8 bits wide.
  Tensor form(const Shape& shape = {});

  TensorId input(const Shape& shape) { return input(form(shape)); }
  TensorId input(Tensor tensor) { return graph.inputs.emplace_back(graph.add(std::move(tensor))); }
  /// With random values.
  TensorId constant(Tensor tensor);
  TensorId number(float value) { return graph.add(make_constant("", {}, std::vector{value})); }
  TensorId ints(const std::vector<std::int32_t>& values) { return ints(values, {static_cast<int>(values.size())}); }
  TensorId ints(const std::vector<std::int32_t>& values, const Shape& shape) {
    return graph.add(make_constant("", shape, values));
  }

  /// The output is like input 0, unless `output` is given.
  TensorId op(Op code, std::vector<TensorId> inputs, Options options = {}, const std::optional<Tensor>& output = {});
  TensorId reshape(TensorId x, const Shape& shape) { return op(Op::RESHAPE, {x, ints(shape)}); }
  TensorId transpose(TensorId x, const std::vector<std::int32_t>& axes) { return op(Op::TRANSPOSE, {x, ints(axes)}); }
  Shape shape_of(TensorId id) const { return graph.tensors[id].shape; }

  std::vector<std::vector<std::byte>> random_inputs();

  Graph graph;

 private:
  DataType type_;
  RandomNet random_;
};

/// Draws graphs in each of the types, and has them compared with the reference backend.
struct DrawnCases {
  using Compare = std::set<std::string> (*)(const Module&, const std::vector<std::vector<std::byte>>&);
  enum class Runs { kSometimes, kAlways };

  /// `draw` returns the outputs. `kernel`, or those operators as one step, must be among what ran.
  void check(const std::string& kernel, Runs runs, const std::vector<DataType>& types,
             const std::function<std::vector<TensorId>(DrawnGraph&)>& draw) const;

  int cases;
  Compare compare;
};

}  // namespace hone
