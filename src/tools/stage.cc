#include "tools/stage.h"

#include <algorithm>

#include "base/text.h"
#include "formats/model_file.h"
#include "quantize/quantize.h"
#include "tools/console.h"
#include "tools/drift.h"
#include "tools/input_files.h"
#include "tools/sample_files.h"

namespace hone::tools {
namespace {

std::size_t operator_count(const Module& module) {
  std::size_t count = 0;
  for (const Graph& graph : module.graphs) count += graph.nodes.size();
  return count;
}

bool has_loop(const Module& module) {
  return std::ranges::any_of(
      module.graphs, [](const Graph& graph) { return std::ranges::count(graph.nodes, Op::WHILE, &Node::op) > 0; });
}

std::string describe_settings(const QuantizeOptions& options) {
  const auto name = [&](std::optional<DataType> type) { return to_lower(type_name(type.value_or(options.type))); };
  const std::string ranges = options.ranges == RangeMethod::kPercentile
                                 ? fmt::format("percentiles {} and {}", options.min_percentile, options.max_percentile)
                                 : "min-max ranges";
  return fmt::format("{}, one scale a {}, {}, {} inputs, {} outputs", name(options.type),
                     options.granularity == Granularity::kLayer ? "layer" : "channel", ranges, name(options.input_type),
                     name(options.output_type));
}

std::string describe_drift(const Drift& drift, bool seeded) {
  const std::string basis = count_of(drift.samples, seeded ? "seeded random input" : "calibration sample");
  if (drift.relative_error == 0) return "unchanged on " + basis;
  return fmt::format("moved by at most {:.3g}% of the largest value, SQNR {:.1f} dB, on {}", 100 * drift.relative_error,
                     drift.sqnr, basis);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_warning(warning);
}

Module rewrite(Module module, const Stage& stage, const SampleSource& samples, int threads) {
  if (!stage.passes.empty()) print_warnings(optimize(module, stage.passes));
  if (!stage.quantization) return module;

  QuantizeOptions options = *stage.quantization;
  options.threads = threads;
  fmt::print("  settings   {}\n", describe_settings(options));
  if (stage.data.empty()) {
    print_warning("no calibration data was given, so ranges come from seeded random data and accuracy will suffer");
  }
  Quantized result = quantize(module, samples, options);
  print_warnings(result.warnings);
  return std::move(result.module);
}

}  // namespace

void check_output_path(const std::filesystem::path& path) {
  format_for(path);
  std::error_code ignored;
  require(!path.has_parent_path() || std::filesystem::is_directory(path.parent_path(), ignored),
          "{}: cannot write: there is no folder {}", path.string(), quote(path.parent_path().string()));
}

void run_stage(const Stage& stage, const EngineOptions& engine) {
  check_output_path(stage.output);
  const Module before = load_module(stage.input);
  const std::size_t size_before = std::filesystem::file_size(stage.input);
  const SampleSource samples = stage.data.empty() ? random_samples(before.main())
                                                  : open_samples(before.main(), match_input_files(before, stage.data));

  fmt::print("{}: {} -> {}\n", stage.name, printable(stage.input.string()), printable(stage.output.string()));
  const std::size_t size = save_module(rewrite(before, stage, samples, engine.threads), stage.output);
  // The report is on the file as others will read it.
  const Module after = load_module(stage.output);
  fmt::print("  size       {} (was {})\n", format_bytes(size), format_bytes(size_before));
  fmt::print("  operators  {} (was {})\n", operator_count(after), operator_count(before));
  if (stage.data.empty() && has_loop(before)) {
    fmt::print("  outputs    not measured: a WHILE need not end on random inputs\n");
    return;
  }
  try {
    fmt::print("  outputs    {}\n", describe_drift(measure_drift(before, after, samples, engine), stage.data.empty()));
  } catch (const Error& error) {
    fmt::print("  outputs    not measured: Hone cannot run the model\n");
    print_warning(error.what());
  }
}

}  // namespace hone::tools
