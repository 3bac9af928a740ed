#include "tools/report/page.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/samples/values.h"
#include "graph/topology.h"
#include "graph/validate.h"
#include "ops/schema/infer_shapes.h"
#include "ops/schema/registry.h"
#include "quantize/calibrate.h"
#include "tools/inspect/option_text.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kTemplate =
#include "embedded/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "embedded/page.css.inc"
    ;
constexpr std::string_view kScript =
#include "embedded/layout.js.inc"
#include "embedded/page.js.inc"
    ;

/// JSON has no infinity. The page reads 999 dB as "exact".
double plotted_decibels(double value) {
  return std::isnan(value) ? -999 : std::round(std::clamp(value, -999.0, 999.0) * 100) / 100;
}

/// The real values that a tensor's integers can stand for, over all of its channels; null for any other tensor.
Json stored_range(const Tensor& tensor) {
  if (!holds_quantized_values(tensor) || (!is_8_bit(tensor.type) && tensor.type != DataType::kInt16)) return nullptr;
  const IntegerRange limits = integer_range(tensor.type);
  Histogram range;
  for (std::size_t channel = 0; channel < tensor.quantization.scales.size(); ++channel) {
    const double scale = tensor.quantization.scales[channel];
    const auto zero = static_cast<double>(tensor.quantization.zero_points.at(channel));
    range.include(std::array{scale * (limits.lowest - zero), scale * (limits.highest - zero)});
  }
  return Json::array({range.low, range.high});
}

/// The bars have the heights 0 to 100, on a logarithmic scale: it is the rare values that decide a range.
Json histogram_json(std::string_view subject, const Histogram& histogram, const Tensor& stored) {
  constexpr double kDecades = 6;
  const std::size_t count = histogram.counts.size();
  std::vector<double> bins(std::min<std::size_t>(count, Histogram::kBins));
  for (std::size_t index = 0; index < count; ++index) bins[index * bins.size() / count] += histogram.counts[index];
  const double most = bins.empty() ? 0 : std::ranges::max(bins);
  if (!(most > 0)) return nullptr;
  std::vector<int> heights;
  heights.reserve(bins.size());
  for (const double bin : bins) {
    heights.push_back(bin > 0 ? static_cast<int>(std::max(3.0, 100 + 100 * std::log10(bin / most) / kDecades)) : 0);
  }
  return {{"of", subject},
          {"low", histogram.low},
          {"high", histogram.high},
          {"bars", heights},
          {"range", stored_range(stored)}};
}

/// Of the node's largest constant.
Json weight_histogram(const Graph& graph, const Node& node) {
  constexpr std::size_t kLeastValues = 8;
  constexpr std::size_t kMostValues = 1 << 22;
  const Tensor* largest = nullptr;
  for (const TensorId id : node.inputs) {
    if (id == kNoTensor) continue;
    const Tensor& tensor = graph.tensors[id];
    const bool is_plain =
        !tensor.sparsity && !tensor.blocks && (is_float(tensor.type) || !stored_range(tensor).is_null());
    if (is_plain && (largest == nullptr || tensor.data.size() > largest->data.size())) largest = &tensor;
  }
  if (largest == nullptr || largest->data.size() < kLeastValues * element_size(largest->type)) return nullptr;
  const std::size_t bytes = std::min(largest->data.size(), kMostValues * element_size(largest->type));
  const std::vector<double> values = real_values(*largest, largest->data.view().first(bytes));
  Histogram histogram;
  histogram.include(values);
  histogram.count(values);
  return histogram_json(bytes < largest->data.size() ? "first weights" : "weights", histogram, *largest);
}

