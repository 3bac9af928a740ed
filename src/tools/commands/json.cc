#include "tools/commands/json.h"

#include <nlohmann/json.hpp>

#include "graph/open_shape.h"
#include "tools/inspect/option_text.h"

namespace hone::tools {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// Names from a file need not be UTF-8.
std::string serialize(const OrderedJson& json) {
  return json.dump(2, ' ', true, OrderedJson::error_handler_t::replace) + "\n";
}

template <class T>
OrderedJson or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

OrderedJson placement_json(std::span<const NodePlacement> nodes) {
  OrderedJson json = OrderedJson::array();
  for (const NodePlacement& node : nodes) {
    OrderedJson refusals = OrderedJson::object();
    for (const auto& [backend, reason] : node.refusals) refusals[backend] = reason;
    json.push_back({{"subgraph", node.graph},
                    {"node", node.node},
                    {"operator", node.op},
                    {"name", node.name},
                    {"backend", node.backend.empty() ? OrderedJson() : OrderedJson(node.backend)},
                    {"partition", node.partition},
                    {"refusals", refusals}});
  }
  return json;
}

OrderedJson tensor_json(const Tensor& tensor, TensorId id) {
  OrderedJson json = {{"index", id},
                      {"name", tensor.name},
                      {"type", type_name(tensor.type)},
                      {"shape", tensor.shape},
                      {"shape_signature", open_shape(tensor)},
                      {"buffer", buffer_of(tensor)},
                      {"constant", tensor.is_constant()},
                      {"bytes", std::max(tensor.byte_size(), tensor.data.size())},
                      {"quantization", nullptr}};
  if (tensor.is_quantized()) {
    json["quantization"] = {{"scales", tensor.quantization.scales},
                            {"zero_points", tensor.quantization.zero_points},
                            {"axis", tensor.quantization.axis}};
  }
  return json;
}

OrderedJson node_json(const Node& node, NodeId id) {
  OrderedJson options = OrderedJson::object();
  for (const auto& [name, option] : named_options(node)) {
    options[std::string(name)] = std::visit([](const auto& value) { return OrderedJson(value); }, option);
  }
  return {{"index", id},           {"name", operator_title(node)}, {"version", node.version},
          {"inputs", node.inputs}, {"outputs", node.outputs},      {"options", options}};
}

OrderedJson graph_json(const Graph& graph) {
  OrderedJson json = {{"name", graph.name},
                      {"inputs", graph.inputs},
                      {"outputs", graph.outputs},
                      {"tensors", OrderedJson::array()},
                      {"operators", OrderedJson::array()}};
  for (TensorId id = 0; id < graph.tensor_count(); ++id) json["tensors"].push_back(tensor_json(graph.tensors[id], id));
  for (NodeId id = 0; id < graph.node_count(); ++id) json["operators"].push_back(node_json(graph.nodes[id], id));
  return json;
}

OrderedJson ports_json(const std::vector<Signature::Port>& ports) {
  OrderedJson json = OrderedJson::array();
  for (const Signature::Port& port : ports) json.push_back({{"name", port.name}, {"tensor", port.tensor}});
  return json;
}

OrderedJson totals_json(const Inspection& inspection) {
  OrderedJson json = {{"operators", inspection.operators},
                      {"operator_counts", inspection.operator_counts},
                      {"weight_bytes", inspection.weight_bytes}};
  OrderedJson reasons = OrderedJson::object();
  const auto add = [&](const char* key, const Figure& figure) {
    json[key] = or_null(figure.value);
    if (!figure.value) reasons[key] = figure.why_unknown;
  };
  add("multiply_adds", inspection.multiply_adds);
  add("arena_bytes", inspection.arena_bytes);
  json["why_unknown"] = reasons;
  return json;
}

OrderedJson step_json(const StepProfile& row) {
  return {{"operators", row.step.operators},         {"kernel", row.step.kernel},
          {"output", row.step.output_name},          {"shape", row.step.output_shape},
          {"multiply_adds", row.step.multiply_adds}, {"median_ms", row.median},
          {"share_of_run", row.share_of_run},        {"share_of_peak", or_null(row.share_of_peak)}};
}

/// JSON has no infinity, so one is null.
OrderedJson judged_json(std::span<const JudgedTensor> tensors) {
  OrderedJson json = OrderedJson::array();
  for (const JudgedTensor& tensor : tensors) {
    const Difference& difference = tensor.difference;
    const auto limit = [&](Criterion::Kind kind) {
      return tensor.criterion.kind == kind ? OrderedJson(tensor.criterion.limit) : OrderedJson();
    };
    json.push_back(
        {{"name_a", tensor.name_a},
         {"name_b", tensor.name_b},
         {"shape_a", difference.shape_a},
         {"shape_b", difference.shape_b},
         {"agrees", tensor.agrees()},
         {"rescaled", !difference.channel_factors.empty()},
         {"error", difference.error()},
         {"tolerance", limit(Criterion::Kind::kError)},
         {"min_sqnr_db", limit(Criterion::Kind::kSqnr)},
         {"min_equal_share", limit(Criterion::Kind::kEqualShare)},
         {"equal_share", difference.shapes_fit ? OrderedJson(1 - difference.deviation.share_changed()) : OrderedJson()},
         {"top1_agreement", or_null(difference.top1_agreement)},
         {"sqnr_db", difference.shapes_fit ? OrderedJson(difference.deviation.sqnr()) : OrderedJson()},
         {"cosine", difference.shapes_fit ? OrderedJson(difference.deviation.cosine()) : OrderedJson()}});
  }
  return json;
}

OrderedJson layers_json(std::span<const LayerAccuracy> layers) {
  OrderedJson json = OrderedJson::array();
  for (const LayerAccuracy& layer : layers) {
    json.push_back({{"name", layer.name},
                    {"operator", layer.op},
                    {"own_sqnr_db", layer.own_sqnr},
                    {"sqnr_db", layer.sqnr},
                    {"output_sqnr_db", layer.output_sqnr}});
  }
  return json;
}

}  // namespace

