// Layout propagation. Many nodes can work on their tensors in any order of the axes; this pass chooses the orders that
// leave the fewest transposes.
//
// Transposes are taken out of the graph: every tensor is a view of a root, which is no transpose's result. A root is
// stored in the order that its node chooses, and each other order in which it is read costs one transpose. Neighbouring
// nodes form a region. For each region, a few orders that would cancel a transpose at its edge are tried on all of its
// nodes, nodes that are better off as they were go back, and the result stays if nothing has got worse.

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "graph/topology.h"
#include "ops/reference/reduction.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

constexpr std::size_t kMostTrials = 4;

/// How a node refers to axes.
struct AxisUse {
  /// The inputs that are in the node's order.
  std::vector<int> data = {0};
  /// Those that have a row for each axis.
  std::vector<int> rows;
  /// The input that lists axes, or else whether the options do.
  int axes_input = -1;
  bool has_axis_option = false;
  /// The outputs lack the listed axes.
  bool drops_axes = false;
  bool works_on_last_axis = false;
};

std::optional<AxisUse> axis_use(const NodeView& node) {
  AxisUse all{.data = natural_order(node.input_count())};
  switch (node.op()) {
    case Op::ADD_N:
    case Op::FLOOR_DIV:
    case Op::FLOOR_MOD:
      return all;
    case Op::CONCATENATION:
      return AxisUse{.data = all.data, .has_axis_option = true};
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD:
    case Op::TILE:
      return AxisUse{.rows = {1}};
    case Op::SLICE:
      return AxisUse{.rows = {1, 2}};
    case Op::STRIDED_SLICE:
      if (node.option(opt::ellipsis_mask) != 0 || node.option(opt::new_axis_mask) != 0) return std::nullopt;
      return AxisUse{.rows = {1, 2, 3}, .drops_axes = true};
    case Op::SPLIT:
      return AxisUse{.data = {1}, .axes_input = 0};
    case Op::SPLIT_V:
      return AxisUse{.axes_input = 2};
    case Op::REVERSE_V2:
      // LiteRT reverses only axes that are neighbours.
      return node.input(1).elements() == 1 ? std::optional(AxisUse{.axes_input = 1}) : std::nullopt;
    case Op::CUMSUM:
      return AxisUse{.axes_input = 1};
    case Op::REDUCE_PROD:
      // An integer product is rounded at each step.
      if (node.output().is_quantized()) return std::nullopt;
      [[fallthrough]];
    case Op::MEAN:
    case Op::SUM:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
    case Op::REDUCE_ANY:
    case Op::REDUCE_ALL:
    case Op::ARG_MAX:
    case Op::ARG_MIN:
      return AxisUse{.axes_input = 1, .drops_axes = !node.option(opt::keep_dims)};
    case Op::GATHER:
      if (node.option(opt::batch_axes) != 0 || node.input(1).shape.size() > 1) return std::nullopt;
      return AxisUse{.has_axis_option = true, .drops_axes = node.input(1).shape.empty()};
    case Op::UNPACK:
      return AxisUse{.has_axis_option = true, .drops_axes = true};
    case Op::SQUEEZE:
      return node.option(opt::squeezed_axes).empty() ? std::nullopt : std::optional(AxisUse{.drops_axes = true});
    case Op::SOFTMAX:
    case Op::LOG_SOFTMAX:
    case Op::L2_NORMALIZATION:
      return AxisUse{.works_on_last_axis = true};
    default:
      return has_trait(node, kElementwise) ? std::optional(all) : std::nullopt;
  }
}