/// The bytes of the tensors that each step needs or that wait for a later one, if nothing is fused or shared.
Json live_bytes(std::string_view label, const Graph& graph) {
  const std::vector<NodeId> order = execution_order(graph);
  const auto steps = static_cast<int>(order.size());
  std::map<TensorId, std::pair<int, int>> lives;
  const auto use = [&](TensorId id, int step) {
    if (id != kNoTensor && !graph.tensors[id].is_constant())
      lives.try_emplace(id, step, step).first->second.second = step;
  };
  for (const TensorId id : graph.inputs) use(id, 0);
  Json names = Json::array();
  for (int step = 0; step < steps; ++step) {
    const Node& node = graph.nodes[order[step]];
    for (const TensorId id : node.inputs) use(id, step);
    for (const TensorId id : node.outputs) use(id, step);
    names.push_back(node.outputs.empty() ? op_name(node) : graph.tensors[node.outputs[0]].name);
  }
  for (const TensorId id : graph.outputs) use(id, std::max(steps - 1, 0));
  std::vector<std::int64_t> bytes(steps + 2);
  for (const auto& [id, life] : lives) {
    const Tensor& tensor = graph.tensors[id];
    const auto size = static_cast<std::int64_t>(is_known(tensor.shape) ? tensor.byte_size() : 0);
    bytes[life.first] += size;
    bytes[life.second + 1] -= size;
  }
  for (int step = 1; step < steps; ++step) bytes[step] += bytes[step - 1];
  bytes.resize(steps);
  return {{"label", label}, {"bytes", bytes}, {"names", names}};
}

/// The facts of a page. Its nodes are the first graph's inputs, and then its operators in the order in which they run.
class Page {
 public:
  /// Multiply-adds are counted only in a module whose shapes have been inferred.
  Page(std::string_view kind, const std::string& title, const Module& module, bool has_shapes)
      : graph_(module.main()), positions_(graph_.tensors.size(), -1) {
    json_ = {{"kind", kind}, {"title", title}};
    for (const char* key : {"figures", "outputs", "notes", "nodes", "memory"}) json_[key] = Json::array();
    for (const TensorId id : graph_.inputs) add_node({{"op", "INPUT"}, {"from", Json::array()}}, {id});
    for (const NodeId id : execution_order(graph_)) add_operator(id, has_shapes);
    for (const TensorId id : graph_.outputs) {
      if (positions_[id] >= 0) node_of(id)["is_output"] = true;
    }
    if (module.graphs.size() > 1)
      add("notes", fmt::format("Only the first of {} subgraphs is drawn.", module.graphs.size()));
  }

  void add(const char* key, Json value) { json_[key].push_back(std::move(value)); }
  void add_figure(std::string_view label, const std::string& value, const std::string& detail = "") {
    add("figures", {{"label", label}, {"value", value}, {"detail", detail}});
  }

  /// The node that writes the tensor.
  Json& node_of(TensorId id) { return json_["nodes"].at(positions_[id]); }

  /// Of a node's several results, the worst counts.
  void set_error(TensorId id, double sqnr, double own_sqnr) {
    Json& node = node_of(id);
    if (node.contains("own") && node["own"] <= plotted_decibels(own_sqnr)) return;
    node["sqnr"] = plotted_decibels(sqnr);
    node["own"] = plotted_decibels(own_sqnr);
  }

  void set_effect(TensorId id, double output_sqnr) {
    Json& node = node_of(id);
    if (!node.contains("effect") || node["effect"] > plotted_decibels(output_sqnr))
      node["effect"] = plotted_decibels(output_sqnr);
  }

  void set_stored(TensorId id, const Tensor& stored) {
    node_of(id)["type"] = type_name(stored.type);
    node_of(id)["range"] = stored_range(stored);
  }

  std::string format() const {
    // With no '<' in the data, no name can end the element that holds it.
    std::string data;
    for (const char letter : json_.dump(-1, ' ', true, Json::error_handler_t::replace)) {
      data += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
    }
    return fmt::format(fmt::runtime(kTemplate), fmt::arg("style", kStyle), fmt::arg("data", data),
                       fmt::arg("script", kScript));
  }

 private:
  void add_node(Json node, const std::vector<TensorId>& results) {
    for (const TensorId id : results) positions_[id] = static_cast<int>(json_["nodes"].size());
    const Tensor first = results.empty() ? Tensor() : graph_.tensors[results[0]];
    node.update({{"name", first.name},
                 {"shape", first.shape},
                 {"type", type_name(first.type)},
                 {"range", stored_range(first)}});
    add("nodes", std::move(node));
  }

