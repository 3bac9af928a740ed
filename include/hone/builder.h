#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hone/annotations.h"
#include "hone/export.h"
#include "hone/model.h"
#include "hone/types.h"

namespace hone {

/// Which axis of a tensor holds each dimension of an image.
struct Layout {
  std::int32_t batch = 0;
  std::int32_t height = 1;
  std::int32_t width = 2;
  std::int32_t channels = 3;
};
inline constexpr Layout kNhwc{0, 1, 2, 3};
inline constexpr Layout kNchw{0, 2, 3, 1};

struct Size2d {
  std::int32_t height = 1;
  std::int32_t width = 1;
};

struct PoolOptions {
  Size2d window;
  Size2d stride;
  Padding padding = Padding::kValid;
};

struct ConvOptions {
  Size2d stride;
  Size2d dilation;
  Padding padding = Padding::kValid;
};

/// The output is `stride` times the input with kSame, and (input - 1) * stride + window with kValid.
struct TransposedConvOptions {
  Size2d stride;
  Padding padding = Padding::kValid;
};

/// Stands for a node of one builder, and for its result.
class BuilderNode {
 public:
  bool operator==(const BuilderNode&) const = default;

 private:
  friend class Builder;
  std::uint64_t builder_ = 0;
  std::int32_t index_ = -1;
};

/// Puts a float32 model together, node by node. Images are NHWC.
///
/// Any operand may be given as `{}` and wired later with connect(), so the order in which nodes are made means nothing.
/// A bias that is never wired is zero. Shapes and wiring are checked by build().
class HONE_API Builder {
 public:
  using Node = BuilderNode;

  Builder();
  Builder(Builder&& other) noexcept;
  Builder& operator=(Builder&& other) noexcept;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// The model's inputs and outputs are in the order of these calls. An input may directly be an output.
  Node input(const std::string& name, const Shape& shape);
  Node output(const std::string& name, Node x = {});
  Node constant(const Shape& shape, std::vector<float> values);

  /// From `layout` to NHWC, and back: a TRANSPOSE, or nothing if the layout is NHWC.
  Node enter_layout(Node x, Layout layout);
  Node leave_layout(Node x, Layout layout);

  Node relu(Node x = {});
  Node relu6(Node x = {});
  /// Over the last axis.
  Node softmax(Node x = {});
  Node max_pool(Node x = {}, const PoolOptions& options = {});
  Node average_pool(Node x = {}, const PoolOptions& options = {});

  /// `weights` are [output channels, height, width, input channels].
  Node conv(Node x = {}, Node weights = {}, Node bias = {}, const ConvOptions& options = {});
  Node transposed_conv(Node x = {}, Node weights = {}, Node bias = {}, const TransposedConvOptions& options = {});
  /// `weights` are [1, height, width, output channels].
  Node depthwise_conv(Node x = {}, Node weights = {}, Node bias = {}, const ConvOptions& options = {});
  /// `weights` are [units, depth]. The input is read as rows of `depth`, and the result is [rows, units].
  Node fully_connected(Node x = {}, Node weights = {}, Node bias = {});

  /// `bias` is a vector with a value for each index of the last axis.
  Node bias_add(Node x = {}, Node bias = {});
  /// These broadcast as NumPy does.
  Node add(Node x = {}, Node y = {});
  Node mul(Node x = {}, Node y = {});

  Node concatenate(const std::vector<Node>& parts, std::int32_t axis);
  /// Axis i of the result is axis permutation[i] of the input.
  Node transpose(Node x, const std::vector<std::int32_t>& permutation);
  /// One size may be -1, for what is left.
  Node reshape(Node x, const Shape& shape);

  /// Wires or rewires an operand. They are counted from 0, in the order of the call that made the node.
  void connect(Node node, std::size_t operand, Node source);
  /// Names a node that is no input or output, for messages and in the file.
  void set_name(Node node, const std::string& name);
  /// Valid as long as the builder is.
  Annotations& annotations(Node node);

  /// The model of what the outputs need, with one signature, "serving_default". It is not optimised.
  Model build() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
