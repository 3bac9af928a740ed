#include "quantize/calibrate.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "graph/open_shape.h"
#include "graph/topology.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "quantize/equalize.h"
#include "quantize/moments.h"
#include "quantize/prepare.h"
#include "quantize/quantize.h"
#include "quantize/range_choice.h"
#include "quantize/runners.h"
#include "quantize/selection.h"
#include "runtime/thread_pool.h"

namespace hone {
namespace {

/// Those that are given or computed, in the order in which they are.
std::vector<TensorId> list_float_tensors(const Graph& graph) {
  std::vector<TensorId> list;
  std::vector<bool> is_listed(graph.tensors.size());
  const auto add = [&](TensorId id) {
    if (!is_float32(graph, id) || is_listed[id]) return;
    is_listed[id] = true;
    list.push_back(id);
  };
  std::ranges::for_each(graph.inputs, add);
  for (const NodeId id : execution_order(graph)) std::ranges::for_each(graph.nodes[id].outputs, add);
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.tensors[id].is_variable) add(id);
  }
  return list;
}

/// Is given each float tensor after each run of its graph; those of one run come on several threads. It returns whether
/// all values are finite.
using Visitor = std::function<bool(int graph, TensorId id, const Value& value)>;

/// One pass over all samples.
class Pass {
 public:
  Pass(const Module& module, const QuantizeOptions& options, Visitor visit)
      : module_(module),
        options_(options),
        visit_(std::move(visit)),
        pool_(options.threads == 0 ? available_cores() : options.threads) {
    for (const Graph& graph : module.graphs) {
      uses_.emplace_back(graph, execution_order(graph));
      tensors_.push_back(list_float_tensors(graph));
    }
  }

  void run(const ModuleSamples& samples, std::string_view step) {
    for (const auto& [graph, own] : samples) {
      Tracer tracer(module_, graph, options_.threads, [this](int seen, const auto& find) { see(seen, find); });
      for (std::int64_t done = 0; done < own.count; ++done) {
        number_ = own.number_of(done);
        tracer.run(own.at(done));
        if (options_.progress) options_.progress(step, done + 1, own.count);
      }
    }
  }

 private:
  void see(int graph, const std::function<const Value*(TensorId)>& find) {
    values_.clear();
    for (const TensorId id : tensors_[graph]) values_.push_back(find(id));
    pool_.run(static_cast<int>(values_.size()), [&](int task, int /*thread*/) {
      const Value*& value = values_[task];
      if (value != nullptr && !value->bytes().empty() && visit_(graph, tensors_[graph][task], *value)) value = nullptr;
    });
    std::optional<TensorId> first;
    for (std::size_t at = 0; at < values_.size(); ++at) {
      if (values_[at] == nullptr || values_[at]->bytes().empty()) continue;
      const TensorId id = tensors_[graph][at];
      const bool is_mask = holds_mask(graph, id, floats_of(*values_[at]));
      if (!first && !(is_mask && is_made_of_masks(graph, id))) first = id;
      if (!is_mask) {
        fail("calibration sample {} gives NaN or infinity in {}", number_,
             describe_tensor(module_.graphs[graph], first.value_or(id)));
      }
    }
  }

  /// Whether its producer has an infinite constant, so that it is not where things went wrong.
  bool is_made_of_masks(int graph, TensorId id) const {
    const NodeId producer = uses_[graph].producer(id);
    const auto is_infinite = [&](TensorId input) { return is_infinite_constant(module_.graphs[graph], input); };
    return producer != kNoNode && std::ranges::any_of(module_.graphs[graph].nodes[producer].inputs, is_infinite);
  }

  static bool is_infinite_constant(const Graph& graph, TensorId id) {
    return is_float32(graph, id) && graph.tensors[id].is_constant() && !graph.tensors[id].sparsity &&
           !find_extremes(graph.tensors[id].data.as<float>());
  }

