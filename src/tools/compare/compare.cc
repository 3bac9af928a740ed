#include "tools/compare/compare.h"

#include <algorithm>

#include "base/text.h"
#include "formats/samples/values.h"
#include "tools/console.h"
#include "tools/package/package.h"
#include "tools/report/page.h"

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

std::vector<JudgedTensor> judge(const Comparison& comparison, const std::vector<Difference>& differences,
                                std::optional<double> tolerance) {
  const std::vector<double> limits =
      tolerance ? std::vector<double>(differences.size(), *tolerance) : tolerances(comparison, differences);
  std::vector<JudgedTensor> judged;
  judged.reserve(differences.size());
  for (const Difference& difference : differences) {
    judged.push_back({comparison.a.graph().tensors[difference.tensors.a].name,
                      comparison.b.graph().tensors[difference.tensors.b].name, difference, limits[judged.size()]});
  }
  return judged;
}

std::string format_row(const JudgedTensor& tensor) {
  const Difference& difference = tensor.difference;
  std::string title = printable(tensor.name_a);
  if (tensor.name_b != tensor.name_a) title += " / " + printable(tensor.name_b);
  if (difference.shape_a != difference.shape_b) {
    title += fmt::format(", {} against {}", to_string(difference.shape_a), to_string(difference.shape_b));
  }
  if (!difference.channel_factors.empty()) title += " (rescaled)";
  if (!difference.shapes_fit) return fmt::format("  {:<47}  {}\n", "DIFFERS  in shape", title);
  return fmt::format("  {:<7}  {:>8.2e}  {:>9.2e}  {:>7.1f}  {:>8.5f}  {}\n", tensor.agrees() ? "ok" : "DIFFERS",
                     difference.error(), tensor.tolerance, difference.deviation.sqnr(), difference.deviation.cosine(),
                     title);
}

std::string format_table(std::string_view title, std::span<const JudgedTensor> tensors) {
  std::string text =
      fmt::format("{:<9}  {:>8}  {:>9}  {:>7}  {:>8}\n", title, "error", "tolerance", "SQNR dB", "cosine");
  for (const JudgedTensor& tensor : tensors) text += format_row(tensor);
  return text;
}

bool is_quantized(const Module& module) { return std::ranges::any_of(module.main().tensors, holds_quantized_values); }

std::map<TensorId, Histogram> measure_histograms(const Comparison& comparison, std::span<const JudgedTensor> layers) {
  constexpr std::size_t kMostSamples = 4;
  std::vector<TensorId> read;
  for (const JudgedTensor& layer : layers) read.push_back(layer.difference.tensors.a);
  std::map<TensorId, Histogram> histograms;
  for (const auto pass : {&Histogram::include, &Histogram::count}) {
    Trial trial(comparison.a, read, comparison.options);
    for (const Sample& sample : comparison.samples.first(std::min(comparison.samples.size(), kMostSamples))) {
      const std::vector<Tensor> results = trial.run(sample);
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

  std::vector<Sample> samples;
  if (request.data.arguments.empty()) {
    try {
      samples = draw_samples(comparison.a, request.engine, &comparison.b);
    } catch (const Error& error) {
      fail("{}\n  That was on drawn inputs; --data gives real ones", error.what());
    }
    comparison.options.loop_limit = 2 * kDrawnLoopLimit;
  } else {
    const SampleFiles files = open_data(a, request.data, host, false).at(0);
    samples = take_samples(files, files.forms());
  }
  comparison.samples = samples;

  CompareReport report{.a = a, .b = b, .samples = samples.size(), .is_drawn = request.data.arguments.empty()};
  report.outputs = judge(comparison, compare_outputs(comparison), request.tolerance);
  if (!request.layers && request.page.empty()) return report;
  comparison.fits_channels = is_quantized(b) && !is_quantized(a);
  report.layers = judge(comparison, compare_layers(comparison), request.tolerance);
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
  fail("output {} of {} is {:.3g} of its largest value from that of {}; the tolerance is {:.3g}", quote(output->name_b),
       request.b.string(), difference.error(), request.a.string(), output->tolerance);
}

}  // namespace hone::tools
