// Attention is found from its SOFTMAX: back through scales and a mask to one BATCH_MATMUL, and on to another. The
// reshapes, transposes and slices between them and around them all become strides.

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/families/run_only.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/fusion/fusions.h"
#include "passes/fusion/nan_guard.h"

namespace hone {
namespace {

/// Keeps the search linear in the size of the graph.
constexpr int kLongestChain = 16;

struct Scaled {
  TensorId source;
  float factor;
};

bool is_plain_float(const NodeView& node) {
  const auto is_float = [&](TensorId id) { return node.graph().tensors[id].type == DataType::kFloat32; };
  return std::ranges::all_of(node.node().inputs, is_float) && node.output().elements() > 0 &&
         node.input(0).elements() > 0 && node.option(opt::activation) == Activation::kNone;
}

/// A MUL or DIV by one positive constant.
std::optional<Scaled> as_scaled(const NodeView& node) {
  if ((node.op() != Op::MUL && node.op() != Op::DIV) || !is_plain_float(node)) return std::nullopt;
  const int index = node.op() == Op::MUL && node.input(0).is_constant() ? 0 : 1;
  const Tensor& constant = node.input(index);
  if (!constant.is_constant() || constant.sparsity || constant.elements() != 1) return std::nullopt;
  const float value = constant.data.as<float>()[0];
  if (!std::isnormal(value) || value < 0) return std::nullopt;
  return Scaled{node.input_id(1 - index), node.op() == Op::MUL ? value : 1 / value};
}

/// An input of a product, with a matrix for each one of the product's.
struct Factor {
  TensorId source;
  Matrices matrices;
  float scale = 1;
};

/// Whole matrices of a dense batch in some order, all transposed or none.
struct Arrangement {
  std::vector<std::int64_t> positions;
  bool is_transposed;

  /// `seen` has `rows` by `columns`, in a tensor of the shape `stored`.
  static std::optional<Arrangement> of(const Matrices& seen, int rows, int columns, const Shape& stored) {
    const int stored_columns = stored.back();
    const std::int64_t size = std::int64_t{rows} * columns;
    const auto lies = [&](int down, std::int64_t down_stride, int across, std::int64_t across_stride) {
      return across == stored_columns && (across == 1 || across_stride == 1) && (down == 1 || down_stride == across);
    };
    Arrangement result{{}, !lies(rows, seen.row_stride, columns, seen.column_stride)};
    if (size != std::int64_t{stored.end()[-2]} * stored_columns ||
        (result.is_transposed && !lies(columns, seen.column_stride, rows, seen.row_stride))) {
      return std::nullopt;
    }
    for (const std::int64_t start : seen.starts) {
      if (start % size != 0) return std::nullopt;
      result.positions.push_back(start / size);
    }
    return result;
  }
};

class AttentionFinder {
 public:
  AttentionFinder(const Sweep& sweep, const NodeView& softmax) : sweep_(sweep), softmax_(softmax) {
    layer_.beta = softmax.option(opt::beta);
  }

  void fuse() {
    const std::optional<NodeView> mixing = find_mixing();
    if (!mixing || !find_scores()) return;
    const std::optional<NodeId> last = find_result(*mixing);
    if (!last || !std::isnormal(layer_.scale) || !std::isnormal(layer_.beta) || layer_.beta < 0) return;
    if (inputs_.back() == kNoTensor) inputs_.pop_back();
    sweep_.replace(*last, fused_node(std::move(layer_)), std::move(inputs_));
  }

 private:
  std::optional<NodeView> node_at(std::optional<NodeId> id) const {
    return id.value_or(kNoNode) != kNoNode ? std::optional(NodeView(sweep_.graph, *id)) : std::nullopt;
  }
  std::optional<NodeView> producer(TensorId id) const { return node_at(sweep_.uses.producer(id)); }
  /// A reshape or a transpose that alone reads the tensor.
  std::optional<NodeView> rearranger(TensorId id) const {
    const std::optional<NodeView> node = node_at(sweep_.uses.sole_consumer(id));
    return node && (node->op() == Op::TRANSPOSE || find_operator(node->node())->is_reshape) ? node : std::nullopt;
  }

  /// Moves `seen` one node back, if that node only moves elements.
  bool step_back(ViewOf& seen) const {
    const std::optional<NodeView> node = producer(seen.source);
    const std::optional<ViewOf> before = node ? output_view(*node, seen.source) : std::nullopt;
    const std::optional<View> both = before ? seen.view.through(before->view) : std::nullopt;
    if (both) seen = {before->source, *both};
    return both.has_value();
  }

