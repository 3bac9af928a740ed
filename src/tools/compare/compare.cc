#include "tools/compare/compare.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "formats/samples/values.h"
#include "graph/topology.h"
#include "ops/reference/coded_matrix.h"
#include "quantize/mending/mend.h"
#include "tools/data/sample_sets.h"
#include "tools/package/package.h"
#include "tools/report/page.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// The flags describe `a`. They serve `b` too if it cannot be imported without them.
Module import_second(const CompareRequest& request) {
  try {
    return with_warnings(import_path(request.b));
  } catch (const Error&) {
    const ImportOptions& options = request.import;
    if (options.input_shapes.empty() && options.inputs.empty() && options.outputs.empty()) throw;
  }
  return with_warnings(import_path(request.b, request.import));
}

using Kind = Criterion::Kind;

/// How a model is quantised.
struct Scheme {
  /// The narrow types of its weights, and those of its activations.
  std::set<std::pair<bool, DataType>> types;
  std::set<float> scales;

  explicit Scheme(const Module& module) {
    for (const Graph& graph : module.graphs) {
      for (const NodeId node : execution_order(graph)) {
        for (const TensorId id : graph.nodes[node].inputs) {
          if (id != kNoTensor) add(graph.tensors[id]);
        }
      }
      for (const TensorId id : graph.outputs) add(graph.tensors[id]);
    }
  }

  void add(const Tensor& tensor) {
    const bool is_narrow = holds_quantized_values(tensor) || is_blockwise(tensor) || is_16_bit_float(tensor.type);
    if (!is_narrow || bit_width(tensor.type) > 16) return;
    types.emplace(tensor.is_constant(), tensor.type);
    if (tensor.is_quantized()) scales.insert(tensor.quantization.scales[0]);
  }

  /// Optimising may drop some scales, and quantising again makes new ones.
  bool is_like(const Scheme& other) const {
    return types == other.types &&
           (std::ranges::includes(scales, other.scales) || std::ranges::includes(other.scales, scales));
  }
};

/// For models that are quantised differently.
Criterion quantization_criterion(const Tensor& tensor) {
  // What `hone quantize` keeps: an error of a tenth. As much is allowed of integers, such as class numbers.
  constexpr double kLeastEqualShare = 0.9;
  const bool is_discrete = !is_float(tensor.type) && tensor.type != DataType::kComplex64 && !tensor.is_quantized();
  return is_discrete ? Criterion{Kind::kEqualShare, kLeastEqualShare} : Criterion{Kind::kSqnr, kPromisedDecibels};
}

std::vector<JudgedTensor> judge(const Comparison& comparison, const std::vector<Difference>& differences,
                                std::optional<double> tolerance, bool is_alike) {
  const std::vector<double> limits = tolerance || !is_alike
                                         ? std::vector<double>(differences.size(), tolerance.value_or(0))
                                         : tolerances(comparison, differences);
  std::vector<JudgedTensor> judged;
  judged.reserve(differences.size());
  for (const Difference& difference : differences) {
    const Tensor& tensor = comparison.a.graph().tensors[difference.tensors.a];
    judged.push_back(
        {tensor.name, comparison.b.graph().tensors[difference.tensors.b].name, difference,
         tolerance || is_alike ? Criterion{Kind::kError, limits[judged.size()]} : quantization_criterion(tensor)});
  }
  return judged;
}

std::string format_criterion(const Criterion& criterion) {
  if (criterion.kind == Kind::kSqnr) return fmt::format("{:.0f} dB", criterion.limit);
  if (criterion.kind == Kind::kEqualShare) return fmt::format("{:.0f}% same", 100 * criterion.limit);
  return criterion.kind == Kind::kError ? fmt::format("{:.2e}", criterion.limit) : "-";
}

