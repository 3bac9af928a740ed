// Draws small networks of one element type, with odd sizes, options and quantisation.
#pragma once

#include <random>

#include "graph/module.h"

namespace hone {

/// Each method appends a node to `input` and returns its output.
class RandomNet {
 public:
  RandomNet(DataType type, unsigned seed) : type_(type), random_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

  /// An input whose channels lie about the edges of vectors and panels.
  TensorId image();
  TensorId input(const Shape& shape);

  TensorId convolution(TensorId input);
  TensorId depthwise(TensorId input);
  TensorId transposed_convolution(TensorId input);
  TensorId fully_connected(TensorId input);
  /// These have tuned kernels only for floats.
  TensorId hybrid(TensorId input);
  TensorId matmul(TensorId input);
  TensorId softmax(TensorId input);
  TensorId pool(TensorId input);
  TensorId mean(TensorId input);
  TensorId pad(TensorId input);
  /// An activation, a swish, or arithmetic with any kind of broadcast.
  TensorId elementwise(TensorId input);

  Module finish(std::vector<TensorId> outputs);
  std::vector<std::byte> random_bytes(const Tensor& tensor);

  DataType type() const { return type_; }
  Graph& graph() { return graph_; }
  float real_between(float low, float high);
  Quantization random_quantization(float scale);
  Tensor activations(const Shape& shape, float scale);
  float scale_of(TensorId id) const;
  Options window_options(TensorId input, int height, int width, bool dilates);
  TensorId linear(Op op, TensorId input, const Shape& weights, int axis, Options options, const Shape& output = {});
  TensorId add(Op op, std::vector<TensorId> inputs, Options options, Quantization quantization);

 private:
  DataType type_;
  std::mt19937 random_;
  Graph graph_;
};

}  // namespace hone