std::string format_json(const TextEvaluation& evaluation) {
  OrderedJson models = OrderedJson::array();
  for (const TextScore& score : evaluation.models) {
    models.push_back({{"model", score.model},
                      {"perplexity", score.perplexity},
                      {"agreement", or_null(score.agreement)},
                      {"divergence", or_null(score.divergence)}});
  }
  return serialize({{"windows", evaluation.windows}, {"tokens", evaluation.tokens}, {"models", models}});
}

std::string format_json(const QuantizationReport& report) {
  OrderedJson json = {{"input", report.input},
                      {"output", report.output},
                      {"bytes_before", report.bytes_before},
                      {"bytes", report.bytes},
                      {"operators_before", report.operators_before},
                      {"operators", report.operators},
                      {"check", report.check},
                      {"warnings", report.warnings}};
  if (!report.oldest_runtime.empty()) json["oldest_runtime"] = report.oldest_runtime;
  if (report.settings.empty()) return serialize(json);
  if (const std::optional<QuantizationReport::Text>& text = report.text) {
    json["settings"] = report.settings;
    json["text"] = {{"tokens", text->tokens},
                    {"is_sampled", report.is_drawn},
                    {"perplexity_before", text->perplexity_before},
                    {"perplexity", text->perplexity},
                    {"agreement", text->agreement},
                    {"divergence", text->divergence}};
    return serialize(json);
  }
  OrderedJson outputs = OrderedJson::array();
  for (const OutputAccuracy& output : report.outputs.rows) {
    const Difference& difference = output.difference;
    outputs.push_back(
        {{"name", output.name},
         {"error", difference.error()},
         {"sqnr_db", difference.shapes_fit ? OrderedJson(difference.deviation.sqnr()) : OrderedJson()},
         {"top1_agreement",
          output.looks_like_scores ? OrderedJson(output.metrics.mean(Metric::kTop1Match)) : OrderedJson()}});
  }
  OrderedJson raised = OrderedJson::array();
  for (const Raise& raise : report.raises)
    raised.push_back({{"name", raise.name}, {"operator", raise.op}, {"to", raise.precision}});
  json.update({{"settings", report.settings},
               {"raised", raised},
               {"reasons", report.reasons},
               {"drawn", report.is_drawn},
               {"samples", report.outputs.samples},
               {"outputs", outputs},
               {"layer_samples", report.layers.samples},
               {"layers", layers_json(report.layers.rows)},
               {"worst_layers", layers_json(report.worst_layers())}});
  return serialize(json);
}