Ints listed_axes(const NodeView& node, const AxisUse& use, int rank) {
  if (use.axes_input >= 0) return node.constant_ints(use.axes_input);
  if (use.has_axis_option) return {node.option(opt::axis)};
  Ints axes = widened(node.option(opt::squeezed_axes));
  for (int axis = 0; axis < rank; ++axis) {
    if (((node.option(opt::shrink_mask) >> axis) & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

/// What is left of an order once some axes are gone.
AxisOrder without(AxisOrder order, const std::vector<bool>& dropped) {
  std::erase_if(order, [&](std::int32_t axis) { return dropped[axis]; });
  for (std::int32_t& axis : order) axis -= static_cast<int>(std::count(dropped.begin(), dropped.begin() + axis, true));
  return order;
}

/// Of a set of transposes. Among equals, they are best next to the graph's inputs and outputs, and else late, where
/// they do not stand between a layer and what could be folded into it.
struct Cost {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t inner = 0;
  /// Reshapes and the like.
  std::int64_t small_nodes = 0;
  std::int64_t earliness = 0;

  auto ranking() const { return std::tie(count, bytes, inner, small_nodes, earliness); }
  bool beats(const Cost& other) const { return std::is_lt(ranking() <=> other.ranking()) && bytes <= other.bytes; }
  void add(const Cost& other, int sign) {
    count += sign * other.count;
    bytes += sign * other.bytes;
    inner += sign * other.inner;
    small_nodes += sign * other.small_nodes;
    earliness += sign * other.earliness;
  }
};

class Layouts {
 public:
  Layouts(Graph& graph, std::span<const TensorId> kept, const Scope& scope)
      : graph_(graph), view_of_(graph.tensors.size(), -1), roots_(graph.tensors.size()) {
    const std::vector<NodeId> order = execution_order(graph);
    for (int position = 0; position < std::ssize(order); ++position) note({graph, order[position]}, position, scope);
    for (const auto list : {kept, std::span<const TensorId>(graph.outputs)}) {
      for (const TensorId id : list) keep(id);
    }
  }

  /// Returns the number of nodes that take another order.
  int choose() {
    if (transposes_.empty()) return 0;
    for (const std::vector<int>& region : regions()) {
      for (const AxisOrder& order : candidates(region)) {
        if (try_order(region, order)) break;
      }
    }
    return static_cast<int>(std::ranges::count_if(members_, [](const Member& member) { return member.is_moved(); }));
  }

  void apply() {
    for (const NodeId id : transposes_) graph_.erase(id);
    for (const auto& [id, input] : fixed_reads_) rewire(id, input, view_of_[graph_.nodes[id].inputs[input]]);
    for (const Member& member : members_) {
      for (const int input : member.inputs)
        rewire(member.id, input, moved_view(graph_.nodes[member.id].inputs[input], member.order));
      if (member.is_moved()) reorder(member);
    }
    for (const TensorId id : kept_) {
      if (provide(view_of_[id]) != id) add_transpose(provide(view_of_[id]), natural_order(rank(id)), id);
    }
  }

 private:
  /// A root in one order.
  struct View {
    TensorId root;
    AxisOrder order;
    /// The tensor that holds it, if there is one.
    TensorId tensor = kNoTensor;
    int readers = 0;
    bool is_kept = false;
    bool is_written = false;
  };

  struct Root {
    std::map<AxisOrder, int> views;
    /// The view that its node writes.
    int stored = -1;
    /// Of that node; -1 for an input.
    int position = -1;
  };

  /// A node that can take any order.
  struct Member {
    NodeId id;
    AxisUse use;
    /// Those of its data inputs that are computed and have its rank.
    std::vector<int> inputs;
    std::vector<bool> dropped;
    /// That another order adds for its other inputs.
    int small_nodes = 0;
    AxisOrder order;

    bool is_moved() const { return !std::ranges::is_sorted(order); }
  };

  int rank(TensorId id) const { return rank_of(graph_.tensors[id].shape); }

  int view(TensorId root, const AxisOrder& order) {
    const auto [entry, is_new] = roots_[root].views.try_emplace(order, static_cast<int>(views_.size()));
    if (is_new) views_.push_back({root, order});
    return entry->second;
  }

  int view(TensorId tensor) {
    if (view_of_[tensor] < 0) {
      roots_[tensor].stored = view_of_[tensor] = view(tensor, natural_order(rank(tensor)));
      views_.back().tensor = tensor;
    }
    return view_of_[tensor];
  }

  /// Of a tensor after one more transpose.
  int moved_view(TensorId tensor, const AxisOrder& order) {
    const int first = view(tensor);
    return view(views_[first].root, reordered(views_[first].order, order));
  }

  void keep(TensorId id) {
    View& kept = views_[view(id)];
    ++kept.readers;
    if (!std::exchange(kept.is_kept, true) && kept.tensor != kept.root) kept.tensor = id;
    kept_.insert(id);
  }

  void note(const NodeView& node, int position, const Scope& scope) {
    const auto is_plain = [&](TensorId id) {
      return id == kNoTensor || (has_rank(graph_.tensors[id]) && !graph_.tensors[id].is_variable);
    };
    const bool is_supported = find_variant(node) != nullptr && !node.node().has_side_effects &&
                              std::ranges::all_of(node.node().inputs, is_plain) &&
                              std::ranges::all_of(node.node().outputs, is_plain);
    const std::optional<AxisOrder> order = is_supported ? transpose_order(node) : std::nullopt;
    if (order && !node.input(0).is_constant()) {
      const int id = view_of_[node.output_id()] = moved_view(node.input_id(0), *order);
      if (views_[id].tensor == kNoTensor) views_[id].tensor = node.output_id();
      transposes_.push_back(node.id());
      return;
    }
    const std::optional<Member> member = is_supported && scope.covers(node.op()) ? as_member(node) : std::nullopt;
    std::vector<bool> is_fixed(node.input_count(), true);
    for (const int input : member ? member->inputs : std::vector<int>()) is_fixed[input] = false;
    for (int input = 0; input < node.input_count(); ++input) {
      if (!node.has_input(input)) continue;
      const int id = view(node.input_id(input));
      // absorb_transpose() will take the transpose from before a SHAPE.
      if (node.op() != Op::SHAPE) ++views_[id].readers;
      if (is_fixed[input]) fixed_reads_.emplace_back(node.id(), input);
    }
    for (const TensorId output : node.node().outputs) {
      view(output);
      roots_[output].position = position;
    }
    if (member) members_.push_back(*member);
  }

  static std::optional<Member> as_member(const NodeView& node) {
    const std::optional<AxisUse> use = axis_use(node);
    if (!use || (use->axes_input >= 0 && !node.input(use->axes_input).is_constant())) return std::nullopt;
    int rank = 0;
    for (const int input : use->data) rank = std::max(rank, rank_of(node.input(input).shape));
    Member member{.id = node.id(), .use = *use, .order = natural_order(rank)};
    for (const int input : use->data) {
      const Tensor& operand = node.input(input);
      const Shape shape = sure_shape(operand);
      if (operand.is_constant()) {
        if (!is_plain_constant(operand)) return std::nullopt;
      } else if (rank_of(shape) == rank) {
        member.inputs.push_back(input);
      } else if (Extent::of(shape) != Extent()) {
        if (std::ranges::count(shape, 1) < rank_of(shape) - 1 || operand.quantization.scales.size() > 1)
          return std::nullopt;
        ++member.small_nodes;
      }
    }
    for (const int input : use->rows) {
      const Shape shape = sure_shape(node.input(input));
      if (shape.empty() || shape[0] != rank) return std::nullopt;
      if (!node.input(input).is_constant()) ++member.small_nodes;
    }
    member.dropped = reduced_axes(use->drops_axes ? listed_axes(node, *use, rank) : Ints(), rank);
    const bool is_sound = rank_of(without(member.order, member.dropped)) == rank_of(node.output().shape);
    return rank > 1 && is_sound && !member.inputs.empty() ? std::optional(member) : std::nullopt;
  }

  /// Of the transpose that a view needs, if it does.
  Cost cost_of(int id) const {
    // What an open size counts for, in units of its stand-in.
    constexpr double kOpenSize = 16;
    const View& wanted = views_[id];
    const Root& root = roots_[wanted.root];
    if (wanted.readers == 0 || id == root.stored) return {};
    const Tensor& tensor = graph_.tensors[wanted.root];
    const AxisOrder& stored = views_[root.stored].order;
    const Shape shape = reordered(sure_shape(tensor), stored);
    if (is_statable(shape) && moves_only_ones(shape, reordered(inverse_of(stored), wanted.order)))
      return {.small_nodes = 1};
    const double bytes = static_cast<double>(tensor.byte_size()) * std::pow(kOpenSize, Extent::of(shape).open);
    return {1, static_cast<std::int64_t>(std::min(bytes, 1e12)), wanted.is_kept || root.position < 0 ? 0 : 1, 0,
            -root.position};
  }

  void add_reader(int id, int change) {
    total_.add(cost_of(id), -1);
    views_[id].readers += change;
    total_.add(cost_of(id), 1);
  }

  void set_order(Member& member, const AxisOrder& order) {
    const NodeView node(graph_, member.id);
    for (const int input : member.inputs) {
      add_reader(moved_view(node.input_id(input), member.order), -1);
      add_reader(moved_view(node.input_id(input), order), 1);
    }
    for (const TensorId output : node.node().outputs) {
      const int stored = view(output, without(order, member.dropped));
      for (const auto& entry : roots_[output].views) total_.add(cost_of(entry.second), -1);
      roots_[output].stored = stored;
      for (const auto& entry : roots_[output].views) total_.add(cost_of(entry.second), 1);
    }
    total_.small_nodes -= member.is_moved() ? member.small_nodes : 0;
    member.order = order;
    total_.small_nodes += member.is_moved() ? member.small_nodes : 0;
  }

  /// Members that share a view, in execution order.
  std::vector<std::vector<int>> regions() {
    std::vector<int> leaders = natural_order(static_cast<int>(views_.size()));
    const auto leader = [&](TensorId tensor) {
      int id = view_of_[tensor];
      while (leaders[id] != id) id = leaders[id] = leaders[leaders[id]];
      return id;
    };
    for (const Member& member : members_) {
      const NodeView node(graph_, member.id);
      const int first = leader(node.input_id(member.inputs[0]));
      for (const int input : member.inputs) leaders[leader(node.input_id(input))] = first;
      for (const TensorId output : node.node().outputs) {
        if (rank(output) == rank_of(member.order)) leaders[leader(output)] = first;
      }
    }
    std::vector<std::vector<int>> found;
    std::map<int, std::size_t> numbers;
    for (int index = 0; index < std::ssize(members_); ++index) {
      const TensorId input = graph_.nodes[members_[index].id].inputs[members_[index].inputs[0]];
      const auto [entry, is_new] = numbers.try_emplace(leader(input), found.size());
      if (is_new) found.emplace_back();
      found[entry->second].push_back(index);
    }
    return found;
  }

  /// The orders that would cancel the most transposes at the region's edge.
  std::vector<AxisOrder> candidates(const std::vector<int>& region) const {
    std::map<AxisOrder, int> votes;
    for (const int index : region) {
      const Member& member = members_[index];
      const NodeView node(graph_, member.id);
      for (const int input : member.inputs) {
        const View& read = views_[view_of_[node.input_id(input)]];
        ++votes[reordered(inverse_of(read.order), views_[roots_[read.root].stored].order)];
      }
      for (const TensorId output : node.node().outputs) {
        for (const auto& [order, id] : roots_[output].views) {
          if (order.size() == member.order.size() && views_[id].readers > 0) ++votes[order];
        }
      }
    }
    std::vector<AxisOrder> orders;
    for (const auto& entry : votes) {
      if (!std::ranges::is_sorted(entry.first)) orders.push_back(entry.first);
    }
    std::ranges::stable_sort(orders, std::greater(), [&](const AxisOrder& order) { return votes.at(order); });
    orders.resize(std::min(orders.size(), kMostTrials));
    return orders;
  }

  bool try_order(const std::vector<int>& region, const AxisOrder& order) {
    const Cost before = total_;
    const AxisOrder natural = natural_order(rank_of(order));
    for (const int index : region) {
      if (!members_[index].use.works_on_last_axis || order.back() == natural.back()) set_order(members_[index], order);
    }
    const auto go_back_if_better = [&](int index) {
      if (!members_[index].is_moved()) return;
      const Cost moved = total_;
      set_order(members_[index], natural);
      if (!total_.beats(moved)) set_order(members_[index], order);
    };
    std::for_each(region.rbegin(), region.rend(), go_back_if_better);
    std::ranges::for_each(region, go_back_if_better);
    if (total_.beats(before)) return true;
    for (const int index : region) set_order(members_[index], natural);
    return false;
  }

  TensorId tensor_of(int id) {
    View& wanted = views_[id];
    if (wanted.tensor == kNoTensor) {
      Tensor tensor = transposed_form(graph_.tensors[wanted.root], wanted.order);
      tensor.name += "/transposed";
      wanted.tensor = graph_.add(std::move(tensor));
    }
    return wanted.tensor;
  }

  void add_transpose(TensorId input, const AxisOrder& order, TensorId output) {
    const TensorId axes = graph_.add(make_constant(graph_.tensors[output].name + "/axes", {rank_of(order)}, order));
    graph_.add(Node{.op = Op::TRANSPOSE, .inputs = {input, axes}, .outputs = {output}});
  }

  TensorId provide(int id) {
    const int stored = roots_[views_[id].root].stored;
    if (id != stored && !std::exchange(views_[id].is_written, true)) {
      const TensorId input = tensor_of(stored);
      add_transpose(input, reordered(inverse_of(views_[stored].order), views_[id].order), tensor_of(id));
    }
    return tensor_of(id);
  }

  void rewire(NodeId node, int input, int view) {
    const TensorId tensor = provide(view);
    graph_.nodes[node].inputs[input] = tensor;
  }

  /// All but the inputs that are views.
  void reorder(const Member& member) {
    const AxisOrder& order = member.order;
    const AxisUse& use = member.use;
    Shape axes;
    for (const std::int64_t axis : listed_axes({graph_, member.id}, use, rank_of(order)))
      axes.push_back(inverse_of(order)[resolve_axis(axis, rank_of(order))]);
    Node node = graph_.nodes[member.id];
    Emitter emitter(graph_);
    emitter.set_label(graph_.tensors[node.outputs[0]].name);
    const auto operand = [&](int input) { return emitter.term(node.inputs[input]); };
    for (const int input : use.data) {
      if (!std::ranges::binary_search(member.inputs, input))
        node.inputs[input] = emitter.place(transpose_operand(operand(input), order));
    }
    for (const int input : use.rows)
      node.inputs[input] = emitter.place(build::gather(operand(input), emitter.ints(widened(order)), 0));
    if (use.axes_input >= 0) {
      std::ranges::sort(axes);
      TensorId& input = node.inputs[use.axes_input];
      input = emitter.place(emitter.constant(Shape(graph_.tensors[input].shape), axes));
    }
    if (use.has_axis_option) node.options.set(opt::axis, axes[0]);
    if (node.op == Op::SQUEEZE) node.options.set(opt::squeezed_axes, axes);
    for (const auto& key : {opt::begin_mask, opt::end_mask, opt::shrink_mask}) {
      std::int32_t mask = 0;
      for (int axis = 0; axis < rank_of(order); ++axis) mask |= ((node.options.get(key) >> order[axis]) & 1) << axis;
      if (node.op == Op::STRIDED_SLICE) node.options.set(key, mask);
    }
    for (TensorId& output : node.outputs) output = tensor_of(roots_[output].stored);
    graph_.nodes[member.id] = std::move(node);
  }

  Graph& graph_;
  std::vector<View> views_;
  /// These two are by the tensors that the graph came with.
  std::vector<int> view_of_;
  std::vector<Root> roots_;
  std::vector<Member> members_;
  std::vector<NodeId> transposes_;
  /// The nodes and inputs that are no data of a member.
  std::vector<std::pair<NodeId, int>> fixed_reads_;
  std::set<TensorId> kept_;
  /// Counted from what the graph cost at first.
  Cost total_;
};

}  // namespace

int move_transposes(Graph& graph, std::span<const TensorId> kept, const Scope& scope) {
  if (std::ranges::count(graph.nodes, Op::TRANSPOSE, &Node::op) == 0) return 0;
  Layouts layouts(graph, kept, scope);
  const int moved = layouts.choose();
  if (moved > 0) layouts.apply();
  return moved;
}

}  // namespace hone
