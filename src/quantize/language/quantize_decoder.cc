#include "quantize/language/quantize_decoder.h"

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "base/sampler.h"
#include "base/text.h"
#include "graph/numbered_metadata.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/builder/arithmetic.h"
#include "passes/builder/movement.h"
#include "passes/engine/rewriter.h"
#include "passes/language/attention_composites.h"
#include "quantize/language/block_rounding.h"
#include "runtime/decoder_run.h"

namespace hone::language {
namespace {

constexpr std::size_t kSampledWindows = 9;

DataType weight_type_of(const QuantizeOptions& options) { return options.weight_type.value_or(DataType::kInt8); }

bool is_weight_matrix(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.sparsity && tensor.shape.size() == 2 && tensor.elements() > 0 &&
         (tensor.type == DataType::kFloat32 || is_16_bit_float(tensor.type) || is_blockwise(tensor));
}

bool reads_weights(const NodeView& node) {
  return (node.op() == Op::FULLY_CONNECTED || node.op() == Op::EMBEDDING_LOOKUP) && find_variant(node) != nullptr &&
         node.output().type == DataType::kFloat32 && is_weight_matrix(node.input(1));
}

/// Layers read FLOAT16 weights themselves, and the embedding is an EMBEDDING_LOOKUP, which can read integers.
void expose_weights(Graph& graph, std::int32_t vocabulary_size) {
  Rewriter rewriter(graph, {});
  const auto stored = [&](TensorId id) {
    const std::optional<NodeView> widening = rewriter.producer(id, Op::DEQUANTIZE);
    return widening && is_weight_matrix(widening->input(0)) ? widening->input_id(0) : id;
  };
  rewriter.sweep([&](const NodeView& node) {
    if ((node.op() == Op::FULLY_CONNECTED || node.op() == Op::EMBEDDING_LOOKUP) &&
        stored(node.input_id(1)) != node.input_id(1)) {
      rewriter.set_input(node, 1, stored(node.input_id(1)));
      return true;
    }
    if (node.op() != Op::GATHER || node.option(opt::axis) != 0 || node.output().type != DataType::kFloat32)
      return false;
    const TensorId table = stored(node.input_id(0));
    if (!is_weight_matrix(graph.tensors[table]) || graph.tensors[table].shape[0] != vocabulary_size) return false;
    return rewriter.try_rebuild(node, [&](build::Emitter& out) {
      const build::Term ids = out.term(node.input_id(1));
      const build::Term rows =
          out.apply(Op::EMBEDDING_LOOKUP, {reshape(cast(ids, DataType::kInt32), Shape{-1}), out.term(table)}, {},
                    DataType::kFloat32);
      return reshape(rows, build::concat({shape_vector(ids), out.ints({rows.size(1)})}, 0));
    });
  });
}

/// Beside rounded weights, a cache of FLOAT16 costs no accuracy that could be measured.
void halve_caches(Graph& graph) {
  const DecoderPorts ports(graph);
  const Uses uses(graph, execution_order(graph));
  const auto is_private = [&](const auto& pair) {
    return uses.consumers(graph.outputs[pair.first]).empty() && uses.consumers(graph.inputs[pair.second]).size() == 1;
  };
  if (!ports.has_capacity || !std::ranges::all_of(ports.caches, is_private)) return;
  for (const auto& [output, input] : ports.caches)
    graph.tensors[graph.outputs[output]].type = graph.tensors[graph.inputs[input]].type = DataType::kFloat16;
}

class DecoderQuantizer {
 public:
  DecoderQuantizer(Module module, const QuantizeOptions& options)
      : options_(options),
        threads_(options.threads == 0 ? available_cores() : options.threads),
        pool_(threads_),
        exact_(std::move(module)) {
    raise_cached_attention(exact_);
    expose_weights(exact_.main(), DecoderPorts(exact_.main()).vocabulary_size);
    infer_shapes(exact_);
    order_ = execution_order(exact_.main());
    result_.module = exact_;
    plan();
  }

  QuantizedDecoder run(const Windows& windows) {
    Graph& graph = result_.module.main();
    std::optional<StagedRun> exact;
    std::optional<StagedRun> rounded;
    if (!windows.empty()) {
      exact.emplace(exact_, order_, windows, threads_);
      rounded.emplace(result_.module, order_, windows, threads_);
    }
    std::optional<ErrorFeedback> feedback;
    TensorId fed_by = kNoTensor;
    std::int64_t done = 0;
    for (const Target& target : targets_) {
      if (options_.progress) options_.progress("rounding weights", done++, std::ssize(targets_));
      const NodeView node(exact_.main(), order_[target.position]);
      node.blame([&] {
        const bool has_feedback = exact && rounded && target.type == DataType::kInt4 &&
                                  node.op() == Op::FULLY_CONNECTED && !node.input(0).is_constant();
        if (has_feedback && std::exchange(fed_by, node.input_id(0)) != node.input_id(0)) {
          exact->run_until(target.position);
          rounded->run_until(target.position);
          feedback.reset();
          feedback.emplace(pool_, inputs_of(node, windows.size(), *rounded, *exact));
        }
        graph.tensors[node.input_id(1)] = target.type == DataType::kInt4
                                              ? round_to_int4(pool_, node.input(1), has_feedback ? &*feedback : nullptr)
                                              : round_to_int8(node.input(1));
      });
    }
    for (const NodeId id : order_) {
      // LiteRT gives a whole row one scale, and then needs the zero point.
      if (graph.nodes[id].op == Op::FULLY_CONNECTED && reads_weights({exact_.main(), id}))
        graph.nodes[id].options.set(opt::asymmetric_inputs, true);
    }
    halve_caches(graph);
    drop_numbered_metadata(result_.module);
    infer_shapes(result_.module);
    return std::move(result_);
  }

