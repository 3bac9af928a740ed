#include "quantize/calibrate.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "base/text.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/option_keys.h"
#include "ops/registry.h"
#include "quantize/equalize.h"
#include "quantize/moments.h"
#include "quantize/range_choice.h"
#include "runtime/program.h"
#include "runtime/thread_pool.h"

namespace hone {
namespace {

/// A float tensor of one graph.
struct Watched {
  int graph;
  TensorId tensor;
  bool may_mask;
};

/// Is given each watched tensor, by its position in the list, after each run of its graph. Those of one run come on
/// several threads. It returns false for values that cannot be calibrated on.
using Visitor = std::function<bool(std::size_t position, const Shape& shape, std::span<const float> values)>;

std::vector<Watched> list_float_tensors(const Module& module) {
  std::vector<Watched> list;
  for (int index = 0; index < std::ssize(module.graphs); ++index) {
    const Graph& graph = module.graphs[index];
    const std::vector<NodeId> order = execution_order(graph);
    std::vector<bool> may_mask(graph.tensors.size());
    for (const NodeId id : backwards(order)) {
      const Node& node = graph.nodes[id];
      const Operator* declared = find_operator(node);
      const bool passes_on = declared != nullptr && !declared->linear && node.op != Op::BATCH_MATMUL &&
                             !node.outputs.empty() && may_mask[node.outputs[0]];
      for (const TensorId input : node.inputs) {
        if (input != kNoTensor && (passes_on || node.op == Op::SOFTMAX)) may_mask[input] = true;
      }
    }
    std::vector<bool> is_listed(graph.tensors.size());
    const auto add = [&](TensorId id, bool is_given) {
      if (id == kNoTensor || graph.tensors[id].type != DataType::kFloat32 || is_listed[id]) return;
      is_listed[id] = true;
      list.push_back({index, id, may_mask[id] && !is_given});
    };
    for (const TensorId id : graph.inputs) add(id, index == 0);
    for (const NodeId id : order) {
      const Node& node = graph.nodes[id];
      // Its fill is as good as a mask, and its data has been checked.
      if (node.op == Op::PADV2) may_mask[node.outputs[0]] = true;
      for (const TensorId output : node.outputs) add(output, false);
    }
    for (TensorId id = 0; id < graph.tensor_count(); ++id) {
      if (graph.tensors[id].is_variable) add(id, false);
    }
  }
  return list;
}

/// One pass over all samples, from a fresh state.
class Pass {
 public:
  Pass(const Module& module, std::span<const Watched> watched, const QuantizeOptions& options, Visitor visit)
      : module_(module),
        watched_(watched),
        options_(options),
        visit_(std::move(visit)),
        session_(Session::of(module, cpu_backend(), options.threads)),
        positions_(module.graphs.size()) {
    Watch watch{std::vector<std::vector<TensorId>>(module.graphs.size()),
                [this](int graph, Program& program) { see(graph, program); }};
    for (std::size_t position = 0; position < watched.size(); ++position) {
      watch.tensors[watched[position].graph].push_back(watched[position].tensor);
      positions_[watched[position].graph].push_back(position);
    }
    session_.watch = std::make_shared<const Watch>(std::move(watch));
    is_sound_.resize(watched.size(), 1);
    std::vector<int> counts;
    for (const std::vector<std::size_t>& own : positions_) counts.push_back(std::max(static_cast<int>(own.size()), 1));
    pool_.emplace(options.threads == 0 ? available_cores() : options.threads, counts,
                  [this](int graph, int task, int /*thread*/) {
                    if (task >= std::ssize(positions_[graph])) return;
                    const std::size_t position = positions_[graph][task];
                    const Value& value = *running_->find(watched_[position].tensor);
                    const std::span values(reinterpret_cast<const float*>(value.bytes().data()),
                                           value.bytes().size() / sizeof(float));
                    if (!values.empty()) is_sound_[position] = visit_(position, value.shape(), values) ? 1 : 0;
                  });
  }

  /// Returns the number of samples. `expected` is that of an earlier pass, or 0.
  std::int64_t run(const SampleSource& samples, std::string_view step, std::int64_t expected) {
    std::int64_t total = 0;
    const auto run_graph = [&](int graph, const SampleSource& source) {
      Program program(session_, {.graph = graph});
      std::vector<std::span<std::byte>> inputs(module_.graphs[graph].inputs.size());
      for (std::size_t position = 0; position < inputs.size(); ++position)
        inputs[position] = program.input(position).bytes();
      for (number_ = 0; source(number_, inputs); ++number_) {
        program.run();
        if (options_.progress) options_.progress(step, ++total, expected);
      }
      require(number_ > 0, "there are no calibration samples");
    };
    run_graph(0, samples);
    for (const auto& [key, source] : options_.signature_samples) {
      const auto signature = std::ranges::find(module_.signatures, key, &Signature::key);
      require(signature != module_.signatures.end(), "samples are given for the signature {}, which the model lacks",
              quote(key));
      const SampleSource& own = source;
      in_context([&] { return "signature " + quote(signature->key); }, [&] { run_graph(signature->graph, own); });
    }
    return total;
  }

