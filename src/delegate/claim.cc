#include "delegate/claim.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/text.h"
#include "graph/extract.h"
#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"

namespace hone::delegate {
namespace {

/// LiteRT has worked out no shape when it applies a delegate. So each node is tried by itself, in the order of running,
/// on a copy of the graph that gathers the shapes and the folded values.
class Claimer {
 public:
  Claimer(litert::Context& context, const SourceGraph& source, const BackendList& backends)
      : context_(context),
        order_(source.order),
        backends_(backends),
        graph_(source.graph),
        uses_(graph_, order_),
        is_folded_(graph_.nodes.size()),
        multiply_adds_(graph_.nodes.size()),
        claim_{.refusals = std::vector<std::string>(graph_.nodes.size()),
               .constant_makers = std::vector(graph_.tensors.size(), kNoNode)} {
    for (const NodeId id : source.added) {
      try_node(id);
      if (!is_claimed(id)) graph_.tensors[graph_.nodes[id].outputs[0]].annotations.set(Unreadable{claim_.refusals[id]});
    }
    for (const NodeId id : order_) try_node(id);
  }

  void exclude(const std::vector<std::string>& names) {
    const bool is_main = !names.empty() && litert::graph_index(context_) == 0;
    for (const std::string& name : names) {
      const auto has_name = [&](TensorId id) { return graph_.tensors[id].name == name; };
      for (const NodeId id : order_) {
        const Node& node = graph_.nodes[id];
        if (to_lower(op_name(node)) == to_lower(name) || std::ranges::any_of(node.outputs, has_name) ||
            (is_main && name == fmt::format("#{}", id))) {
          claim_.refusals[id] = "it is excluded by " + quote(name);
        }
      }
    }
  }

  /// Giving up a partition can cut the others anew, so this goes on until all are wanted.
  Claim settle(int max_partitions) && {
    do {
      leave_constants_to_their_readers();
      claim_.nodes = order_;
      std::erase_if(claim_.nodes, [&](NodeId id) { return !is_claimed(id); });
    } while (gives_up_partitions(max_partitions));
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      const auto stays = [&](NodeId reader) { return !is_claimed(reader); };
      claim_.is_read_by_litert.push_back(uses_.is_graph_output(id) || std::ranges::any_of(uses_.consumers(id), stays));
    }
    return std::move(claim_);
  }

 private:
  bool is_claimed(NodeId id) const { return claim_.refusals[id].empty(); }

  void try_node(NodeId id) {
    try {
      check_operands({graph_, id});
      prepare_alone(id);
    } catch (const Error& error) {
      // Whoever reports it names the node.
      claim_.refusals[id] = without_node(error.what(), graph_, id);
    }
  }

  void check_operands(const NodeView& view) const {
    const Node& node = view.node();
    if (const auto* flaw = node.annotations.find<Unreadable>()) fail("{}", flaw->reason);
    if (find_operator(node) == nullptr) fail("{}", why_unsupported(view));
    for (const auto* list : {&node.inputs, &node.outputs, &node.intermediates}) {
      for (const TensorId id : *list) {
        if (id == kNoTensor) continue;
        const Tensor& tensor = graph_.tensors[id];
        if (const auto* flaw = tensor.annotations.find<Unreadable>())
          fail("{}: {}", describe_tensor(graph_, id), flaw->reason);
        // LiteRT orders partitions by their inputs and outputs, and knows nothing of state.
        const std::vector<NodeId>& users = uses_.consumers(id);
        if (tensor.is_variable && !users.empty() && users.front() != users.back())
          fail("it shares the state in {} with another node", describe_tensor(graph_, id));
      }
    }
    if (find_variant(view) == nullptr) fail("{}", why_unsupported(view));
  }