  void add_operator(NodeId id, bool has_shapes) {
    const Node& node = graph_.nodes[id];
    std::set<int> sources;
    std::size_t weight_bytes = 0;
    for (const TensorId input : node.inputs) {
      if (input == kNoTensor) continue;
      if (positions_[input] >= 0) sources.insert(positions_[input]);
      weight_bytes += graph_.tensors[input].data.size();
    }
    const bool is_counted = has_shapes && find_operator(node) != nullptr;
    add_node({{"op", operator_title(node)},
              {"from", sources},
              {"activation", activation_text(node)},
              {"options", options_text(node)},
              {"weight_bytes", weight_bytes},
              {"multiply_adds", is_counted ? multiply_adds({graph_, id}) : 0}},
             node.outputs);
  }

  const Graph& graph_;
  /// For each tensor, the position of its node, or -1.
  std::vector<int> positions_;
  Json json_;
};

std::string format_decibels(double sqnr) { return sqnr == HUGE_VAL ? "exact" : fmt::format("{:.1f} dB", sqnr); }

double sqnr_of(const Difference& difference) { return difference.shapes_fit ? difference.deviation.sqnr() : -HUGE_VAL; }

Json output_json(const std::string& name, const Difference& difference) {
  return {{"name", name}, {"sqnr", plotted_decibels(sqnr_of(difference))}, {"error", difference.error()}};
}

}  // namespace

void check_page_path(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  require(extension == ".html" || extension == ".htm", "{}: the name of a report must end in .html", path.string());
  check_folder_of(path);
}

void write_page(const std::filesystem::path& path, const std::string& page) {
  write_file(path, std::as_bytes(std::span(page)));
}

std::string format_page(const QuantizationReport& report, const Module& calibrated, const Module& quantized) {
  Page page("quantize", report.input + " → " + report.output, calibrated, true);
  double sqnr = HUGE_VAL;
  std::optional<double> top1;
  for (const OutputAccuracy& output : report.outputs.rows) {
    Json row = output_json(output.name, output.difference);
    sqnr = std::min(sqnr, sqnr_of(output.difference));
    if (output.looks_like_scores) {
      row["top1"] = output.metrics.mean(Metric::kTop1Match);
      top1 = std::min(top1.value_or(1), output.metrics.mean(Metric::kTop1Match));
    }
    page.add("outputs", std::move(row));
  }
  if (report.outputs.samples > 0) {
    page.add_figure(report.outputs.rows.size() > 1 ? "SQNR of the worst output" : "Output SQNR", format_decibels(sqnr),
                    "on " + report.describe_samples(report.outputs.samples));
  }
  if (top1) page.add_figure("Same top-1", fmt::format("{:.1f}%", 100 * *top1), "as the float model");
  page.add_figure("Size", format_bytes(report.bytes), "was " + format_bytes(report.bytes_before));
  page.add_figure("Operators", std::to_string(report.operators), fmt::format("was {}", report.operators_before));
  page.add("notes", "Settings: " + report.settings + ".");
  page.add("notes", "Layers are measured on " + report.describe_samples(report.layers.samples) + ".");
  for (const std::string& warning : report.warnings) page.add("notes", "Warning: " + warning);

  for (const LayerAccuracy& layer : report.layers.rows) {
    const Tensor& stored = quantized.main().tensors[layer.tensors.b];
    page.set_error(layer.tensors.a, layer.sqnr, layer.own_sqnr);
    page.set_effect(layer.tensors.a, layer.output_sqnr);
    page.set_stored(layer.tensors.a, stored);
    if (const auto* seen = calibrated.main().tensors[layer.tensors.a].annotations.find<Calibrated>()) {
      const Histogram histogram{
          seen->extremes.low, seen->extremes.high, {seen->histogram.begin(), seen->histogram.end()}};
      page.node_of(layer.tensors.a)["histogram"] = histogram_json("values", histogram, stored);
    } else if (const NodeId writer = layer.node; writer != kNoNode) {
      page.node_of(layer.tensors.a)["histogram"] = weight_histogram(calibrated.main(), calibrated.main().nodes[writer]);
    }
  }
  page.add("memory", live_bytes("quantised", quantized.main()));
  page.add("memory", live_bytes("float", calibrated.main()));
  return page.format();
}