std::string format_row(const JudgedTensor& tensor) {
  const Difference& difference = tensor.difference;
  std::string title = printable(tensor.name_a);
  if (tensor.name_b != tensor.name_a) title += " / " + printable(tensor.name_b);
  if (difference.shape_a != difference.shape_b) {
    title += fmt::format(", {} against {}", to_string(difference.shape_a), to_string(difference.shape_b));
  }
  if (!difference.channel_factors.empty()) title += " (rescaled)";
  if (difference.top1_agreement) title += fmt::format(" (same top-1 {:.1f}%)", 100 * *difference.top1_agreement);
  if (tensor.criterion.kind == Kind::kEqualShare)
    title += fmt::format(" ({:.1f}% same)", 100 * (1 - difference.deviation.share_changed()));
  if (!difference.shapes_fit) return fmt::format("  {:<47}  {}\n", "DIFFERS  in shape", title);
  return fmt::format("  {:<7}  {:>8.2e}  {:>9}  {:>7.1f}  {:>8.5f}  {}\n", tensor.agrees() ? "ok" : "DIFFERS",
                     difference.error(), format_criterion(tensor.criterion), difference.deviation.sqnr(),
                     difference.deviation.cosine(), title);
}

std::string format_table(std::string_view title, std::span<const JudgedTensor> tensors) {
  std::string text =
      fmt::format("{:<9}  {:>8}  {:>9}  {:>7}  {:>8}\n", title, "error", "tolerance", "SQNR dB", "cosine");
  for (const JudgedTensor& tensor : tensors) text += format_row(tensor);
  return text;
}

bool is_quantized(const Module& module) { return std::ranges::any_of(module.main().tensors, holds_quantized_values); }

std::map<TensorId, Histogram> measure_histograms(const Comparison& comparison, std::span<const JudgedTensor> layers) {
  constexpr std::int64_t kMostSamples = 4;
  const Samples samples = thinned(comparison.samples, kMostSamples);
  std::vector<TensorId> read;
  for (const JudgedTensor& layer : layers) read.push_back(layer.difference.tensors.a);
  std::map<TensorId, Histogram> histograms;
  for (const auto pass : {&Histogram::include, &Histogram::count}) {
    Trial trial(comparison.a, read, comparison.options);
    for (std::int64_t number = 0; number < samples.count; ++number) {
      const std::vector<Tensor> results = trial.run(samples.at(number));
      for (std::size_t index = 0; index < layers.size(); ++index) {
        const Difference& difference = layers[index].difference;
        std::vector<double> values = values_of(results[index]);
        if (const std::vector<double>& factors = difference.channel_factors; !factors.empty()) {
          values = relayout(std::move(values), results[index].shape,
                            find_relayouts(difference.shape_a, difference.shape_b).at(0));
          for (std::size_t at = 0; at < values.size(); ++at) values[at] /= factors[at % factors.size()];
        }
        (histograms[read[index]].*pass)(values);
      }
    }
  }
  return histograms;
}

}  // namespace

bool JudgedTensor::agrees() const {
  if (!difference.shapes_fit) return false;
  if (criterion.kind == Kind::kSqnr) return difference.deviation.sqnr() >= criterion.limit;
  if (criterion.kind == Kind::kEqualShare) return 1 - difference.deviation.share_changed() >= criterion.limit;
  return criterion.kind == Kind::kNone || difference.error() <= criterion.limit;
}

std::string describe_samples(const CompareReport& report) {
  return count_of(report.samples, report.is_drawn ? "drawn input" : "sample");
}

std::string describe_fit(std::span<const JudgedTensor> layers) {
  const auto count = std::ranges::count_if(
      layers, [](const JudgedTensor& layer) { return !layer.difference.channel_factors.empty(); });
  if (count == 0) return "";
  return fmt::format("In {} the channels are rescaled, as equalisation leaves them; a factor was fitted to each.",
                     count_of(count, "tensor"));
}

const JudgedTensor* first_departure(std::span<const JudgedTensor> tensors) {
  const auto found = std::ranges::find_if_not(tensors, &JudgedTensor::agrees);
  return found == tensors.end() ? nullptr : &*found;
}

