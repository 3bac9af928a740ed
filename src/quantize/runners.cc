#include "quantize/runners.h"

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "graph/topology.h"
#include "ops/schema/registry.h"
#include "ops/schema/tensor_keys.h"
#include "quantize/constants.h"

namespace hone {
namespace {

void feed(Program& program, const Sample& sample) {
  for (std::size_t position = 0; position < sample.size(); ++position) {
    const Tensor& given = sample[position];
    const Tensor& input = program.graph().tensors[program.graph().inputs[position]];
    const Bytes data =
        input.type == given.type ? given.data : quantize_constant(given, input.type, input.quantization).data;
    std::ranges::copy(data.view(), program.input(position).bytes().begin());
  }
}

}  // namespace

void seed_random_nodes(Module& module) {
  // One seed serves all, because a rewrite keeps nothing by which two random nodes could be told apart.
  for (Graph& graph : module.graphs) {
    for (Node& node : graph.nodes) {
      const Operator* declared = find_operator(node);
      const bool is_random = declared != nullptr && declared->has_option(opt::seed.name);
      if (is_random && node.options.get(opt::seed) == 0) node.options.set(opt::seed, 1);
    }
  }
}

AnswerRunner::AnswerRunner(Module module, int graph, int threads)
    : session_(Session::of(module, cpu_backend(), threads)), graph_(graph) {
  seed_random_nodes(module);
  session_.module = std::make_shared<const Module>(std::move(module));
}

std::vector<Tensor> AnswerRunner::run(const Sample& sample) {
  const Shapes shapes = shapes_of(sample);
  if (!program_) program_.emplace(session_, ProgramOptions{graph_, shapes_ = shapes});
  if (shapes != shapes_) program_->reshape(shapes);
  shapes_ = shapes;
  feed(*program_, sample);
  program_->run();
  std::vector<Tensor> outputs;
  for (const TensorId id : program_->graph().outputs) {
    const Tensor& form = program_->graph().tensors[id];
    const Value& value = program_->output(outputs.size());
    const Tensor output{.name = form.name,
                        .type = form.type,
                        .shape = value.shape(),
                        .quantization = form.quantization,
                        .data = Bytes(std::vector(value.bytes().begin(), value.bytes().end()))};
    outputs.push_back(output.is_quantized() && !is_float(output.type) ? dequantize_constant(output) : output);
  }
  return outputs;
}

Tracer::Tracer(const Module& module, int graph, int threads, Viewer view)
    : module_(module), graph_(graph), view_(std::move(view)), session_(Session::of(module, cpu_backend(), threads)) {}

void Tracer::resize() {
  program_.reset();
  Module module = module_;
  seed_random_nodes(module);
  stand_ins_ = in_module(module_, [&] { return thin_attention(module, graph_, shapes_); });
  const auto is_hidden = [this](int graph, TensorId id) {
    return graph == graph_ && stand_ins_.contains(id) && !stand_ins_.at(id).is_result;
  };

  Watch watch{std::vector<std::vector<TensorId>>(module.graphs.size())};
  for (int index = 0; index < std::ssize(module.graphs); ++index) {
    Graph graph = module.graphs[index];
    for (const auto& entry : index == graph_ ? stand_ins_ : decltype(stand_ins_)())
      graph.outputs.push_back(entry.second.tensor);
    std::vector<NodeId> order = execution_order(graph);
    std::erase_if(order, [&](NodeId id) {
      return !graph.nodes[id].outputs.empty() && is_hidden(index, graph.nodes[id].outputs[0]);
    });
    for (const NodeId id : order) {
      for (const TensorId output : graph.nodes[id].outputs) {
        const DataType type = graph.tensors[output].type;
        if (type == DataType::kFloat32 || (index == graph_ && type != DataType::kResource))
          watch.tensors[index].push_back(output);
      }
    }
    if (index == graph_) order_ = std::move(order);
  }
  watch.see = [this, is_hidden](int graph, Program& program) {
    if (view_)
      view_(graph, [&](TensorId id) { return program.find(is_hidden(graph, id) ? stand_ins_.at(id).tensor : id); });
  };
  session_.module = std::make_shared<const Module>(std::move(module));
  session_.compiled = make_compiled_model();
  session_.watch = std::make_shared<const Watch>(std::move(watch));
  program_.emplace(session_, ProgramOptions{graph_, shapes_});
}

void Tracer::run(const Sample& sample) {
  if (Shapes shapes = shapes_of(sample); !program_ || shapes != shapes_) {
    shapes_ = std::move(shapes);
    resize();
  }
  feed(*program_, sample);
  program_->run();
}

}  // namespace hone
