#include "runtime/compiled_model.h"

#include <algorithm>

#include "graph/grouping.h"
#include "ops/families/run_only.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"
#include "passes/language/attention_composites.h"
#include "passes/one_compat/lower_custom_operators.h"
#include "runtime/hosted.h"
#include "runtime/twins.h"

namespace hone {
namespace {

class GraphCompiler {
 public:
  GraphCompiler(const Session& session, CompiledGraph& result)
      : session_(session), result_(result), graph_(result.graph) {}

  void compile(const GraphRequest& request, const Shapes& shapes) {
    fold(request, shapes);
    const Backend* backend = session_.backends.sole_backend();
    if (backend != nullptr) backend->rewrite(graph_);
    order_ = execution_order(graph_);
    if (has_host(session_)) result_.in_place = update_in_place(graph_, order_, request.state);
    find_size_nodes();
    cut_into_segments();
    const std::vector<TensorId> crossing = find_values();
    result_.readers.emplace(graph_, order_);
    result_.twin_classes = find_twin_classes(graph_, order_);
    if (backend == nullptr) return;
    std::vector<NodeId> running;
    for (const Segment& segment : result_.segments) {
      if (!segment.is_hosted) running.insert(running.end(), segment.running.begin(), segment.running.end());
    }
    Uses uses(graph_, running);
    for (const TensorId id : crossing) uses.cut(id);
    result_.maker = backend->create(session_.part(request.graph, graph_, running, 1), std::move(uses));
  }

  static bool has_host(const Session& session) { return !session.backends.entries.back().backend->handover(); }

 private:
  void fold(const GraphRequest& request, const Shapes& shapes) {
    graph_ = session_.module->graphs[request.graph];
    // A kept tensor can need nodes that no output does.
    graph_.outputs.insert(graph_.outputs.end(), request.kept.begin(), request.kept.end());
    for (NodeId id = 0; id < graph_.node_count(); ++id) graph_.nodes[id].annotations.set(Origin{request.graph, id});
    for (Tensor& tensor : graph_.tensors) {
      if (tensor.is_variable) tensor.data = {};
    }
    fix_input_shapes(graph_, shapes);
    CallShapes calls(*session_.module, [&](const ShapeContext& node) { return custom_shapes(session_, node); });
    fold_constants(graph_, FoldFor::kAnyShape, {.everywhere = true}, std::ref(calls));
  }

  /// SHAPE, and what is computed from it and from constants in tensors of a small, fixed size.
  void find_size_nodes() {
    is_size_.resize(graph_.tensors.size());
    const auto is_known = [&](TensorId id) {
      return id == kNoTensor || is_size_[id] || graph_.tensors[id].is_constant();
    };
    const auto is_small = [&](TensorId id) {
      return graph_.tensors[id].has_fixed_shape() && graph_.tensors[id].elements() <= kMaxShapeArithmeticElements;
    };
    for (const NodeId id : order_) {
      const Node& node = graph_.nodes[id];
      if (is_hosted(node) || node.has_side_effects || find_operator(node)->linear) continue;
      if (!has_trait(node, kReadsOnlyShapes) &&
          !(std::ranges::all_of(node.inputs, is_known) && std::ranges::all_of(node.outputs, is_small)))
        continue;
      for (const TensorId output : node.outputs) {
        is_size_[output] = true;
        graph_.tensors[output].annotations.set(FoldedFromShapes{});
      }
    }
  }

  /// The inputs that only a run gives, and whose values the node's shape rule may read.
  std::vector<int> asked_inputs(const NodeView& node) const {
    std::vector<int> inputs;
    const auto* asked = node.node().annotations.find<SizeInputs>();
    for (int index = 0; asked != nullptr && index < std::min(node.input_count(), 32); ++index) {
      if ((asked->bits >> index & 1U) != 0 && node.has_input(index) && !is_size_[node.input_id(index)] &&
          !node.input(index).is_constant() && !node.input(index).is_variable &&
          element_size(node.input(index).type) > 0)
        inputs.push_back(index);
    }
    return inputs;
  }

  /// The host keeps the model's order, which suits its caches. A device pays for each segment, and again whenever one
  /// is prepared anew, so for it the nodes are gathered, and those of fixed sizes kept apart.
  std::vector<NodeGroup> gather_nodes() const {
    if (!session_.backends.has_device()) return {{.nodes = order_}};
    enum Kind { kFixed, kVarying, kAlone };
    const auto varies = [&](TensorId id) { return id != kNoTensor && graph_.tensors[id].size_depends_on_data; };
    std::vector<int> kinds(graph_.nodes.size());
    for (const NodeId id : order_) {
      const Node& node = graph_.nodes[id];
      const bool is_varying = std::ranges::any_of(node.inputs, varies) || std::ranges::any_of(node.outputs, varies);
      kinds[id] = is_hosted(node) || !asked_inputs({graph_, id}).empty() ? kAlone : is_varying ? kVarying : kFixed;
    }
    return group_nodes(graph_, order_, kinds, [](int kind) { return kind != kAlone; });
  }

  void cut_into_segments() {
    std::vector<Segment>& segments = result_.segments;
    const std::vector<NodeGroup> groups = gather_nodes();
    order_.clear();
    for (const NodeGroup& group : groups) {
      bool ended = true;
      for (const NodeId id : group.nodes) {
        const std::vector<int> asked = asked_inputs({graph_, id});
        const bool hosted = is_hosted(graph_.nodes[id]);
        if (ended || hosted || !asked.empty() || graph_.nodes[id].annotations.find<Overwrites>() != nullptr)
          segments.push_back({.is_hosted = hosted});
        for (const int input : asked) read_back(id, input);
        add(id);
        // A segment ends with a node that updates state, so that no fusion moves a reader of it past that node.
        ended = hosted || graph_.nodes[id].has_side_effects || (!asked.empty() && session_.backends.has_device());
      }
    }
  }

