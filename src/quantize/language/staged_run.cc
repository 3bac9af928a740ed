#include "quantize/language/staged_run.h"

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "graph/extract.h"
#include "runtime/program.h"

namespace hone::language {

StagedRun::StagedRun(const Module& module, std::span<const NodeId> order, const Windows& windows, int threads)
    : module_(module), order_(order), threads_(threads), needed_until_(module.main().tensors.size()) {
  const Graph& graph = module.main();
  for (std::size_t position = 0; position < order.size(); ++position) {
    for (const TensorId id : graph.nodes[order[position]].inputs) {
      if (id != kNoTensor) needed_until_[id] = position + 1;
    }
  }
  const DecoderPorts ports(graph);
  std::map<std::size_t, Bytes> zeros;
  for (const std::vector<std::int32_t>& tokens : windows) {
    const auto count = static_cast<std::int32_t>(tokens.size());
    const DecoderStep step{tokens, 0, count, ports.has_capacity ? count : 0};
    const Shapes shapes = ports.input_shapes(graph, step);
    std::map<TensorId, Held>& live = live_.emplace_back();
    for (std::size_t input = 0; input < shapes.size(); ++input) {
      const DataType type = graph.tensors[graph.inputs[input]].type;
      std::vector<std::byte> bytes(stored_bytes(type, element_count(shapes[input])));
      const bool is_cache = ports.roles[input] == DecoderPorts::Role::kCache;
      if (!is_cache) ports.fill(input, type, step, bytes);
      const Bytes data(std::move(bytes));
      live[graph.inputs[input]] = {shapes[input], is_cache ? zeros.try_emplace(data.size(), data).first->second : data};
    }
  }
}

void StagedRun::run_until(std::size_t position) {
  if (position <= done_) return;
  Extract stage = extract(module_.main(), order_.subspan(done_, position - done_));
  std::erase_if(stage.graph.outputs, [&](TensorId id) { return needed_until_[stage.sources[id]] <= position; });
  Module module{.graphs = {stage.graph}};
  module.graphs.insert(module.graphs.end(), module_.graphs.begin() + 1, module_.graphs.end());
  std::optional<Program> program;
  for (std::map<TensorId, Held>& live : live_) {
    Shapes shapes;
    for (const TensorId id : stage.graph.inputs) shapes.push_back(live.at(stage.sources[id]).shape);
    if (program) program->reshape(shapes);
    if (!program) program.emplace(Session::of(module, cpu_backend(), threads_), ProgramOptions{.input_shapes = shapes});
    for (std::size_t input = 0; input < shapes.size(); ++input) {
      const Bytes& data = live.at(stage.sources[stage.graph.inputs[input]]).data;
      std::copy_n(data.data(), data.size(), program->input(input).address());
    }
    program->run();
    for (std::size_t output = 0; output < stage.graph.outputs.size(); ++output) {
      const Value& result = program->output(output);
      live[stage.sources[stage.graph.outputs[output]]] = {result.shape(), Bytes::copy_of(result.bytes())};
    }
    std::erase_if(live, [&](const auto& entry) { return needed_until_[entry.first] <= position; });
  }
  done_ = position;
}

}  // namespace hone::language