std::string format_page(const CompareReport& report) {
  const Graph& graph = report.a.main();
  Page page("compare", report.a.source + " against " + report.b.source, report.a, true);
  double sqnr = HUGE_VAL;
  for (const JudgedTensor& output : report.outputs) {
    sqnr = std::min(sqnr, sqnr_of(output.difference));
    page.add("outputs", output_json(output.name_a, output.difference));
  }
  const std::vector<JudgedTensor>& layers = report.layers.value();
  page.add_figure("Outputs", first_departure(report.outputs) == nullptr ? "agree" : "differ",
                  "on " + describe_samples(report));
  page.add_figure(report.outputs.size() > 1 ? "SQNR of the worst output" : "Output SQNR", format_decibels(sqnr));
  page.add_figure("Tensors compared", std::to_string(layers.size()), "those with one name in both");
  if (const JudgedTensor* first = first_departure(layers))
    page.add("notes", "The first tensor that departs is " + first->name_a + ".");
  if (const std::string note = describe_fit(layers); !note.empty()) page.add("notes", note);

  // The share of noise in each tensor. One that is not compared passes on that of its inputs.
  std::vector<double> noise(graph.tensors.size());
  std::map<TensorId, const Difference*> differences;
  for (const JudgedTensor& layer : layers) differences[layer.difference.tensors.a] = &layer.difference;
  for (const NodeId node : execution_order(graph)) {
    double inherited = 0;
    for (const TensorId id : graph.nodes[node].inputs) inherited = std::max(inherited, id == kNoTensor ? 0 : noise[id]);
    for (const TensorId id : graph.nodes[node].outputs) {
      noise[id] = inherited;
      if (!differences.contains(id)) continue;
      const Difference& difference = *differences[id];
      const Tensor& stored = report.b.main().tensors[difference.tensors.b];
      noise[id] = std::pow(10, -sqnr_of(difference) / 10);
      page.set_error(id, sqnr_of(difference),
                     noise[id] > inherited ? -10 * std::log10(noise[id] - inherited) : HUGE_VAL);
      page.set_stored(id, stored);
      if (report.histograms.contains(id))
        page.node_of(id)["histogram"] = histogram_json("values", report.histograms.at(id), stored);
    }
  }
  page.add("memory", live_bytes("B", report.b.main()));
  page.add("memory", live_bytes("A", graph));
  return page.format();
}

std::string format_page(const Inspection& inspection, const std::string& path) {
  Module module = inspection.module;
  in_context([&] { return path; }, [&] { validate(module); });
  const bool has_shapes = inspection.multiply_adds.value.has_value();
  if (has_shapes) infer_shapes(module);
  Page page("inspect", path, module, has_shapes);
  page.add_figure("File", format_bytes(inspection.file_bytes), format_bytes(inspection.weight_bytes) + " of weights");
  page.add_figure("Operators", std::to_string(inspection.operators),
                  "of " + count_of(inspection.operator_counts.size(), "kind"));
  if (has_shapes)
    page.add_figure("Multiply-adds",
                    fmt::format("{:.1f} M", static_cast<double>(*inspection.multiply_adds.value) / 1e6), "in one run");
  if (inspection.arena_bytes.value) {
    page.add_figure("Arena", format_bytes(*inspection.arena_bytes.value), "as Hone plans a run");
  } else {
    page.add("notes", "Hone cannot run the model: " + inspection.arena_bytes.why_unknown);
  }
  const Graph& graph = module.main();
  for (const NodeId id : execution_order(graph)) {
    const Node& node = graph.nodes[id];
    if (!node.outputs.empty()) page.node_of(node.outputs[0])["histogram"] = weight_histogram(graph, node);
  }
  page.add("memory", live_bytes("live tensors", graph));
  return page.format();
}

}  // namespace hone::tools
