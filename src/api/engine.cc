#include "hone/engine.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "api/model_access.h"
#include "backends/backends.h"
#include "base/text.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "runtime/program.h"

namespace hone {
namespace {

using Ports = std::vector<Signature::Port>;

template <class Item, class NameOf>
std::size_t find_by_name(const std::vector<Item>& items, std::string_view name, std::string_view kind, NameOf name_of) {
  if (const auto found = std::ranges::find(items, name, name_of); found != items.end()) return found - items.begin();
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), [&](const Item& item) { return quote(item.*name_of); });
  fail("there is no {} {}; the model has {}", kind, quote(name), names.empty() ? "none" : join(names, ", "));
}

/// The signature that the options choose, or one made of the first graph's tensors; then the extra outputs.
Signature entry_point(const Module& module, const EngineOptions& options) {
  Signature entry;
  if (options.signature.empty()) {
    for (const TensorId id : module.main().inputs) entry.inputs.push_back({module.main().tensors[id].name, id});
    for (const TensorId id : module.main().outputs) entry.outputs.push_back({module.main().tensors[id].name, id});
  } else {
    entry = module.signatures[find_by_name(module.signatures, options.signature, "signature", &Signature::key)];
  }
  const Graph& graph = module.graphs[entry.graph];
  for (const Signature::Port& port : entry.inputs) {
    require(std::ranges::count(graph.inputs, port.tensor) > 0, "the signature's input {} is no input of its graph",
            quote(port.name));
  }
  for (const std::string& name : options.extra_outputs) {
    const auto found = std::ranges::find(graph.tensors, name, &Tensor::name);
    require(found != graph.tensors.end(), "there is no tensor {} to make an output of", quote(name));
    entry.outputs.push_back({name, static_cast<TensorId>(found - graph.tensors.begin())});
  }
  return entry;
}

std::vector<TensorId> kept_tensors(const Graph& graph, const Signature& entry, bool all) {
  std::vector<TensorId> kept;
  const std::set outputs(graph.outputs.begin(), graph.outputs.end());
  for (const Signature::Port& port : entry.outputs) {
    if (!outputs.contains(port.tensor)) kept.push_back(port.tensor);
  }
  for (const NodeId id : all ? execution_order(graph) : std::vector<NodeId>()) {
    kept.insert(kept.end(), graph.nodes[id].outputs.begin(), graph.nodes[id].outputs.end());
  }
  return kept;
}

void check_position(std::size_t position, std::size_t count, std::string_view kind) {
  require(position < count, "there is no {} {}: the model has {}", kind, position, count);
}

void check_memory(const TensorInfo& info, std::size_t size, std::span<const std::byte> memory) {
  require(!info.size_depends_on_data, "{} cannot be bound: its size depends on data", quote(info.name));
  require(memory.size() == size, "{} needs {} bytes, and is given {}", quote(info.name), size, memory.size());
  const std::size_t alignment = std::clamp<std::size_t>(element_size(info.type), 1, 8);
  require(reinterpret_cast<std::uintptr_t>(memory.data()) % alignment == 0,
          "the memory for {} must be aligned to {} bytes", quote(info.name), alignment);
}

}  // namespace

struct Engine::State {
  State(Model source, const EngineOptions& options)
      : model(std::move(source)),
        session(open_session(ModelAccess::module(model), options, ModelAccess::state(model).weights)),
        entry(in_module(*session.module, [&] { return entry_point(*session.module, options); })),
        kept(kept_tensors(stated(), entry, options.keep_all_tensors)) {
    session.compiled = ModelAccess::state(model).compiled;
    for (const CustomOperator& custom : options.custom_operators) {
      require(static_cast<bool>(custom.run), "the custom operator {} has no run function", quote(custom.name));
    }
    if (options.shares_variables_with != nullptr)
      session.memory = options.shares_variables_with->state_->session.memory;
    ProgramOptions chosen{entry.graph, graph_shapes(options.input_shapes), kept};
    in_module(*session.module, [&] { chosen.state = state_positions(options.state); });
    program = std::make_unique<Program>(session, chosen);
    for (const auto& [output, input] : chosen.state) first_shapes[stated().inputs[input]] = chosen.input_shapes[input];
    for (const Signature::Port& port : entry.inputs) inputs.emplace_back(describe(port.tensor)).name = port.name;
    for (const Signature::Port& port : entry.outputs) outputs.emplace_back(describe(port.tensor)).name = port.name;
    for (const auto& [id, shape] : first_shapes) to_clear.insert(id);
  }

  /// The graph as the model states it.
  const Graph& stated() const { return session.module->graphs[entry.graph]; }