  /// The matrices of a product's input, in the earliest tensor that holds them, with the summed axis as columns.
  Factor factor(const NodeView& product, int index, bool may_scale, TensorId earliest = kNoTensor) const {
    const Shape& shape = product.input(index).shape;
    ViewOf seen{product.input_id(index), View::dense(shape)};
    Factor result{};
    float scale = 1;
    for (int steps = 0; steps < kLongestChain; ++steps) {
      if (auto matrices = Matrices::of(seen.view, shape.end()[-2], shape.back()))
        result = {seen.source, *matrices, scale};
      if (seen.source == earliest) break;
      if (step_back(seen)) continue;
      const std::optional<NodeView> node = may_scale ? producer(seen.source) : std::nullopt;
      const std::optional<Scaled> scaled = node ? as_scaled(*node) : std::nullopt;
      if (!scaled) break;
      seen.source = scaled->source;
      scale *= scaled->factor;
    }
    const Shape& whole = product.output().shape;
    result.matrices =
        result.matrices.select(broadcast_positions({shape.begin(), shape.end() - 2}, {whole.begin(), whole.end() - 2}));
    if (index == 0 ? product.option(opt::adjoint_left) : !product.option(opt::adjoint_right))
      result.matrices = result.matrices.transposed();
    return result;
  }

  /// The product of the softmax's output and the values. Its batch gives the order of the heads.
  std::optional<NodeView> find_mixing() {
    const TensorId shares = guarded_softmax(sweep_.graph, sweep_.uses, softmax_.output_id());
    layer_.zeroes_nans = shares != softmax_.output_id();
    TensorId weights = shares;
    for (int steps = 0; steps < kLongestChain; ++steps) {
      if (const std::optional<NodeView> node = rearranger(weights)) weights = node->output_id();
    }
    std::optional<NodeView> product = node_at(sweep_.uses.sole_consumer(weights));
    if (!product || product->op() != Op::BATCH_MATMUL || !is_plain_float(*product)) return std::nullopt;
    if (product->input_id(0) == product->input_id(1)) return std::nullopt;
    const int side = product->input_id(0) == weights ? 0 : 1;
    is_result_transposed_ = side == 1;
    layer_.queries = product->output().shape.end()[side - 2];
    layer_.value_depth = product->output().shape.end()[-1 - side];
    layer_.keys = softmax_.output().shape.back();
    const int summed = product->input(0).shape.end()[product->option(opt::adjoint_left) ? -2 : -1];
    const Factor seen = factor(*product, side, false, shares);
    // Each row must be one line of the softmax.
    if (seen.source != shares || summed != layer_.keys || (summed > 1 && seen.matrices.column_stride != 1))
      return std::nullopt;
    weights_ = seen.matrices;
    const Factor values = factor(*product, 1 - side, false);
    inputs_[2] = values.source;
    layer_.value = values.matrices.transposed();
    return product;
  }

  /// A view in the order of the softmax's elements, as the matrices of each head.
  std::optional<Matrices> by_head(const View& view) const {
    Matrices result;
    for (const std::int64_t start : weights_.starts) {
      const View head{{layer_.queries, layer_.keys}, {{weights_.row_stride, 1}, start}};
      const std::optional<View> both = head.through(view);
      const std::optional<Matrices> one = both ? Matrices::of(*both, layer_.queries, layer_.keys) : std::nullopt;
      if (!one) return std::nullopt;
      result.starts.push_back(one->starts[0]);
      result.row_stride = one->row_stride;
      result.column_stride = one->column_stride;
    }
    return result;
  }

  /// Whether the tensor comes from a product by scaling and moving alone.
  bool is_score(TensorId id) const {
    for (int steps = 0; steps < kLongestChain; ++steps) {
      const std::optional<NodeView> node = producer(id);
      if (!node || node->op() == Op::BATCH_MATMUL) return node.has_value();
      const std::optional<Scaled> scaled = as_scaled(*node);
      const std::optional<ViewOf> moved = output_view(*node, id);
      if (!scaled && !moved) return false;
      id = scaled ? scaled->source : moved->source;
    }
    return false;
  }

  /// A mask that is added to the scores.
  struct Masked {
    TensorId scores;
    TensorId mask;
  };

  std::optional<Masked> as_added(const NodeView& node) const {
    if (node.op() != Op::ADD || !is_plain_float(node)) return std::nullopt;
    const int side = node.input(0).elements() == node.output().elements() && is_score(node.input_id(0)) ? 0 : 1;
    return Masked{node.input_id(side), node.input_id(1 - side)};
  }