 private:
  void see(int graph, Program& program) {
    running_ = &program;
    pool_->run(graph, graph + 1);
    for (const std::size_t position : positions_[graph]) {
      if (is_sound_[position] == 0) {
        fail("calibration sample {} gives NaN or infinity in {}", number_,
             describe_tensor(module_.graphs[graph], watched_[position].tensor));
      }
    }
  }

  const Module& module_;
  std::span<const Watched> watched_;
  const QuantizeOptions& options_;
  Visitor visit_;
  Session session_;
  /// By graph.
  std::vector<std::vector<std::size_t>> positions_;
  std::vector<std::uint8_t> is_sound_;
  Program* running_ = nullptr;
  std::int64_t number_ = 0;
  std::optional<ThreadPool> pool_;
};

/// A pool must keep the steps of its input, which are far too wide for the average of a whole image. A MEAN need not.
void turn_global_pools_into_means(Graph& graph) {
  for (const NodeId id : execution_order(graph)) {
    const NodeView node(graph, id);
    if (node.op() != Op::AVERAGE_POOL_2D || node.option(opt::activation) != Activation::kNone) continue;
    const Shape& sizes = open_shape(node.input(0));
    if (sizes[1] != node.option(opt::filter_h) || sizes[2] != node.option(opt::filter_w) ||
        element_count(node.output().shape, 1, 3) != 1)
      continue;
    graph.nodes[id].inputs.push_back(graph.add(make_constant(node.output().name + "/axes", {2}, Shape{1, 2})));
    graph.nodes[id].op = Op::MEAN;
    graph.nodes[id].options = Options().set(opt::keep_dims, true);
    graph.nodes[id].version = 1;
  }
}

/// Returns the number of samples, or 0 if no pass was needed.
std::int64_t equalize_channels(Module& module, std::span<const Watched> watched, const SampleSource& samples,
                               const QuantizeOptions& options) {
  std::vector<Equalizer> equalizers;
  equalizers.reserve(module.graphs.size());
  for (Graph& graph : module.graphs) equalizers.emplace_back(graph, options);
  if (std::ranges::all_of(equalizers, &Equalizer::has_nothing_to_do)) return 0;
  const Visitor visit = [&](std::size_t position, const Shape& /*shape*/, std::span<const float> values) {
    equalizers[watched[position].graph].see(watched[position].tensor, values);
    return watched[position].may_mask || find_extremes(values).has_value();
  };
  const std::int64_t count = Pass(module, watched, options, visit).run(samples, "equalising", 0);
  for (Equalizer& equalizer : equalizers) equalizer.apply();
  return count;
}

}  // namespace

void calibrate(Module& module, const SampleSource& samples, const QuantizeOptions& options) {
  if (options.ranges == RangeMethod::kLeastError && is_8_bit(options.type))
    std::ranges::for_each(module.graphs, turn_global_pools_into_means);
  const std::vector<Watched> watched = list_float_tensors(module);
  const std::int64_t count = options.equalize ? equalize_channels(module, watched, samples, options) : 0;

  std::vector<Uses> uses;
  uses.reserve(module.graphs.size());
  for (const Graph& graph : module.graphs) uses.emplace_back(graph, execution_order(graph));
  std::vector<RangeRecorder> ranges;
  std::vector<std::vector<MomentRecorder>> moments(watched.size());
  for (const Watched& item : watched) {
    const Graph& graph = module.graphs[item.graph];
    for (const NodeId reader : uses[item.graph].consumers(item.tensor)) {
      const bool is_wanted = options.correct_bias || options.compensate_rounding;
      if (is_wanted && MomentRecorder::suits({graph, reader}, item.tensor))
        moments[ranges.size()].emplace_back(NodeView(graph, reader));
    }
    ranges.emplace_back(graph, uses[item.graph], item.tensor, options);
  }

  const Visitor visit = [&](std::size_t position, const Shape& shape, std::span<const float> values) {
    if (!ranges[position].add(shape, values, watched[position].may_mask)) return false;
    for (MomentRecorder& recorder : moments[position]) recorder.add(shape, values);
    return true;
  };
  Pass(module, watched, options, visit).run(samples, "calibrating", count);

  // From the last to the first, since scores that are only moved take the limits of a SOFTMAX's input.
  for (std::size_t position = watched.size(); position-- > 0;) {
    Graph& graph = module.graphs[watched[position].graph];
    if (const std::optional<Calibrated> result = ranges[position].result())
      graph.tensors[watched[position].tensor].annotations.set(*result);
    for (MomentRecorder& recorder : moments[position]) {
      if (auto result = recorder.take_result()) graph.nodes[recorder.node()].annotations.set(std::move(result));
    }
  }
}

}  // namespace hone
