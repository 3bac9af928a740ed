#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>

#include "graph/numbered_metadata.h"
#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/infer_shapes.h"
#include "ops/registry.h"
#include "passes/fold_constants.h"
#include "quantize/calibrate.h"
#include "quantize/lower.h"
#include "quantize/precision_search.h"
#include "quantize/prepare.h"
#include "quantize/samples.h"
#include "quantize/trained_ranges.h"

namespace hone {
namespace {

using enum DataType;

/// The others have no kernel, or get theirs once a run has given sizes and values.
bool is_prepared_at_load(const NodeView& node) {
  const auto is_open = [&](TensorId id) { return id != kNoTensor && node.graph().tensors[id].size_depends_on_data; };
  const Operator* declared = find_operator(node.node());
  return declared != nullptr && !declared->is_hosted && node.node().annotations.find<PreparedWhenRun>() == nullptr &&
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

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

void check_options(const QuantizeOptions& options) {
  std::vector<DataType> types = {options.type, options.input_type.value_or(kFloat32),
                                 options.output_type.value_or(kFloat32)};
  for (const LayerPrecision& layer : options.layers) types.push_back(layer.type);
  for (const DataType type : types) {
    require(is_activation_type(type), "activations cannot be {}; the types are FLOAT32, INT8, UINT8 and INT16",
            type_name(type));
  }
  if (const std::optional<DataType> weights = options.weight_type) {
    const bool fits = options.type == kFloat32 ? is_8_bit(*weights) || *weights == kInt4 || *weights == kFloat16
                                               : *weights == weight_type_for(options.type, options);
    require(fits || *weights == kInt16, "{} activations cannot have {} weights", type_name(options.type),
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

DataType weight_type_for(DataType activations, const QuantizeOptions& options) {
  if (activations == kFloat32) return options.type == kFloat32 ? options.weight_type.value_or(kInt8) : kFloat32;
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
        if (is_prepared_at_load({graph, id})) prepare_reference({graph, id});
      }
    });
  }
}

bool needs_samples(const Module& module, const QuantizeOptions& options) {
  Module prepared = module;
  in_module(module, [&] { prepare_float_model(prepared, options); });
  return must_calibrate(std::move(prepared), options);
}

Quantized quantize(const Module& module, const SampleSource& samples, const QuantizeOptions& asked) {
  check_options(asked);
  Quantized result{.calibrated = module};
  Module& calibrated = result.calibrated;
  in_module(module, [&] { prepare_float_model(calibrated, asked); });
  QuantizeOptions options = asked;
  // Ranges from training hold only for the channels as they are.
  options.equalize &= !has_grids(calibrated);
  if (must_calibrate(calibrated, options) ||
      (options.weight_type != kFloat16 && samples && draw_sample(module.main(), samples, 0))) {
    require(samples != nullptr, "there are no calibration samples");
    calibrate(calibrated, samples, options);
  }
  for (Graph& graph : calibrated.graphs) {
    if (has_trained_grids(graph)) spread_trained_ranges(graph);
  }

  const auto lower = [&](const Module& annotated) {
    return in_module(module, [&] { return lower_to_integers(annotated, options); });
  };
  if (options.min_sqnr) {
    result.warnings =
        raise_precision(calibrated, samples, options, [&](const Module& annotated) { return lower(annotated).module; });
  }
  Lowered lowered = lower(calibrated);
  result.module = std::move(lowered.module);
  in_module(module, [&] { check_kernels(result.module); });
  append(result.warnings, lowered.warnings);
  append(result.warnings, drop_numbered_metadata(result.module));
  return result;
}

}  // namespace hone
