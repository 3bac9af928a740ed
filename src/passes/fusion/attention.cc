// Attention is found from its SOFTMAX: back through scales and a mask to one BATCH_MATMUL, and on to another. The
// reshapes, transposes and slices between them and around them all become strides.

#include "passes/fusion/attention.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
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
  AttentionFinder(const NodeView& softmax, const Uses& uses) : graph_(softmax.graph()), uses_(uses), softmax_(softmax) {
    layer_.beta = softmax.option(opt::beta);
    layer_.inputs.assign(4, kNoTensor);
  }

  std::vector<NodeId> ends() {
    std::vector<NodeId> nodes;
    for (auto node = find_mixer(); node && std::ssize(nodes) < kLongestChain; node = rearranger(node->output_id()))
      nodes.push_back(node->id());
    return nodes;
  }

  std::optional<Attention> find(NodeId last, std::vector<NodeId>& members) {
    const std::optional<NodeView> mixer = is_plain_float(softmax_) ? find_mixer() : std::nullopt;
    if (!mixer || !take_mixer(*mixer) || !take_result(*mixer, last) || !find_scores()) return std::nullopt;
    if (!std::isnormal(layer_.scale) || !std::isnormal(layer_.beta) || layer_.beta < 0) return std::nullopt;
    if (layer_.inputs.back() == kNoTensor) layer_.inputs.pop_back();
    members = {last};
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const TensorId input : graph_.nodes[members[next]].inputs) {
        const bool is_inner =
            std::ranges::count(layer_.inputs, input) == 0 || std::ranges::count(read_through_, input) > 0;
        const NodeId writer = is_inner ? uses_.producer(input) : kNoNode;
        if (writer != kNoNode && std::ranges::count(members, writer) == 0) members.push_back(writer);
      }
    }
    return std::move(layer_);
  }

 private:
  std::optional<NodeView> node_at(std::optional<NodeId> id) const {
    return id.value_or(kNoNode) != kNoNode ? std::optional(NodeView(graph_, *id)) : std::nullopt;
  }
  std::optional<NodeView> sole_reader(TensorId id) const { return node_at(uses_.sole_consumer(id)); }
  std::optional<NodeView> producer(TensorId id) const { return node_at(uses_.producer(id)); }
  /// A reshape or a transpose that alone reads the tensor.
  std::optional<NodeView> rearranger(TensorId id) const {
    const std::optional<NodeView> node = sole_reader(id);
    return node && (node->op() == Op::TRANSPOSE || has_trait(node->node(), kReshape)) ? node : std::nullopt;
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
  Factor factor(const NodeView& product, int index, bool may_scale, TensorId earliest = kNoTensor) {
    const Shape& shape = product.input(index).shape;
    ViewOf seen{product.input_id(index), View::dense(shape)};
    Factor result{};
    float scale = 1;
    std::size_t passed = 0;
    for (int steps = 0; steps < kLongestChain; ++steps) {
      if (auto matrices = Matrices::of(seen.view, shape.end()[-2], shape.back())) {
        result = {seen.source, std::move(*matrices), scale};
        passed = read_through_.size();
      }
      read_through_.push_back(seen.source);
      if (seen.source == earliest) break;
      if (step_back(seen)) continue;
      const std::optional<NodeView> node = may_scale ? producer(seen.source) : std::nullopt;
      const std::optional<Scaled> scaled = node ? as_scaled(*node) : std::nullopt;
      if (!scaled) break;
      seen.source = scaled->source;
      scale *= scaled->factor;
    }
    read_through_.resize(passed);
    const Shape& whole = product.output().shape;
    result.matrices =
        result.matrices.select(broadcast_positions({shape.begin(), shape.end() - 2}, {whole.begin(), whole.end() - 2}));
    if (index == 0 ? product.option(opt::adjoint_left) : !product.option(opt::adjoint_right))
      result.matrices = result.matrices.transposed();
    return result;
  }

  /// The product of the softmax's output and the values.
  std::optional<NodeView> find_mixer() {
    shares_ = mixed_ = guarded_softmax(graph_, uses_, softmax_.output_id());
    layer_.zeroes_nans = shares_ != softmax_.output_id();
    for (int steps = 0; steps < kLongestChain; ++steps) {
      const std::optional<NodeView> node = rearranger(mixed_);
      if (!node) break;
      mixed_ = node->output_id();
    }
    const std::optional<NodeView> product = sole_reader(mixed_);
    return product && product->op() == Op::BATCH_MATMUL && product->input_id(0) != product->input_id(1) ? product
                                                                                                        : std::nullopt;
  }

  /// Its batch gives the order of the heads.
  bool take_mixer(const NodeView& product) {
    if (!is_plain_float(product)) return false;
    const int side = product.input_id(0) == mixed_ ? 0 : 1;
    is_result_transposed_ = side == 1;
    layer_.queries = product.output().shape.end()[side - 2];
    layer_.value_depth = product.output().shape.end()[-1 - side];
    layer_.keys = softmax_.output().shape.back();
    const int summed = product.input(0).shape.end()[product.option(opt::adjoint_left) ? -2 : -1];
    const Factor seen = factor(product, side, false, shares_);
    // Each row must be one line of the softmax.
    if (seen.source != shares_ || summed != layer_.keys || (summed > 1 && seen.matrices.column_stride != 1))
      return false;
    weights_ = seen.matrices;
    const Factor values = factor(product, 1 - side, false);
    layer_.inputs[2] = values.source;
    layer_.value = values.matrices.transposed();
    return true;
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

  struct Masked {
    TensorId scores;
    TensorId mask;
    float filler = 0;
    bool fills_where = false;
  };

  std::optional<Masked> as_added(const NodeView& node) const {
    if (node.op() != Op::ADD || !is_plain_float(node)) return std::nullopt;
    const int side = node.input(0).elements() == node.output().elements() && is_score(node.input_id(0)) ? 0 : 1;
    return Masked{node.input_id(side), node.input_id(1 - side)};
  }

  /// A choice between the scores and a negative number.
  static std::optional<Masked> as_selected(const NodeView& node) {
    if (node.op() != Op::SELECT_V2 || node.output().type != DataType::kFloat32) return std::nullopt;
    const int side = node.input(1).is_constant() ? 2 : 1;
    const Tensor& filler = node.input(3 - side);
    if (!filler.is_constant() || filler.sparsity || filler.elements() != 1 || !(filler.data.as<float>()[0] < 0))
      return std::nullopt;
    return Masked{node.input_id(side), node.input_id(0), filler.data.as<float>()[0], side == 2};
  }

  bool take_mask(const NodeView& node, ViewOf& seen) {
    const std::optional<Masked> masked = node.op() == Op::ADD ? as_added(node) : as_selected(node);
    if (!masked || layer_.inputs[3] != kNoTensor) return false;
    const std::vector<Tensor>& tensors = graph_.tensors;
    const Shape& shape = node.output().shape;
    const auto view = seen.view.through({shape, {broadcast_strides(tensors[masked->mask].shape, rank_of(shape))}});
    const std::optional<Matrices> mask = view ? by_head(*view) : std::nullopt;
    if (!mask || tensors[masked->scores].elements() != node.output().elements()) return false;
    layer_.mask = *mask;
    layer_.filler = masked->filler;
    layer_.fills_where = masked->fills_where;
    layer_.inputs[3] = masked->mask;
    layer_.beta *= std::exchange(layer_.scale, 1);
    seen.source = masked->scores;
    return true;
  }

  bool find_scores() {
    ViewOf seen{softmax_.input_id(0), View::dense(softmax_.input(0).shape)};
    for (int steps = 0; steps < kLongestChain; ++steps) {
      // Scores that are stored anyway are not worth computing twice.
      const std::optional<NodeView> node = producer(seen.source);
      if (!node || !uses_.sole_consumer(seen.source)) return false;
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
    layer_.inputs[0] = query.source;
    layer_.inputs[1] = key.source;
    return true;
  }

  /// The result's rows must be dense in the output of `last`.
  bool take_result(const NodeView& product, NodeId last) {
    const Shape& shape = product.output().shape;
    std::optional<View> view = View::dense(shape);
    for (std::optional<NodeView> node = product; view && node->id() != last;) {
      node = rearranger(node->output_id());
      if (!node) return false;
      if (node->op() == Op::TRANSPOSE) view = view->through(input_in_output(*node));
    }
    const std::optional<Matrices> result = view ? Matrices::of(*view, shape.end()[-2], shape.back()) : std::nullopt;
    if (result) layer_.result = is_result_transposed_ ? result->transposed() : *result;
    return result && (layer_.result.column_stride == 1 || layer_.value_depth == 1);
  }

  static View input_in_output(const NodeView& transpose) {
    const Strides strides = dense_strides(transpose.output().shape);
    const std::vector<std::int64_t> permutation = transpose.constant_ints(1);
    View view = View::dense(transpose.input(0).shape);
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
      view.from.strides[resolve_axis(permutation[axis], rank_of(view.sizes))] = strides[axis];
    return view;
  }

  const Graph& graph_;
  const Uses& uses_;
  NodeView softmax_;
  Attention layer_;
  /// The softmax's output after any guard against NaN, and as the second product reads it.
  TensorId shares_ = kNoTensor;
  TensorId mixed_ = kNoTensor;
  /// The tensors between the products and their factors' sources. One may be another factor's source.
  std::vector<TensorId> read_through_;
  /// Each head's matrix in the softmax's output.
  Matrices weights_;
  bool is_result_transposed_ = false;
};

}  // namespace

std::vector<NodeId> attention_ends(const NodeView& softmax, const Uses& uses) {
  return AttentionFinder(softmax, uses).ends();
}

std::optional<Attention> find_attention(const NodeView& softmax, NodeId last, const Uses& uses,
                                        std::vector<NodeId>& seen) {
  return AttentionFinder(softmax, uses).find(last, seen);
}

}  // namespace hone