  Shapes graph_shapes(const Shapes& port_shapes) const {
    require(port_shapes.empty() || port_shapes.size() == entry.inputs.size(), "{} shapes are given for {} inputs",
            port_shapes.size(), entry.inputs.size());
    Shapes shapes;
    for (const TensorId id : stated().inputs) {
      // The ports are nearly always in the graph's order.
      const std::size_t guess = shapes.size();
      const std::size_t port =
          guess < entry.inputs.size() && entry.inputs[guess].tensor == id
              ? guess
              : std::ranges::find(entry.inputs, id, &Signature::Port::tensor) - entry.inputs.begin();
      shapes.push_back(port < port_shapes.size() ? port_shapes[port] : stated().tensors[id].shape);
    }
    return shapes;
  }

  std::vector<std::pair<int, int>> state_positions(const std::vector<StatePair>& pairs) const {
    const Graph& graph = stated();
    std::vector<std::pair<int, int>> positions;
    for (const StatePair& pair : pairs) {
      const TensorId output =
          entry.outputs[find_by_name(entry.outputs, pair.output, "output", &Signature::Port::name)].tensor;
      const TensorId input =
          entry.inputs[find_by_name(entry.inputs, pair.input, "input", &Signature::Port::name)].tensor;
      const auto from = static_cast<int>(std::ranges::find(graph.outputs, output) - graph.outputs.begin());
      const auto to = static_cast<int>(std::ranges::find(graph.inputs, input) - graph.inputs.begin());
      in_context([&] { return fmt::format("state {}", quote(pair.output + "=" + pair.input)); },
                 [&] {
                   require(from < std::ssize(graph.outputs), "its output must be one of the model's own");
                   require(graph.tensors[output].type == graph.tensors[input].type &&
                               graph.tensors[output].quantization == graph.tensors[input].quantization,
                           "the two differ in type or scale");
                   require(std::ranges::count(positions, to, &std::pair<int, int>::second) == 0,
                           "its input is named twice");
                   require(std::ranges::count(entry.outputs, input, &Signature::Port::tensor) == 0,
                           "its input is an output too");
                 });
      positions.emplace_back(from, to);
    }
    return positions;
  }

  void resize(const Shapes& port_shapes) {
    const Shapes shapes = graph_shapes(port_shapes);
    std::vector<TensorId> renewed;
    for (std::size_t position = 0; position < shapes.size(); ++position) {
      const TensorId id = stated().inputs[position];
      if (!first_shapes.contains(id) || program->input(position).shape() != shapes[position]) renewed.push_back(id);
    }
    program->reshape(shapes);
    to_clear.insert(renewed.begin(), renewed.end());
    copied_outputs.clear();
    direct_outputs.clear();
    unfused.reset();
    follow_shapes();
  }

  void follow_shapes() {
    for (auto* infos : {&inputs, &outputs}) {
      for (TensorInfo& info : *infos) follow_shape(info);
    }
  }

  void follow_shape(TensorInfo& info) const {
    const Value& found = *program->find(info.index);
    const Tensor& tensor = stated().tensors[info.index];
    const Shape& open = program->graph().tensors[info.index].signature;
    info.shape = found.shape();
    info.size_depends_on_data = !found.is_fixed();
    info.signature = found.is_fixed() || open.empty() ? open_shape(tensor) : open;
  }

  TensorInfo describe(TensorId id) const {
    if (program->find(id) != nullptr) {
      TensorInfo info = tensor_infos(stated(), {id})[0];
      follow_shape(info);
      return info;
    }
    if (!unfused) unfused = program->unfused_graph();
    TensorInfo info = tensor_infos(*unfused, {id})[0];
    if (!info.size_depends_on_data) info.signature = open_shape(stated().tensors[id]);
    return info;
  }

  /// A resize leaves the zeroing of an input until it is looked at, since the caller may be about to fill it.
  Value& value(TensorId id) const {
    Value& found = *program->find(id);
    if (!to_clear.empty() && to_clear.erase(id) > 0)
      std::ranges::fill(found.bytes(), first_shapes.contains(id) ? stated().tensors[id].reset_byte() : std::byte{0});
    return found;
  }
  Value& value(const TensorInfo& info) const { return value(info.index); }

  /// Moves a tensor to the caller's memory. The outputs that name it, but for `except`, keep their buffers.
  void bind(const TensorInfo& info, std::byte* memory, std::optional<std::size_t> except) {
    for (std::size_t position = 0; position < outputs.size(); ++position) {
      if (outputs[position].index == info.index && position != except)
        copied_outputs.try_emplace(position, value(info).bytes());
    }
    value(info).bind(memory);
  }

