#include "runtime/program.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/platform/pages.h"
#include "base/platform/stopwatch.h"
#include "base/text.h"
#include "graph/extract.h"
#include "ops/schema/control_flow.h"
#include "ops/schema/registry.h"

namespace hone {
namespace {

/// Names at once all that is missing from a graph and from those that it calls.
void require_runnable(const Session& session, const GraphRequest& request) {
  const Module& module = *session.module;
  std::vector<int> graphs = {request.graph};
  std::vector<bool> seen(module.graphs.size());
  std::vector<std::string> failures;
  for (std::size_t next = 0; next < graphs.size(); ++next) {
    const int index = graphs[next];
    if (seen[index]) continue;
    seen[index] = true;
    const Graph& graph = module.graphs[index];
    std::vector<NodeId> nodes = execution_order(graph, next == 0 ? request.kept : std::vector<TensorId>());
    std::erase_if(nodes, [&](NodeId id) { return session.find_custom_operator(graph.nodes[id]) != nullptr; });
    for (const NodeId id : nodes) {
      for (const int callee : called_graphs(graph.nodes[id])) graphs.push_back(callee);
    }
    try {
      in_graph(index, [&] { require_supported(graph, nodes); });
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (!failures.empty()) fail("{}", join(failures, "\n  "));
}

void check_input_shapes(const Graph& graph, const Shapes& shapes) {
  require(shapes.size() == graph.inputs.size(), "{} shapes are given for {} inputs", shapes.size(),
          graph.inputs.size());
  for (std::size_t position = 0; position < shapes.size(); ++position) {
    in_context([&] { return "input " + quote(graph.tensors[graph.inputs[position]].name); },
               [&] {
                 require(rank_of(shapes[position]) <= kMaxRank, "rank {} is past the limit of {}",
                         shapes[position].size(), kMaxRank);
                 for (const std::int32_t size : shapes[position]) to_size(size);
                 element_count(shapes[position]);
               });
  }
}

GraphRequest with_watched(GraphRequest request, const Session& session) {
  if (session.watch) std::ranges::copy(session.watch->tensors[request.graph], std::back_inserter(request.kept));
  return request;
}

}  // namespace

template <class Body>
void Program::locate_errors(const Body& body) const {
  in_context([&] { return own_context_ ? context_.session.module->source : std::string(); },
             [&] { in_graph(request_.graph, body); });
}

Program::Program(Session session, const ProgramOptions& options)
    : own_context_(std::make_unique<ExecutionContext>(std::move(session))),
      context_(*own_context_),
      files_(*context_.session.module),
      request_(with_watched({options.graph, options.kept, options.state}, context_.session)),
      is_whole_model_(!options.is_part),
      seen_resets_(context_.session.memory->resets) {
  const Module& module = *context_.session.module;
  in_module(module, [&] { require_runnable(context_.session, request_); });
  Shapes shapes = options.input_shapes;
  if (shapes.empty()) {
    for (const TensorId id : module.graphs[options.graph].inputs)
      shapes.push_back(module.graphs[options.graph].tensors[id].shape);
  }
  reshape(shapes);
}

Program::Program(ExecutionContext& context, GraphRequest request, const Shapes& shapes)
    : context_(context), request_(with_watched(std::move(request), context.session)) {
  infer(shapes);
}

void Program::adopt(std::shared_ptr<const CompiledGraph> compiled) {
  prepared_ = std::vector<Prepared>(compiled->segments.size());
  compiled_ = std::move(compiled);
  graph_ = compiled_->graph;
  for (Node& node : graph_.nodes) {
    if (node.has_side_effects) node.annotations.set(context_.session.memory->streams[*node.annotations.find<Origin>()]);
  }
  make_values();
  sizes_.emplace(*compiled_, graph_, [this](const ShapeContext& node) {
    return hosted_shapes(context_, node, {compiled_->graph, node.id()});
  });
  if (compiled_->maker)
    scheduler_.emplace(*compiled_->maker, graph_, compiled_->twin_classes, context_.session.threads);
}

void Program::make_values() {
  std::vector<std::shared_ptr<Value>> values(graph_.tensors.size());
  is_readable_.assign(values.size(), false);
  for (const auto* list : {&graph_.inputs, &graph_.outputs}) {
    for (const TensorId id : *list) is_readable_[id] = true;
  }
  std::vector<bool> is_state(values.size());
  for (const auto& [output, input] : request_.state) is_state[graph_.inputs[input]] = true;
  std::vector<bool> is_borrowed(values.size());
  for (const auto& [alias, owner] : compiled_->in_place.aliases) is_borrowed[alias] = true;
  for (const auto& [handle, read] : compiled_->in_place.variables) {
    const TensorId id = graph_.nodes[read].outputs[0];
    values[id] = {context_.session.memory, &variable_named_by(graph_.nodes[handle], *context_.session.memory)};
    is_borrowed[id] = true;
  }
  buffers_.clear();
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (!compiled_->has_value[id] || is_borrowed[id]) continue;
    const Tensor& tensor = graph_.tensors[id];
    // Compiling for other ranks moves nothing that the caller holds.
    if (is_readable_[id] && !storage_.values.empty()) values[id] = storage_.values[id];
    if (tensor.is_variable) values[id] = context_.variable_tensor(request_.graph, id);
    if (!values[id])
      values[id] = tensor.is_constant() ? std::make_shared<Value>(tensor) : std::make_shared<Value>(tensor.type);
    if (!tensor.is_constant()) buffers_.emplace_back(id, is_state[id]);
    is_readable_[id] = is_readable_[id] || tensor.is_variable;
  }
  for (const auto& [alias, owner] : compiled_->in_place.aliases) values[alias] = values[owner];
  storage_.values = std::move(values);
  storage_.use(graph_);
  for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
    if (compiled_->is_size[id]) storage_.places[id] = {.is_outside = true, .may_lend = false};
  }
  spares_.assign(request_.state.size(), Value(DataType::kFloat32));
}

void Program::infer(const Shapes& shapes) {
  locate_errors([&] {
    check_input_shapes(context_.session.module->graphs[request_.graph], shapes);
    const auto has_rank = [&](TensorId id, const Shape& shape) {
      return graph_.tensors[id].shape.size() == shape.size();
    };
    if (!compiled_ || !std::ranges::equal(graph_.inputs, shapes, has_rank))
      adopt(context_.session.compiled->graph(context_.session, request_, shapes));
    has_buffers_ = false;
    for (std::size_t position = 0; position < shapes.size(); ++position)
      sizes_->set_shape(graph_.inputs[position], shapes[position]);
    for (std::size_t index = 0; index < prepared_.size(); ++index) {
      const Segment& segment = compiled_->segments[index];
      Prepared& prepared = prepared_[index];
      // What the last run found out no longer holds.
      for (const NodeId id : segment.read_backs) show_value(graph_.nodes[id].outputs[0], {});
      if (segment.is_hosted && prepared.varies) sizes_->invalidate(segment.nodes[0]);
      const bool was_stale = std::exchange(prepared.is_stale, true);
      prepared.is_stale = sizes_->update(segment.nodes) || was_stale;
      prepared.varies = !std::ranges::all_of(segment.nodes, [&](NodeId id) { return sizes_->is_settled(id); });
    }
    shapes_ = shapes;
  });
}

void Program::size_buffers() {
  locate_errors([&] {
    std::uint64_t bytes = 0;
    for (const auto& [id, is_state] : buffers_) bytes += graph_.tensors[id].byte_size();
    check_working_memory(bytes);
    for (std::size_t index = 0; own_context_ && index < prepared_.size(); ++index) {
      const Segment& segment = compiled_->segments[index];
      if (prepared_[index].is_stale && (segment.is_hosted || !prepared_[index].varies))
        prepare(segment, prepared_[index]);
    }
    for (const auto& [id, is_state] : buffers_) {
      const Tensor& tensor = graph_.tensors[id];
      storage_.values[id]->reshape(tensor.shape, !tensor.size_depends_on_data && !is_state);
    }
    has_buffers_ = true;
  });
}

void Program::reshape(const Shapes& shapes) {
  const bool was_ready = compiled_ != nullptr;
  const Shapes before = shapes_;
  try {
    context_.inferred_calls = 0;
    infer(shapes);
    size_buffers();
  } catch (...) {
    context_.inferred_calls = 0;
    if (was_ready) infer(before);
    throw;
  }
  for (const auto& [id, is_state] : buffers_) {
    Value& value = *storage_.values[id];
    if (!is_state) value.detach();
    if (graph_.tensors[id].is_constant()) std::ranges::copy(graph_.tensors[id].data.view(), value.address());
  }
  clear_variable_tensors();
  sync_files();
}

void Program::prepare(const Segment& segment, Prepared& prepared) {
  if (segment.is_hosted && !prepared.action.run) {
    const NodeView node(graph_, segment.nodes[0]);
    ValueList in;
    ValueList out;
    for (const TensorId id : node.node().inputs) in.push_back(id == kNoTensor ? nullptr : storage_.values[id].get());
    for (const TensorId id : node.node().outputs) out.push_back(storage_.values[id].get());
    prepared.action = hosted_action(context_, node, in, out);
  } else if (!segment.is_hosted) {
    std::vector<NodeId> nodes = segment.running;
    for (const NodeId id : segment.read_backs) {
      if (NodeView(graph_, id).output().is_constant()) std::erase(nodes, id);
    }
    if (scheduler_) {
      prepared.plan.place(scheduler_->steps(nodes, segment.results, sizes_->revisions()), segment.results, storage_,
                          context_);
    } else {
      share_out(segment, nodes, prepared);
    }
  }
  prepared.is_stale = false;
  prepared.was_prepared = true;
}

void Program::share_out(const Segment& segment, std::span<const NodeId> nodes, Prepared& prepared) {
  Extract part = extract(graph_, nodes);
  std::erase_if(part.graph.outputs, [&](TensorId id) { return !storage_.values[part.sources[id]]; });
  for (const TensorId id : segment.results) {
    if (!compiled_->is_size[id]) continue;
    part.graph.outputs.push_back(part.graph.add(graph_.tensors[id]));
    part.sources.push_back(id);
  }
  for (Tensor& tensor : part.graph.tensors) tensor.signature.clear();
  // Or a node whose every input was read back would be folded.
  if (!nodes.empty() && nodes.back() == segment.asking) part.graph.nodes.back().has_side_effects = true;
  prepared.partitions = {};
  prepared.partitions = compile_partitions(std::move(part.graph), request_.graph, context_.session,
                                           is_whole_model_ && prepared_.size() == 1);
  const Graph& own = prepared.partitions.graph;
  prepared.storage.values.assign(own.tensors.size(), nullptr);
  for (const auto* list : {&own.inputs, &own.outputs}) {
    for (const TensorId id : *list) prepared.storage.values[id] = storage_.values[part.sources[id]];
  }
  prepared.storage.use(own);
  std::vector<const Step*> steps;
  for (const Step& step : prepared.partitions.steps) steps.push_back(&step);
  prepared.plan.place(steps, own.outputs, prepared.storage, context_);
}

void Program::show_value(TensorId id, const Bytes& value) {
  storage_.places[id] = {.is_outside = value.present()};
  sizes_->set_value(id, value);
}

void Program::resolve_sizes(const Segment& segment, Prepared& prepared) {
  const auto read_back = [&] {
    bool is_news = false;
    for (const NodeId id : segment.read_backs) {
      const NodeView node(graph_, id);
      const Bytes& shown = node.output().data;
      if (!shown.present() && !sizes_->asks_for(segment.asking, node.output_id())) continue;
      const std::span<const std::byte> bytes = storage_.values[node.input_id(0)]->bytes();
      if (shown.present() && std::ranges::equal(shown.view(), bytes)) continue;
      show_value(node.output_id(), Bytes::copy_of(bytes));
      is_news = true;
    }
    return is_news;
  };
  bool is_stale = std::exchange(prepared.is_stale, true);
  read_back();
  do is_stale = sizes_->update(segment.nodes) || is_stale;
  while (read_back());
  prepared.is_stale = is_stale;
  if (!prepared.is_stale) return;
  for (const NodeId id : segment.nodes)
    NodeView(graph_, id).blame([&] {
      require(sizes_->is_settled(id), "its sizes or settings must not be a variable");
    });
  for (const TensorId id : segment.results) {
    const auto buffer = std::ranges::lower_bound(buffers_, std::pair(id, false));
    Value& value = *storage_.values[id];
    if (buffer == buffers_.end() || buffer->first != id || value.is_fixed()) continue;
    NodeView(graph_, compiled_->readers->producer(id)).blame([&] {
      check_working_memory(graph_.tensors[id].byte_size());
    });
    value.reshape(graph_.tensors[id].shape);
  }
}

void Program::run_hosted(const Segment& segment, const Prepared& prepared) {
  const NodeView node(graph_, segment.nodes[0]);
  const std::optional<Stopwatch> watch = context_.profiler ? std::optional(Stopwatch()) : std::nullopt;
  node.blame([&] {
    ++context_.call_depth;
    prepared.action.run();
    --context_.call_depth;
    for (const TensorId id : node.node().outputs) {
      const Value& value = *storage_.values[id];
      if (value.type() == DataType::kResource) continue;
      if (prepared.varies) sizes_->set_shape(id, value.shape());
      if (value.shape() != graph_.tensors[id].shape)
        fail("a result has shape {}, but the model states {}", to_string(value.shape()),
             to_string(graph_.tensors[id].shape));
      // A variable that is only read here may have been appended to elsewhere.
      if (!compiled_->is_appended_to[id]) value.bytes();
    }
  });
  if (watch)
    context_.profiler(StepInfo::of(graph_, {.nodes = {node.id()}, .kernel = prepared.action.kernel}, watch->elapsed()));
}

void Program::follow_state() {
  const auto has_grown = [&](const auto& pair) { return input(pair.second).shape() != shapes_[pair.second]; };
  if (has_buffers_ && std::ranges::none_of(request_.state, has_grown)) return;
  Shapes shapes = shapes_;
  for (const auto& [output, position] : request_.state) shapes[position] = input(position).shape();
  context_.inferred_calls = 0;
  infer(shapes);
  size_buffers();
}

void Program::advance_state() {
  for (const Segment& segment : compiled_->segments) {
    for (const Append& append : segment.appends)
      storage_.values[append.stored]->grow_to(graph_.tensors[append.joined].shape);
  }
  const auto is_input = [&](int position) { return compiled_->readers->producer(graph_.outputs[position]) == kNoNode; };
  for (std::size_t index = 0; index < spares_.size(); ++index) {
    const auto [from, to] = request_.state[index];
    if (&output(from) != &input(to) && is_input(from)) spares_[index].assign(output(from));
  }
  for (std::size_t index = 0; index < spares_.size(); ++index) {
    const auto [from, to] = request_.state[index];
    if (&output(from) != &input(to)) input(to).assign(is_input(from) ? spares_[index] : output(from));
  }
}

void Program::run() {
  poll_interruption();
  files_.check();
  follow_reset();
  follow_state();
  locate_errors([&] {
    for (std::size_t index = 0; index < prepared_.size(); ++index) {
      const Segment& segment = compiled_->segments[index];
      Prepared& prepared = prepared_[index];
      if (prepared.varies && !segment.is_hosted) resolve_sizes(segment, prepared);
      if (prepared.is_stale) prepare(segment, prepared);
      for (const Append& append : segment.appends)
        storage_.values[append.stored]->make_room(append.axis, graph_.tensors[append.stored].shape[append.axis]);
      segment.is_hosted ? run_hosted(segment, prepared) : prepared.plan.run(context_);
    }
    if (context_.session.watch) context_.session.watch->see(request_.graph, *this);
    advance_state();
  });
  sync_files();
}

void Program::sync_files() const {
  files_.check();
  if (own_context_) context_.session.weights->sync(context_.session.backends.warn);
}

void Program::profile(const std::function<void(const StepInfo&)>& hear) {
  context_.call_depth = 0;
  context_.profiler = [&](StepInfo step) {
    step.is_called = context_.call_depth > 0;
    hear(step);
  };
  const std::unique_ptr<ExecutionContext, void (*)(ExecutionContext*)> end(
      &context_, [](ExecutionContext* context) { context->profiler = nullptr; });
  run();
}

void Program::clear_variable_tensors() {
  for (const auto& [place, value] : context_.variable_tensors)
    std::ranges::fill(value->bytes(), context_.session.module->graphs[place.first].tensors[place.second].reset_byte());
}

void Program::follow_reset() {
  const std::uint64_t resets = context_.session.memory->resets;
  if (own_context_ && std::exchange(seen_resets_, resets) != resets) clear_variable_tensors();
}

bool Program::reads_input(std::size_t position) const {
  return context_.session.watch || compiled_->is_read[graph_.inputs[position]];
}

bool Program::varies() const { return std::ranges::any_of(prepared_, &Prepared::varies); }

Graph Program::unfused_graph() const {
  Graph graph = context_.session.module->graphs[request_.graph];
  graph.outputs = graph_.outputs;
  fix_input_shapes(graph, shapes_);
  CallShapes calls(*context_.session.module,
                   [&](const ShapeContext& node) { return custom_shapes(context_.session, node); });
  infer_shapes(graph, std::ref(calls));
  return graph;
}

std::size_t Program::arena_bytes() const {
  std::size_t total = 0;
  for (const Prepared& prepared : prepared_) total = std::max(total, prepared.plan.arena_bytes());
  for (const auto& [id, is_state] : buffers_) total += round_up(storage_.values[id]->bytes().size(), kBufferAlignment);
  return total;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than calls may nest.
std::vector<NodePlacement> Program::placement() const {
  std::vector<NodePlacement> all;
  const Graph& stated = context_.session.module->graphs[request_.graph];
  for (std::size_t index = 0; index < prepared_.size(); ++index) {
    const Segment& segment = compiled_->segments[index];
    if (!prepared_[index].was_prepared) continue;
    std::vector<NodePlacement> nodes = prepared_[index].partitions.placement;
    std::set<Origin> origins;
    for (const NodeId id : scheduler_ || segment.is_hosted ? segment.running : std::vector<NodeId>()) {
      const Origin origin = *graph_.nodes[id].annotations.find<Origin>();
      if (!origins.insert(origin).second) continue;
      nodes.push_back(placement_of({stated, origin.node}, origin));
      if (!segment.is_hosted) nodes.back().backend = context_.session.backends.entries[0].name;
    }
    append_placement(all, std::move(nodes));
    for (const int position : {0, 1}) {
      const auto called =
          segment.is_hosted ? context_.called.find({*origins.begin(), position}) : context_.called.end();
      if (called != context_.called.end() && called->second) append_placement(all, called->second->placement());
    }
  }
  return all;
}

}  // namespace hone