 private:
  struct Target {
    /// In the order, of the first node that reads it.
    std::size_t position;
    DataType type;
  };

  void plan() {
    const Graph& graph = exact_.main();
    const Uses uses(graph, order_);
    NodeId last_layer = kNoNode;
    for (const NodeId id : order_) last_layer = graph.nodes[id].op == Op::FULLY_CONNECTED ? id : last_layer;
    bool was_rounded = false;
    for (std::size_t position = 0; position < order_.size(); ++position) {
      const NodeView node(graph, order_[position]);
      if (!reads_weights(node)) continue;
      const std::vector<NodeId>& readers = uses.consumers(node.input_id(1));
      const auto takes_integers = [&](NodeId id) {
        return reads_weights({graph, id}) && graph.nodes[id].inputs[0] != node.input_id(1);
      };
      if (readers[0] != node.id() || !std::ranges::all_of(readers, takes_integers)) continue;
      const Shape& shape = node.input(1).shape;
      was_rounded = was_rounded || is_blockwise(node.input(1));
      // In four bits, SmolLM2's output layer alone costs twice what all the others do.
      const bool gives_logits = readers.back() == last_layer;
      // LiteRT's own kernel needs four rows.
      const bool is_narrow =
          weight_type_of(options_) == DataType::kInt4 && !gives_logits && shape[1] % kBlockValues == 0 && shape[0] >= 4;
      targets_.push_back({position, is_narrow ? DataType::kInt4 : DataType::kInt8});
    }
    require(!targets_.empty(), "its first graph has no float weights to quantise");
    if (was_rounded)
      result_.warnings.emplace_back(
          "its weights are rounded already, and now lose again; the float model gives a better file");
  }

  LayerInputs inputs_of(const NodeView& layer, std::size_t windows, const StagedRun& rounded, const StagedRun& exact) {
    const int depth = layer.input(1).shape[1];
    LayerInputs inputs(depth);
    for (std::size_t window = 0; window < windows; ++window) {
      const auto view = [&](const StagedRun& run) {
        const std::span values = run.values(window, layer.input_id(0)).as<float>();
        return MatrixView{const_cast<float*>(values.data()), static_cast<int>(values.size() / depth), depth, depth};
      };
      require(view(rounded).rows == view(exact).rows, "the size of its input depends on the weights");
      inputs.add(pool_, view(rounded), view(exact));
    }
    return inputs;
  }

  const QuantizeOptions& options_;
  int threads_;
  ThreadPool pool_;
  Module exact_;
  std::vector<NodeId> order_;
  std::vector<Target> targets_;
  QuantizedDecoder result_;
};

}  // namespace

bool takes_decoder_scheme(const Module& module, const QuantizeOptions& options) {
  return (has_cached_attention(module) || options.weight_type == DataType::kInt4) && is_decoder(module);
}

void check_decoder_options(const QuantizeOptions& options) {
  const auto is_float = [](std::optional<DataType> type) {
    return type.value_or(DataType::kFloat32) == DataType::kFloat32;
  };
  require(is_float(options.type) && is_float(options.input_type) && is_float(options.output_type),
          "a language model's activations stay float32; give only the type of its weights, int4 or int8");
  require(weight_type_of(options) == DataType::kInt4 || weight_type_of(options) == DataType::kInt8,
          "a language model's weights can be int4 or int8, not {}", to_lower(type_name(weight_type_of(options))));
  require(options.layers.empty() && !options.min_sqnr && options.granularity == Granularity::kChannel,
          "a language model takes no types for single layers, no least SQNR and no granularity");
}

bool is_calibrated(const QuantizeOptions& options) {
  return weight_type_of(options) == DataType::kInt4 && options.compensate_rounding;
}

Windows sampled_windows(const Module& module, std::optional<std::int32_t> first_token, const QuantizeOptions& options) {
  const std::size_t count = is_calibrated(options) ? kSampledWindows : 1;
  // With its blocks rounded one by one it writes three times as fast, and well enough.
  const Module ready = ready_to_decode(is_calibrated(options) ? quantize_decoder(module, {}, options).module : module);
  DecoderRun run(Session::of(ready, cpu_backend(), options.threads));
  Sampler sampler(1, 0, 1, 0);
  const std::vector<float> even(run.vocabulary_size());
  Windows windows(count);
  for (std::size_t index = 0; index < count; ++index) {
    if (options.progress)
      options.progress("writing text", static_cast<std::int64_t>(index), static_cast<std::int64_t>(count));
    std::vector<std::int32_t>& tokens = windows[index] = {first_token ? *first_token : sampler.draw(even)};
    run.truncate(0);
    while (tokens.size() < std::min<std::size_t>(kWindowTokens, run.context_length()))
      tokens.push_back(sampler.draw(run.feed(std::span(tokens).last(1), 1)));
  }
  return windows;
}

QuantizedDecoder quantize_decoder(const Module& original, const Windows& windows, const QuantizeOptions& options) {
  return in_module(original, [&] {
    check_decoder_options(options);
    return DecoderQuantizer(original, options).run(windows);
  });
}

}  // namespace hone::language