  void add(NodeId id) {
    Segment& segment = result_.segments.back();
    segment.nodes.push_back(order_.emplace_back(id));
    graph_.nodes[id].annotations.erase<PreparedWhenRun>();
    if (const auto* append = graph_.nodes[id].annotations.find<Append>()) segment.appends.push_back(*append);
  }

  void read_back(NodeId reader, int input) {
    const TensorId source = graph_.nodes[reader].inputs[input];
    Node node = read_back_node();
    node.inputs = {source};
    node.outputs = {graph_.add(Tensor(graph_.tensors[source]))};
    graph_.tensors.back().annotations.set(FoldedFromShapes{});
    node.annotations.set(*graph_.nodes[reader].annotations.find<Origin>());
    graph_.nodes[reader].inputs[input] = node.outputs[0];
    graph_.nodes[reader].annotations.set(TiedToHost{"its shape or kernel depends on values of the run"});
    const NodeId id = graph_.add(std::move(node));
    is_size_.push_back(false);
    result_.segments.back().read_backs.push_back(id);
    result_.segments.back().asking = reader;
    add(id);
  }

  /// Finds what runs and what has a Value, and returns the tensors that go from one segment to another.
  std::vector<TensorId> find_values() {
    std::vector<bool>& has_value = result_.has_value;
    std::vector<bool>& is_read = result_.is_read;
    for (const Tensor& tensor : graph_.tensors) has_value.push_back(tensor.is_variable);
    for (const TensorId id : graph_.outputs) has_value[id] = true;
    for (const auto& [alias, owner] : result_.in_place.aliases) has_value[alias] = has_value[owner] = true;
    is_read = has_value;
    for (const TensorId id : graph_.inputs) has_value[id] = true;
    result_.is_appended_to.resize(graph_.tensors.size());
    std::vector<bool> is_shape_only(graph_.tensors.size());
    for (const Segment& segment : result_.segments) {
      for (const Append& append : segment.appends)
        is_shape_only[append.joined] = result_.is_appended_to[append.before] = true;
    }

    std::vector<TensorId> crossing;
    std::vector<const Segment*> last_reader(graph_.tensors.size());
    for (auto segment = result_.segments.rbegin(); segment != result_.segments.rend(); ++segment) {
      for (const NodeId id : backwards(segment->nodes)) {
        const Node& node = graph_.nodes[id];
        bool runs = node.has_side_effects || segment->is_hosted;
        for (const TensorId output : node.outputs) {
          const bool crosses = last_reader[output] != nullptr && last_reader[output] != &*segment && !is_size_[output];
          if (crosses) crossing.push_back(output);
          has_value[output] = has_value[output] || crosses || segment->is_hosted;
          if (has_value[output] && !is_shape_only[output]) segment->results.push_back(output);
          runs = runs || (is_read[output] && !is_shape_only[output]);
        }
        if (!runs || (!node.outputs.empty() && is_size_[node.outputs[0]])) continue;
        segment->running.push_back(id);
        for (const TensorId input : node.inputs) {
          if (input == kNoTensor) continue;
          is_read[input] = true;
          has_value[input] = has_value[input] || segment->is_hosted;
          if (last_reader[input] == nullptr) last_reader[input] = &*segment;
        }
      }
      std::ranges::reverse(segment->running);
    }
    return crossing;
  }

  const Session& session_;
  CompiledGraph& result_;
  Graph& graph_;
  std::vector<NodeId> order_;
  std::vector<bool>& is_size_ = result_.is_size;
};

}  // namespace

std::shared_ptr<CompiledModel> make_compiled_model() { return std::make_shared<CompiledModel>(); }

CompiledModel::Registered CompiledModel::registered_in(const Session& session) {
  Registered names;
  for (const CustomOperator& custom : session.custom_operators)
    names.emplace_back(custom.name, static_cast<bool>(custom.shapes));
  return names;
}

std::shared_ptr<const Module> CompiledModel::runnable_module(const Session& session) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = lowered_.try_emplace(registered_in(session));
  const auto is_registered = [&](const Node& node) { return session.find_custom_operator(node) != nullptr; };
  try {
    std::optional<Module> lowered = is_new ? lower_custom_operators(*session.module, is_registered) : std::nullopt;
    if (is_new && has_attention_composites(*session.module)) {
      if (!lowered) lowered = *session.module;
      in_module(*session.module, [&] { raise_cached_attention(*lowered); });
    }
    if (lowered) entry->second = std::make_shared<const Module>(std::move(*lowered));
  } catch (...) {
    lowered_.erase(entry);
    throw;
  }
  return entry->second ? entry->second : session.module;
}

std::shared_ptr<const CompiledGraph> CompiledModel::graph(const Session& session, const GraphRequest& request,
                                                          const Shapes& shapes) {
  std::vector<int> ranks;
  for (const Shape& shape : shapes) ranks.push_back(rank_of(shape));
  const Key key{request,
                ranks,
                registered_in(session),
                session.backends.sole_backend(),
                session.backends.has_device(),
                GraphCompiler::has_host(session),
                session.may_round};
  std::unique_lock lock(mutex_);
  if (const auto found = graphs_.find(key); found != graphs_.end()) return found->second;
  // Compiling calls the application's shape functions, which may wait for a thread that waits here.
  lock.unlock();
  const auto result = std::make_shared<CompiledGraph>();
  GraphCompiler(session, *result).compile(request, shapes);
  lock.lock();
  return graphs_.try_emplace(key, result).first->second;
}

}  // namespace hone
