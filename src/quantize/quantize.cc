#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "graph/file_watch.h"
#include "graph/numbered_metadata.h"
#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/registry.h"
#include "passes/engine/fold_constants.h"
#include "passes/targets/target.h"
#include "quantize/calibrate.h"
#include "quantize/lower.h"
#include "quantize/mending/mend.h"
#include "quantize/prepare.h"
#include "quantize/samples.h"
#include "quantize/state.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

using enum DataType;

/// The others have no kernel, or get theirs once a run has given sizes and values.
bool is_prepared_at_load(const NodeView& node) {
  const auto is_open = [&](TensorId id) { return id != kNoTensor && node.graph().tensors[id].size_depends_on_data; };
  return !is_hosted(node.node()) && node.node().annotations.find<PreparedWhenRun>() == nullptr &&
         std::ranges::none_of(node.node().inputs, is_open);
}

bool is_activation_type(DataType type) { return type == kFloat32 || type == kInt16 || is_8_bit(type); }

bool has_grids(const Module& module) { return std::ranges::any_of(module.graphs, has_trained_grids); }

/// Returns whether that leaves nothing to measure.
bool spread_ranges(Module& module) {
  bool covers_all = true;
  for (Graph& graph : module.graphs) covers_all &= spread_trained_ranges(graph);
  return covers_all;
}

bool must_calibrate(Module prepared, const QuantizeOptions& options) {
  return options.min_sqnr || (has_integer_activations(options) && !(has_grids(prepared) && spread_ranges(prepared)));
}

}  // namespace

void check_options(const QuantizeOptions& options) {
  std::vector<DataType> types = {activation_type(options), options.input_type.value_or(kFloat32),
                                 options.output_type.value_or(kFloat32)};
  for (const LayerPrecision& layer : options.layers) types.push_back(layer.type);
  for (const DataType type : types) {
    require(is_activation_type(type), "activations cannot be {}; the types are FLOAT32, INT8, UINT8 and INT16",
            type_name(type));
  }
  if (const std::optional<DataType> weights = options.weight_type) {
    const bool fits = activation_type(options) == kFloat32
                          ? is_8_bit(*weights) || *weights == kInt4 || *weights == kFloat16
                          : *weights == weight_type_for(activation_type(options), options);
    require(fits || *weights == kInt16, "{} activations cannot have {} weights", type_name(activation_type(options)),
            type_name(*weights));
  }
  for (const float percent : {options.min_percentile, options.max_percentile})
    require(percent >= 0 && percent <= 100, "percentile {} is outside 0..100", percent);
  require(options.moving_average_batch > 0, "a moving average's batch of {} is not above 0",
          options.moving_average_batch);
  require(options.moving_average_constant > 0 && options.moving_average_constant <= 1,
          "a moving average's constant must be above 0 and at most 1, not {}", options.moving_average_constant);
  require(std::isfinite(options.min_sqnr.value_or(0)), "the least SQNR must be a finite number");
}

QuantizeOptions within_target(QuantizeOptions options, bool has_samples) {
  const Target target = find_target(options.target);
  if (target.keeps_narrow_weights) return options;
  const DataType type = activation_type(options);
  require(type != kFloat32,
          "{} has no narrow weights under float activations; leave out --weights and --type float32, and give --data",
          target.name);
  require(target.has(Op::CONV_2D, type), "{} has no {} layers", target.name, type_name(type));
  if (!names_scheme(options) && has_samples && !options.min_sqnr) options.min_sqnr = kPromisedDecibels;
  options.type = type;
  return options;
}

DataType activation_type(const QuantizeOptions& options) {
  const DataType weights = options.weight_type.value_or(kInt8);
  return options.type.value_or(is_8_bit(weights) || weights == kInt16 ? weights : kFloat32);
}

DataType weight_type_for(DataType activations, const QuantizeOptions& options) {
  if (activations == kFloat32)
    return activation_type(options) == kFloat32 ? options.weight_type.value_or(kInt8) : kFloat32;
  return activations == kInt16 && options.weight_type != kInt16 ? kInt8 : activations;
}

void check_kernels(Module& module) {
  validate(module);
  infer_shapes(module);
  for (std::size_t index = 0; index < module.graphs.size(); ++index) {
    Graph graph = module.graphs[index];
    in_graph(index, [&] {
      // The sizes in a called graph stand for those of a call that is yet to come.
      if (index == 0) fold_constants(graph, FoldFor::kRun);
      for (const NodeId id : execution_order(graph)) {
        const auto is_sized = [&](TensorId input) {
          return input == kNoTensor || graph.tensors[input].signature.empty();
        };
        if (is_prepared_at_load({graph, id}) && (index == 0 || std::ranges::all_of(graph.nodes[id].inputs, is_sized)))
          prepare_reference({graph, id});
      }
    });
  }
}

bool needs_samples(const Module& module, const QuantizeOptions& options) {
  Module prepared = module;
  in_module(module, [&] { prepare_float_model(prepared, options); });
  return must_calibrate(std::move(prepared), options);
}

QuantizeOptions without_samples(const Module& module, QuantizeOptions options) {
  if (!options.type) options.type = needs_samples(module, options) ? kFloat32 : activation_type(options);
  return options;
}

ModuleSamples samples_of_graphs(const Module& module, const SampleSource& first, const QuantizeOptions& options) {
  ModuleSamples samples;
  if (Samples own = samples_from(module.main(), first); own.count > 0) samples[0] = std::move(own);
  for (const auto& [key, source] : options.signature_samples) {
    const auto signature = std::ranges::find(module.signatures, key, &Signature::key);
    require(signature != module.signatures.end(), "samples are given for the signature {}, which the model lacks",
            quote(key));
    samples[signature->graph] = samples_from(module.graphs[signature->graph], source);
    require(samples[signature->graph].count > 0, "signature {}: there are no calibration samples", quote(key));
  }
  return samples;
}

Quantized quantize(const Module& module, const ModuleSamples& given, const QuantizeOptions& asked) {
  check_options(asked);
  const FileWatch files(module);
  const bool has_samples = given.contains(0);
  Quantized result{.calibrated = module, .options = has_samples ? asked : without_samples(module, asked)};
  Module& calibrated = result.calibrated;
  QuantizeOptions& options = result.options;
  in_module(module, [&] { prepare_float_model(calibrated, options); });
  // Ranges from training hold only for the channels as they are.
  options.equalize &= !has_grids(calibrated);
  require(has_samples || !must_calibrate(calibrated, options), "there are no calibration samples");
  const ModuleSamples samples = pair_state(calibrated, given, options);

  if (has_samples && is_mended(options)) {
    calibrate_and_mend(module, samples, options, result);
  } else {
    if (has_samples && (options.weight_type != kFloat16 || has_integer_activations(options))) {
      equalize_channels(calibrated, samples, options, false);
      Calibrator(calibrated, options).add(samples);
    }
    for (Graph& graph : calibrated.graphs) {
      if (has_trained_grids(graph)) spread_trained_ranges(graph);
    }
    Lowered lowered = in_module(module, [&] { return lower_to_integers(calibrated, options); });
    result.module = std::move(lowered.module);
    result.warnings = std::move(lowered.warnings);
  }
  files.check();
  in_module(module, [&] { check_kernels(result.module); });
  for (std::string& line : drop_numbered_metadata(result.module)) result.warnings.push_back(std::move(line));
  return result;
}

}  // namespace hone