  /// For values of which some are not finite.
  bool holds_mask(int index, TensorId id, std::span<const float> values) const {
    const Graph& graph = module_.graphs[index];
    const Uses& uses = uses_[index];
    const auto multiplies = [&](NodeId reader) {
      const Operator* declared = find_operator(graph.nodes[reader]);
      return declared != nullptr && declared->multiply_adds != nullptr;
    };
    if (std::ranges::any_of(uses.consumers(id), multiplies)) return false;
    if (!uses.is_graph_output(id) && uses.producer(id) != kNoNode) return true;
    if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return false;
    const auto is_filled = [&](TensorId other) { return is_made_of_masks(index, other); };
    return !uses.is_graph_output(id) || std::ranges::any_of(tensors_[index], is_filled);
  }

  const Module& module_;
  const QuantizeOptions& options_;
  Visitor visit_;
  /// By graph.
  std::vector<Uses> uses_;
  std::vector<std::vector<TensorId>> tensors_;
  /// Of the run at hand. The visits leave those that are not finite.
  std::vector<const Value*> values_;
  std::int64_t number_ = 0;
  ThreadPool pool_;
};

}  // namespace

void equalize_channels(Module& module, const ModuleSamples& samples, const QuantizeOptions& options,
                       bool may_be_raised) {
  if (options.ranges == RangeMethod::kLeastError && is_8_bit(activation_type(options)))
    std::ranges::for_each(module.graphs, turn_global_pools_into_means);
  if (!options.equalize) return;
  std::vector<Equalizer> equalizers;
  equalizers.reserve(module.graphs.size());
  for (Graph& graph : module.graphs) equalizers.emplace_back(graph, options, may_be_raised);
  if (std::ranges::all_of(equalizers, &Equalizer::has_nothing_to_do)) return;
  const Visitor visit = [&](int graph, TensorId id, const Value& value) {
    equalizers[graph].see(id, floats_of(value));
    // Calibration comes next, and names what is not finite.
    return true;
  };
  Pass(module, options, visit).run(samples, "equalising");
  for (Equalizer& equalizer : equalizers) equalizer.apply();
}

struct Calibrator::Recorders {
  std::unique_ptr<const Uses> uses;
  /// By tensor.
  std::map<TensorId, RangeRecorder> ranges;
  std::map<TensorId, std::vector<MomentRecorder>> moments;
};

Calibrator::Calibrator(Module& module, const QuantizeOptions& options)
    : module_(module), options_(options), recorders_(module.graphs.size()) {
  for (std::size_t index = 0; index < recorders_.size(); ++index) {
    const Graph& graph = module.graphs[index];
    Recorders& own = recorders_[index];
    own.uses = std::make_unique<const Uses>(graph, execution_order(graph));
    for (const TensorId id : list_float_tensors(graph)) {
      own.ranges.try_emplace(id, graph, *own.uses, id, options);
      std::vector<MomentRecorder>& moments = own.moments[id];
      for (const NodeId reader : own.uses->consumers(id)) {
        const bool is_wanted = options.correct_bias || options.compensate_rounding;
        if (is_wanted && MomentRecorder::suits({graph, reader}, id)) moments.emplace_back(NodeView(graph, reader));
      }
    }
  }
}

Calibrator::~Calibrator() = default;

void Calibrator::add(const ModuleSamples& samples) {
  const Visitor visit = [&](int graph, TensorId id, const Value& value) {
    if (!recorders_[graph].ranges.at(id).add(value.shape(), floats_of(value))) return false;
    for (MomentRecorder& recorder : recorders_[graph].moments.at(id)) recorder.add(value.shape(), floats_of(value));
    return true;
  };
  Pass(module_, options_, visit).run(samples, "calibrating");

  for (std::size_t index = 0; index < recorders_.size(); ++index) {
    Graph& graph = module_.graphs[index];
    // From the last to the first, since scores that are only moved take the limits of a SOFTMAX's input.
    for (const TensorId id : backwards(list_float_tensors(graph))) {
      if (std::optional<Calibrated> result = recorders_[index].ranges.at(id).result())
        graph.tensors[id].annotations.set(std::move(*result));
      for (const MomentRecorder& recorder : recorders_[index].moments.at(id)) {
        if (auto result = recorder.result()) graph.nodes[recorder.node()].annotations.set(std::move(result));
      }
    }
  }
}

}  // namespace hone
