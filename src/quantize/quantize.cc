#include "quantize/quantize.h"

#include <algorithm>

#include "graph/numbered_metadata.h"
#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/infer_shapes.h"
#include "ops/registry.h"
#include "passes/fold_constants.h"
#include "quantize/activation_scales.h"
#include "quantize/calibrate.h"
#include "quantize/lower.h"

namespace hone {
namespace {

void require_float_model(const Graph& graph) {
  for (const NodeId node : execution_order(graph)) {
    for (const TensorId id : graph.nodes[node].inputs) {
      if (id == kNoTensor) continue;
      const Tensor& tensor = graph.tensors[id];
      if (tensor.is_quantized() && bit_width(tensor.type) <= 16 && tensor.type != DataType::kFloat16) {
        fail("the model is already quantised: {} is {}; start from the float model", describe_tensor(graph, id),
             type_name(tensor.type));
      }
    }
  }
}

/// The others have no kernel, or get theirs once a run has given sizes and values.
bool is_prepared_at_load(const NodeView& node) {
  const auto is_open = [&](TensorId id) { return id != kNoTensor && node.graph().tensors[id].size_depends_on_data; };
  return !find_operator(node.node())->is_hosted && node.node().annotations.find<PreparedWhenRun>() == nullptr &&
         std::ranges::none_of(node.node().inputs, is_open);
}

/// Scales that a kernel refuses are an error now, and not when the file is loaded.
void check_result(Module& module) {
  validate(module);
  infer_shapes(module);
  Graph graph = module.main();
  fold_constants(graph, FoldFor::kRun);
  for (const NodeId id : execution_order(graph)) {
    if (is_prepared_at_load({graph, id})) prepare_reference({graph, id});
  }
}

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

void check_options(const QuantizeOptions& options) {
  require(is_8_bit(options.type), "cannot quantise to {}; the types are INT8 and UINT8", type_name(options.type));
  require(options.type == DataType::kInt8 || options.granularity == Granularity::kLayer,
          "UINT8 weights have one scale a layer; choose that granularity, or INT8 for one scale a channel");
  for (const std::optional<DataType>& type : {options.input_type, options.output_type}) {
    if (type && *type != DataType::kFloat32 && !is_8_bit(*type)) {
      fail("inputs and outputs cannot be {}; the types are FLOAT32, INT8 and UINT8", type_name(*type));
    }
  }
  for (const float percent : {options.min_percentile, options.max_percentile}) {
    require(percent >= 0 && percent <= 100, "percentile {} is outside 0..100", percent);
  }
}

Quantized quantize(const Module& module, const SampleSource& samples, const QuantizeOptions& options) {
  check_options(options);
  Quantized result{module};
  in_module(module, [&] {
    Graph& graph = result.module.main();
    require_float_model(graph);
    // Float16 weights must be plain constants to be rounded.
    fold_constants(graph, FoldFor::kFile, {.everywhere = true, .named = {Op::DEQUANTIZE}});
    require_supported(graph, execution_order(graph));
  });
  calibrate(result.module, samples, options);
  const Selection selection(result.module.main(), options.type);
 std::vector<Range> ranges;
  for (const Tensor& tensor : result.module.main().tensors) {
    const auto* calibrated = tensor.annotations.find<Calibrated>();
    ranges.push_back(calibrated != nullptr ? calibrated->for_8_bits : Range());
  }

  in_module(module, [&] {
    const ActivationScales scales =
        choose_activation_scales(result.module.main(), selection, std::move(ranges), options.type);
    lower_to_integers(result.module, selection, scales.by_tensor, options);
    check_result(result.module);
    result.warnings = selection.warnings;
    append(result.warnings, scales.warnings);
  });
  if (module.graphs.size() > 1)
    result.warnings.emplace_back("only the first subgraph is quantised; the others stay in float");
  append(result.warnings, drop_numbered_metadata(result.module));
  return result;
}

}  // namespace hone