  void prepare_alone(NodeId id) {
    Module module{.graphs = {extract(graph_, {&id, 1}).graph}};
    validate(module);
    Graph& alone = module.main();
    infer_shapes(alone);
    const std::vector<TensorId> results = alone.nodes[0].outputs;
    const std::vector<TensorId>& targets = graph_.nodes[id].outputs;
    const auto keep_results = [&] {
      for (std::size_t index = 0; index < results.size(); ++index)
        graph_.tensors[targets[index]] = alone.tensors[results[index]];
    };
    keep_results();

    bool is_open = false;
    bool depends_on_data = false;
    Shapes shapes;
    for (const TensorId input : alone.inputs) {
      shapes.push_back(alone.tensors[input].shape);
      is_open = is_open || !alone.tensors[input].has_fixed_shape();
      depends_on_data = depends_on_data || alone.tensors[input].size_depends_on_data;
    }
    fix_input_shapes(alone, shapes);
    try {
      if (fold_constants(alone, FoldFor::kRun) > 0) {
        if (depends_on_data) return;
        keep_results();
        note_folded(id);
        return;
      }
    } catch (const Error&) {
      // An open axis has the stand-in size 1, which need not fit.
      if (!is_open) throw;
      require(has_host(), "no backend can be asked before its sizes are known");
      return;
    }
    try_kernels(id, {alone, 0});
  }

  void note_folded(NodeId id) {
    is_folded_[id] = true;
    for (const TensorId output : graph_.nodes[id].outputs) {
      if (graph_.tensors[output].annotations.find<FoldedFromShapes>() == nullptr) claim_.constant_makers[output] = id;
    }
  }

  bool has_host() const {
    return std::ranges::any_of(backends_.entries, [](const auto& entry) { return !entry.backend->handover(); });
  }

  void try_kernels(NodeId id, const NodeView& node) {
    const auto is_unsized = [&](TensorId output) { return node.graph().tensors[output].size_depends_on_data; };
    if (node.node().annotations.find<PreparedWhenRun>() != nullptr ||
        std::ranges::any_of(node.node().outputs, is_unsized)) {
      require(has_host(), "it needs values that only a run gives, and no backend of the host is listed");
      return;
    }
    prepare_reference(node);
    multiply_adds_[id] = multiply_adds(node);
    if (has_host()) return;
    std::vector<NodePlacement::Refusal> refusals;
    for (const BackendList::Entry& entry : backends_.entries) {
      const std::optional<std::string> reason = entry.backend->declines(node);
      if (!reason) return;
      refusals.push_back({entry.name, *reason});
    }
    fail("{}", format_refusals(refusals));
  }

  /// LiteRT and its other delegates can then see that they are constants.
  void leave_constants_to_their_readers() {
    for (const NodeId id : order_ | std::views::reverse) {
      if (!is_folded_[id] || !is_claimed(id)) continue;
      bool is_read = false;
      bool is_read_here = false;
      for (const TensorId output : graph_.nodes[id].outputs) {
        for (const NodeId reader : uses_.consumers(output)) {
          is_read = true;
          is_read_here = is_read_here || is_claimed(reader);
        }
      }
      if (is_read && !is_read_here) claim_.refusals[id] = "only nodes that stay read its constant result";
    }
  }

  bool gives_up_partitions(int most) {
    struct Candidate {
      /// Multiply-adds, then nodes that compute.
      std::pair<std::int64_t, int> size;
      std::span<const NodeId> nodes;
    };
    std::vector<Candidate> candidates;
    for (const litert::NodeGroup& group : litert::preview_groups(context_, claim_.nodes)) {
      Candidate& candidate = candidates.emplace_back(Candidate{.nodes = view(group.nodes)});
      for (const NodeId id : candidate.nodes) {
        candidate.size.first += multiply_adds_[id];
        candidate.size.second += is_folded_[id] ? 0 : 1;
      }
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::size);
    claim_.partitions = static_cast<int>(candidates.size());

    bool gave_up = false;
    for (int rank = 1; rank < claim_.partitions; ++rank) {
      const bool is_idle = candidates[rank].size.second == 0;
      if (!is_idle && (most == 0 || rank < most)) continue;
      for (const NodeId id : candidates[rank].nodes) {
        claim_.refusals[id] = is_idle ? "its partition would hold only constants"
                                      : fmt::format("its partition is not among the {} largest", most);
      }
      gave_up = true;
    }
    return gave_up;
  }

  litert::Context& context_;
  const std::vector<NodeId>& order_;
  const BackendList& backends_;
  Graph graph_;
  Uses uses_;
  /// From constants, or from the present shapes.
  std::vector<bool> is_folded_;
  std::vector<std::int64_t> multiply_adds_;
  Claim claim_;
};

}  // namespace

Claim claim_nodes(litert::Context& context, const SourceGraph& source, const Settings& settings,
                  const BackendList& backends) {
  Claimer claimer(context, source, backends);
  claimer.exclude(settings.exclusions);
  return std::move(claimer).settle(settings.max_partitions);
}

}  // namespace hone::delegate
