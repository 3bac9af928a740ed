#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/module.h"
#include "ops/schema/operator.h"

namespace hone {

/// On a node whose shape rule needs values that only a run gives.
struct PreparedWhenRun {};

/// The shape rule of hosted and unknown operators. Where it gives nothing, their outputs stay as they are.
using HostedRule = std::function<std::optional<Shapes>(const ShapeContext&)>;

/// On a node whose shape rule reads, or may read, the values of inputs that are no constants: a bit for each.
struct SizeInputs {
  unsigned bits;
};

/// Larger than any list of sizes, axes or paddings, and small enough that computing it costs nothing.
inline constexpr std::int64_t kMaxShapeArithmeticElements = 64;

/// The shapes of a graph's tensors, and the values that they follow from, worked out a node at a time.
class ShapeInference {
 public:
  /// `stated` has the ranks to go by where no rule gives one. `on_change` hears of each tensor that gets a new shape.
  ShapeInference(Graph& graph, const Graph& stated, HostedRule hosted, std::function<void(TensorId)> on_change = {});

  struct Outcome {
    /// As in SizeInputs, with constants too.
    unsigned asked_inputs;
    bool lacks_a_value;
  };

  /// Checks the node, and sets the shapes of its outputs.
  Outcome infer(NodeId id);
  /// `shape` may have unknown sizes.
  void set_shape(TensorId id, const Shape& shape);
  /// With kUnknownSize where a size is not known.
  const Shape& shape(TensorId id) const { return shapes_[id]; }
  Bytes& value(TensorId id) { return values_[id]; }

 protected:
  /// With `open`, the dynamic axes of each tensor count as unknown.
  void start(bool open);
  bool lacks_a_rank(const Node& node) const;
  std::optional<Shapes> apply_rule(const Operator* declared, const ShapeContext& context, bool blind) const;
  void forget_sizes(TensorId id);

  Graph& graph_;
  const Graph& stated_;
  HostedRule hosted_;
  std::function<void(TensorId)> on_change_;
  std::vector<Shape> shapes_;
  std::vector<Bytes> values_;
};

/// Checks every needed node against its operator's declaration, and sets the shape, signature and
/// size_depends_on_data of what it writes.
void infer_shapes(Graph& graph, const HostedRule& hosted = {});

/// The same for every graph, once the calls between them are checked.
void infer_shapes(Module& module);

}  // namespace hone