  /// A choice between the scores and a negative number. This makes the node that gives that number or 0, which nothing
  /// reads unless the attention is fused.
  std::optional<Masked> as_selected(const NodeView& node) const {
    if (node.op() != Op::SELECT_V2 || node.output().type != DataType::kFloat32) return std::nullopt;
    const int side = node.input(1).is_constant() ? 2 : 1;
    const Tensor& filler = node.input(3 - side);
    if (!filler.is_constant() || filler.sparsity || filler.elements() != 1 || !(filler.data.as<float>()[0] < 0))
      return std::nullopt;
    Graph& graph = sweep_.graph;
    Node select = node.node();
    select.inputs[3 - side] = graph.add(make_constant("", {}, std::vector{filler.data.as<float>()[0]}));
    select.inputs[side] = graph.add(make_constant("", {}, std::vector{0.0F}));
    select.outputs = {graph.add(Tensor{.shape = node.input(0).shape})};
    graph.add(select);
    return Masked{node.input_id(side), select.outputs[0]};
  }

  bool take_mask(const NodeView& node, ViewOf& seen) {
    const std::optional<Masked> masked = node.op() == Op::ADD ? as_added(node) : as_selected(node);
    if (!masked || inputs_[3] != kNoTensor) return false;
    const std::vector<Tensor>& tensors = sweep_.graph.tensors;
    const Shape& shape = node.output().shape;
    const auto view = seen.view.through({shape, {broadcast_strides(tensors[masked->mask].shape, rank_of(shape))}});
    const std::optional<Matrices> mask = view ? by_head(*view) : std::nullopt;
    if (!mask || tensors[masked->scores].elements() != node.output().elements()) return false;
    layer_.mask = *mask;
    layer_.selects = node.op() != Op::ADD;
    inputs_[3] = masked->mask;
    layer_.beta *= std::exchange(layer_.scale, 1);
    seen.source = masked->scores;
    return true;
  }

  bool find_scores() {
    ViewOf seen{softmax_.input_id(0), View::dense(softmax_.input(0).shape)};
    for (int steps = 0; steps < kLongestChain; ++steps) {
      // Scores that are stored anyway are not worth computing twice.
      const std::optional<NodeView> node = producer(seen.source);
      if (!node || !sweep_.uses.sole_consumer(seen.source)) return false;
      if (node->op() == Op::BATCH_MATMUL) return is_plain_float(*node) && take_product(*node, seen.view);
      if (const std::optional<Scaled> scaled = as_scaled(*node)) {
        layer_.scale *= scaled->factor;
        seen.source = scaled->source;
      } else if (!step_back(seen) && !take_mask(*node, seen)) {
        return false;
      }
    }
    return false;
  }

  bool take_product(const NodeView& product, const View& view) {
    const std::optional<Matrices> scores = by_head(view);
    const std::optional<Arrangement> heads =
        scores ? Arrangement::of(*scores, layer_.queries, layer_.keys, product.output().shape) : std::nullopt;
    if (!heads) return false;
    const Factor query = factor(product, heads->is_transposed ? 1 : 0, true);
    const Factor key = factor(product, heads->is_transposed ? 0 : 1, true);
    layer_.depth = product.input(0).shape.end()[product.option(opt::adjoint_left) ? -2 : -1];
    layer_.scale *= query.scale * key.scale;
    layer_.query = query.matrices.select(heads->positions);
    layer_.key = key.matrices.select(heads->positions);
    inputs_[0] = query.source;
    inputs_[1] = key.source;
    return true;
  }

  /// The last node, from the product on, in whose output the result's rows are dense.
  std::optional<NodeId> find_result(const NodeView& product) {
    const Shape& shape = product.output().shape;
    std::optional<NodeId> last;
    std::optional<View> view = View::dense(shape);
    std::optional<NodeView> node = product;
    for (int steps = 0; node && steps < kLongestChain; ++steps, node = rearranger(node->output_id())) {
      if (node->op() == Op::TRANSPOSE) view = view->through(input_in_output(*node));
      if (!view) break;
      std::optional<Matrices> result = Matrices::of(*view, shape.end()[-2], shape.back());
      if (result && is_result_transposed_) result = result->transposed();
      if (!result || (result->column_stride != 1 && layer_.value_depth > 1)) continue;
      layer_.result = *result;
      last = node->id();
    }
    return last;
  }

  static View input_in_output(const NodeView& transpose) {
    const Strides strides = dense_strides(transpose.output().shape);
    const std::vector<std::int64_t> permutation = transpose.constant_ints(1);
    View view = View::dense(transpose.input(0).shape);
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
      view.from.strides[resolve_axis(permutation[axis], rank_of(view.sizes))] = strides[axis];
    return view;
  }

  const Sweep& sweep_;
  NodeView softmax_;
  Attention layer_;
  std::vector<TensorId> inputs_ = std::vector(4, kNoTensor);
  /// Each head's matrix in the softmax's output.
  Matrices weights_;
  bool is_result_transposed_ = false;
};

}  // namespace

void fuse_attention(const Sweep& sweep) {
  for (const NodeId id : sweep.order) {
    const NodeView node(sweep.graph, id);
    if (node.op() == Op::SOFTMAX && is_plain_float(node)) AttentionFinder(sweep, node).fuse();
  }
}

}  // namespace hone