CompareReport compare_models(const CompareRequest& request, const Host& host) {
  if (!request.page.empty()) check_page_path(request.page);
  const Module a = with_warnings(import_path(request.a, request.import));
  const Module b = import_second(request);
  Comparison comparison{{&a}, {&b}, {}, {request.engine}};
  // Models that cannot be paired should hear of that, not of their inputs.
  match_inputs(comparison.a, comparison.b);
  require(!match_outputs(comparison.a, comparison.b).empty(), "there are no outputs to compare");

  if (request.data.arguments.empty()) {
    try {
      comparison.samples = draw_samples(comparison.a, request.engine, &comparison.b);
    } catch (const Error& error) {
      fail("{}\n  That was on drawn inputs; --data gives real ones", error.what());
    }
    comparison.options.loop_limit = 2 * kDrawnLoopLimit;
  } else {
    comparison.samples = open_data(a, request.data, host, false).at(0);
  }

  CompareReport report{.a = a, .b = b, .samples = comparison.samples.count, .is_drawn = request.data.arguments.empty()};
  const bool is_alike = Scheme(a).is_like(Scheme(b));
  report.outputs = judge(comparison, compare_outputs(comparison), request.tolerance, is_alike);
  if (!request.layers && request.page.empty()) return report;
  comparison.samples = thinned(comparison.samples, kSamplesForTensors);
  comparison.fits_channels = is_quantized(b) && !is_quantized(a);
  report.layers = judge(comparison, compare_layers(comparison), request.tolerance, is_alike);
  // Noise in a layer is no fault where it does not reach the outputs.
  if (!is_alike && !request.tolerance && first_departure(report.outputs) == nullptr) {
    for (JudgedTensor& layer : *report.layers) layer.criterion = {Kind::kNone};
  }
  if (request.page.empty()) return report;
  report.histograms = measure_histograms(comparison, *report.layers);
  write_page(request.page, format_page(report));
  return report;
}

std::string format_comparison(const CompareReport& report) {
  std::string text;
  if (report.layers) text += format_table("layers", *report.layers) + "\n";
  text += format_table("outputs", report.outputs) + "\n";
  if (report.layers) {
    const JudgedTensor* first = first_departure(*report.layers);
    if (const std::string fit = describe_fit(*report.layers); !fit.empty()) text += fit + "\n";
    if (first != nullptr) text += fmt::format("The first tensor that departs is {}.\n", quote(first->name_a));
    if (report.layers->empty()) text += "No computed tensor has the same name in both models.\n";
  }
  const bool agree = first_departure(report.outputs) == nullptr;
  return text + fmt::format("The outputs {} on {}.\n", agree ? "agree" : "differ", describe_samples(report));
}

void require_agreement(const CompareRequest& request, const CompareReport& report) {
  const JudgedTensor* output = first_departure(report.outputs);
  if (output == nullptr) return;
  const Difference& difference = output->difference;
  require(difference.shapes_fit, "output {} has shape {} in {}, but {} in {}", quote(output->name_a),
          to_string(difference.shape_a), request.a.string(), to_string(difference.shape_b), request.b.string());
  const auto [kind, limit] = output->criterion;
  const std::string name = fmt::format("output {} of {}", quote(output->name_b), request.b.string());
  require(kind != Kind::kError, "{} is {:.3g} of its largest value from that of {}; the tolerance is {:.3g}", name,
          difference.error(), request.a.string(), limit);
  const std::string figure = kind == Kind::kSqnr ? fmt::format("an SQNR of {:.1f} dB", difference.deviation.sqnr())
                                                 : fmt::format("{:.1f}% of its values the same",
                                                               100 * (1 - difference.deviation.share_changed()));
  fail("{} has {} against that of {}; a quantised model should keep {}{}", name, figure, request.a.string(),
       format_criterion(output->criterion),
       report.is_drawn
           ? "\n  That was on drawn inputs, which are unlike those it was calibrated on; --data gives real ones"
           : "");
}

}  // namespace hone::tools