std::string format_json(const CompareReport& report) {
  OrderedJson json = {{"agree", first_departure(report.outputs) == nullptr},
                      {"samples", report.samples},
                      {"drawn", report.is_drawn},
                      {"outputs", judged_json(report.outputs)}};
  if (report.layers) {
    const JudgedTensor* first = first_departure(*report.layers);
    json["layers"] = judged_json(*report.layers);
    json["first_departure"] = first != nullptr ? OrderedJson(first->name_a) : OrderedJson();
  }
  return serialize(json);
}

std::string format_json(const Evaluation& evaluation) {
  OrderedJson models = OrderedJson::array();
  for (const ModelAccuracy& model : evaluation.models) {
    const std::optional<Rate>& same = model.agreement;
    models.push_back({{"model", model.model},
                      {"output", model.output},
                      {"top1", model.top1.value},
                      {"top1_margin", model.top1.margin},
                      {"top5", model.top5.value},
                      {"top5_margin", model.top5.margin},
                      {"top1_agreement", same ? OrderedJson(same->value) : OrderedJson()},
                      {"top1_agreement_margin", same ? OrderedJson(same->margin) : OrderedJson()}});
  }
  return serialize({{"samples", evaluation.samples}, {"models", models}});
}

std::string format_json(const Inspection& inspection) {
  const Module& module = inspection.module;
  OrderedJson json = {{"format", inspection.format == Format::kTflite ? "tflite" : "circle"},
                      {"file_bytes", inspection.file_bytes},
                      {"description", module.description},
                      {"subgraphs", OrderedJson::array()},
                      {"signatures", OrderedJson::array()},
                      {"metadata", OrderedJson::array()},
                      {"totals", totals_json(inspection)}};
  for (const Graph& graph : module.graphs) json["subgraphs"].push_back(graph_json(graph));
  for (const Signature& signature : module.signatures) {
    json["signatures"].push_back({{"key", signature.key},
                                  {"subgraph", signature.graph},
                                  {"inputs", ports_json(signature.inputs)},
                                  {"outputs", ports_json(signature.outputs)}});
  }
  for (const Metadata& entry : module.metadata) {
    json["metadata"].push_back({{"name", entry.name}, {"bytes", entry.data.size()}});
  }
  if (inspection.placement) json["placement"] = placement_json(*inspection.placement);
  return serialize(json);
}

std::string format_json(std::span<const BackendStatus> backends) {
  OrderedJson json = OrderedJson::array();
  for (const auto& [name, is_available, description] : backends)
    json.push_back({{"name", name}, {"available", is_available}, {"description", description}});
  return serialize(json);
}

std::string format_json(const codegen::Code& code, const std::filesystem::path& header,
                        const std::filesystem::path& source) {
  return serialize({{"header", header.string()},
                    {"source", source.string()},
                    {"ram_bytes", code.ram_bytes},
                    {"flash_bytes", code.flash_bytes},
                    {"weight_bytes", code.weight_bytes}});
}

std::string format_json(const std::filesystem::path& package, const std::vector<std::string>& models) {
  return serialize({{"package", package.string()}, {"models", models}});
}

std::string format_json(const Benchmark& benchmark) {
  OrderedJson json = {
      {"model", benchmark.model},
      {"backend", benchmark.backend},
      {"instruction_set", benchmark.instruction_set.empty() ? OrderedJson() : OrderedJson(benchmark.instruction_set)},
      {"threads", benchmark.threads},
      {"precision", benchmark.precision == Precision::kFast ? "fast" : "exact"},
      {"load_ms", benchmark.load},
      {"first_run_ms", benchmark.first_run},
      {"runs", benchmark.run.runs},
      {"min_ms", benchmark.run.min},
      {"p10_ms", benchmark.run.p10},
      {"median_ms", benchmark.run.median},
      {"p90_ms", benchmark.run.p90},
      {"max_ms", benchmark.run.max},
      {"arena_bytes", benchmark.arena_bytes},
      {"peak_memory_bytes", benchmark.peak_memory_bytes},
      {"reference_kernels", benchmark.slow_operators}};
  if (benchmark.profile) {
    json["steps"] = OrderedJson::array();
    for (const StepProfile& row : *benchmark.profile) json["steps"].push_back(step_json(row));
  }
  return serialize(json);
}

}  // namespace hone::tools