  void follow_run() {
    if (!first_shapes.empty()) {
      unfused.reset();
      follow_shapes();
    }
    for (TensorInfo& output : outputs) {
      if (output.size_depends_on_data) output.shape = value(output).shape();
    }
    // State that has grown can change the size of an output, which then leaves the caller's memory.
    std::erase_if(copied_outputs,
                  [&](const auto& entry) { return entry.second.size() != value(outputs[entry.first]).bytes().size(); });
    for (const auto& [position, memory] : copied_outputs)
      std::ranges::copy(value(outputs[position]).bytes(), memory.begin());
  }

  Model model;
  Session session;
  Signature entry;
  std::vector<TensorId> kept;
  std::unique_ptr<Program> program;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// Of the inputs that are state.
  std::map<TensorId, Shape> first_shapes;
  mutable std::set<TensorId> to_clear;
  mutable std::optional<Graph> unfused;
  /// Bound outputs. A node writes a direct one, given here by tensor and position; the others are filled after a run.
  std::map<TensorId, std::size_t> direct_outputs;
  std::map<std::size_t, std::span<std::byte>> copied_outputs;
};

Engine::Engine(const Model& model, const EngineOptions& options) : state_(std::make_unique<State>(model, options)) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

const std::vector<TensorInfo>& Engine::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return state_->outputs; }

std::size_t Engine::find_input(std::string_view name) const {
  return find_by_name(inputs(), name, "input", &TensorInfo::name);
}
std::size_t Engine::find_output(std::string_view name) const {
  return find_by_name(outputs(), name, "output", &TensorInfo::name);
}

std::span<std::byte> Engine::input(std::size_t position) {
  check_position(position, inputs().size(), "input");
  return state_->value(inputs()[position]).bytes();
}

std::span<const std::byte> Engine::output(std::size_t position) const {
  check_position(position, outputs().size(), "output");
  const auto copied = state_->copied_outputs.find(position);
  return copied != state_->copied_outputs.end() ? copied->second : state_->value(outputs()[position]).bytes();
}

void Engine::bind_input(std::size_t position, std::span<std::byte> memory) {
  const std::size_t size = input(position).size();
  check_memory(inputs()[position], size, memory);
  state_->bind(inputs()[position], memory.data(), std::nullopt);
}

void Engine::bind_output(std::size_t position, std::span<std::byte> memory) {
  const std::size_t size = output(position).size();
  const TensorInfo& info = outputs()[position];
  check_memory(info, size, memory);
  const Graph& graph = state_->program->graph();
  const Tensor& tensor = graph.tensors[info.index];
  const bool is_written =
      !tensor.is_constant() && !tensor.is_variable && std::ranges::count(graph.inputs, info.index) == 0;
  if (is_written && state_->direct_outputs.try_emplace(info.index, position).first->second == position) {
    state_->bind(info, memory.data(), position);
  } else {
    state_->copied_outputs[position] = memory;
    std::ranges::copy(state_->value(info).bytes(), memory.begin());
  }
}

TensorInfo Engine::tensor_info(std::int32_t index) const {
  check_position(index, state_->stated().tensors.size(), "tensor");
  return state_->describe(index);
}

std::span<const std::byte> Engine::tensor(std::int32_t index) const {
  return EngineAccess::tensor(*this, index).view();
}

Bytes EngineAccess::tensor(const Engine& engine, std::int32_t index, bool will_fill) {
  const Engine::State& state = *engine.state_;
  const Graph& graph = state.stated();
  check_position(index, graph.tensors.size(), "tensor");
  const Tensor& tensor = graph.tensors[index];
  tensor.data.check_unchanged();
  if (will_fill) state.to_clear.erase(index);
  if (state.program->find(index) != nullptr) return state.value(index).as_constant();
  if (!tensor.is_constant() || tensor.sparsity)
    fail("{} is an inner tensor, whose memory is reused unless it is kept", describe_tensor(graph, index));
  return tensor.data;
}

void Engine::resize(const std::vector<Shape>& input_shapes) { state_->resize(input_shapes); }

std::vector<NodePlacement> Engine::placement() const { return state_->program->placement(); }

void Engine::run() {
  *state_->session.cancelled = false;
  while (!state_->to_clear.empty()) state_->value(*state_->to_clear.begin());
  try {
    state_->program->run();
  } catch (const Interruption&) {
    throw Cancelled("the run was cancelled");
  }
  state_->follow_run();
}

void Engine::reset() {
  state_->session.memory->reset();
  state_->program->follow_reset();
  // The next run or resize finds the other sizes.
  for (const auto& [id, shape] : state_->first_shapes) {
    state_->program->find(id)->reshape(shape);
    state_->to_clear.insert(id);
  }
  state_->follow_shapes();
}

void Engine::cancel() noexcept { *state_->session.cancelled = true; }

}  // namespace hone
