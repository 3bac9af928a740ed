#include "tools/stage.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "import/open_model.h"
#include "import/tensorflow/tensorflow.h"
#include "ops/infer_shapes.h"
#include "passes/lowering.h"
#include "quantize/quantize.h"
#include "tools/compare/check.h"
#include "tools/compare/comparison.h"
#include "tools/console.h"
#include "tools/file_names.h"
#include "tools/json.h"
#include "tools/package/package.h"
#include "tools/quantize_settings.h"
#include "tools/report/page.h"
#include "tools/sample_files.h"

namespace hone::tools {
namespace {

std::size_t operator_count(const Module& module) {
  std::size_t count = 0;
  for (const Graph& graph : module.graphs) count += graph.nodes.size();
  return count;
}

/// A SavedModel or a package is a folder.
std::size_t size_on_disk(std::filesystem::path path) {
  if (path.filename() == tensorflow::kSavedModelFile) path = std::filesystem::absolute(path).parent_path();
  if (!std::filesystem::is_directory(path)) return std::filesystem::file_size(path);
  const bool is_saved_model = !is_package(path);
  std::size_t total = is_saved_model ? std::filesystem::file_size(path / tensorflow::kSavedModelFile) : 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(is_saved_model ? path / "variables" : path, ignored)) {
    if (entry.is_regular_file()) total += entry.file_size();
  }
  return total;
}

/// Open axes stay open, and take the samples' sizes as their first.
void size_inputs(Module& module, const Data& data) {
  bool changed = false;
  for (const auto& [index, files] : data) {
    Graph& graph = module.graphs[index];
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
      const Shape& shape = files.forms()[position].shape;
      changed |= std::exchange(graph.tensors[graph.inputs[position]].shape, shape) != shape;
    }
  }
  if (changed) in_module(module, [&] { infer_shapes(module); });
}

void mark_edges(Graph& graph, const std::vector<TensorId>& edges, std::span<const DataType> types,
                std::string_view noun) {
  require(types.empty() || types.size() == edges.size(), "{}_type has {} types, but the model has {}", noun,
          types.size(), count_of(edges.size(), noun));
  for (std::size_t position = 0; position < types.size(); ++position)
    graph.tensors[edges[position]].annotations.set(EdgeType{types[position]});
}

/// A model on its way to a file.
class Conversion {
 public:
  Conversion(const Stage& stage, const EngineOptions& engine, const Host& host)
      : stage_(stage), engine_(engine), host_(host) {
    Imported imported = import_input(stage);
    warn(imported.warnings);
    module_ = std::move(imported.module);
    report_.input = stage.content.present() ? "model" : stage.input.string();
    report_.output = stage.output.string();
    report_.bytes_before = stage.content.present() ? stage.content.size() : size_on_disk(stage.input);
    report_.operators_before = operator_count(module_);
  }

  const Module& module() const { return module_; }
  QuantizationReport& report() { return report_; }

  void say(const std::string& text) const {
    if (host_.print && !stage_.report.as_json) host_.print(text);
  }

  /// Changes that the user asked for are no fault of the passes, so they come before the baseline is taken.
  void change_on_purpose() {
    if (stage_.edit) warn(stage_.edit(module_));
    if (const auto passes = chosen(false); !passes.empty()) warn(optimize(module_, passes));
    data_ = open_input([&] { return open_data(module_, stage_.data, host_, stage_.quantization.has_value()); });
    if (stage_.report.evaluate && !stage_.report.test_data.empty()) {
      test_data_ =
          open_data(module_, {{stage_.report.test_data}, stage_.data.format, stage_.data.scaling}, host_, true);
    }
    if (stage_.check) baseline_ = module_;
  }

  void run_passes() {
    if (const auto passes = chosen(true); !passes.empty()) warn(optimize(module_, passes));
  }

  /// Returns the report's line on the outputs.
  std::string check(const Module& result) {
    if (!baseline_) return report_.check;
    const std::vector<Sample> samples =
        data_.empty() ? std::vector<Sample>() : take_samples(data_.at(0), data_.at(0).forms());
    Checked checked;
    try {
      checked = check_answers(*baseline_, result, samples, engine_);
    } catch (const Error& error) {
      fail("{}: {}\n  Nothing was written. --no-check writes the model all the same", report_.input, error.what());
    }
    if (!checked.obstacle.empty()) {
      warn(fmt::format("the result is unchecked, since the original does not run on {}\n  {}",
                       data_.empty() ? "drawn inputs; --data gives real ones" : "the data", checked.obstacle));
    }
    return report_.check = checked.summary;
  }

  void quantize(QuantizeOptions options) {
    options.threads = engine_.threads;
    if (!stage_.quant_config.empty()) {
      const auto is_there = [&](std::string_view pattern) { return has_layer(module_, pattern); };
      const std::vector<LayerPrecision> layers = read_quant_config(stage_.quant_config, is_there).layers;
      options.layers.insert(options.layers.begin(), layers.begin(), layers.end());
    }
    options.progress = progress();
    in_module(module_, [&] {
      mark_edges(module_.main(), module_.main().inputs, stage_.input_types, "input");
      mark_edges(module_.main(), module_.main().outputs, stage_.output_types, "output");
    });
    report_.settings = describe_settings(options, stage_.input_types, stage_.output_types);
    report_.is_drawn = data_.empty();
    say(fmt::format("  settings   {}\n", report_.settings));
    for (const Signature& signature : module_.signatures) {
      if (signature.graph == 0 || !data_.contains(signature.graph)) continue;
      options.signature_samples[signature.key] = data_.at(signature.graph);
    }
    size_inputs(module_, data_);
    const bool has_samples = !data_.empty() || needs_samples(module_, options);
    if (has_samples && data_.empty()) {
      warn("no calibration data was given, so ranges come from seeded random data and accuracy will suffer");
    }
    Quantized result = hone::quantize(module_, has_samples ? samples_of(data_, module_) : SampleSource(), options);
    warn(result.warnings);
    calibrated_ = std::move(result.calibrated);
    baseline_ = std::exchange(module_, std::move(result.module));
  }

  /// After quantize(). A model that Hone cannot run gets a warning, and is written all the same.
  void measure(const Module& result) {
    try {
      report_.outputs = measure_outputs(twins(*baseline_, result, data_), Extent::kQuick);
      for (const auto& [index, files] : data_) {
        if (index == 0) continue;
        const Twins other{{&*baseline_, index}, {&result, index}, files, {engine_}, progress()};
        for (OutputAccuracy& row : measure_outputs(other, Extent::kQuick).rows)
          report_.outputs.rows.push_back(std::move(row));
      }
      report_.layers = measure_layers(twins(calibrated_, result, data_));
    } catch (const Error& error) {
      warn(error.what());
    }
  }

  std::string format_page_of(const Module& result) const { return format_page(report_, calibrated_, result); }

  /// After quantize(): ONE's `evaluate_result`.
  std::string evaluate(const Module& result) {
    if (test_data_.empty()) warn("no test_data was given, so the result is evaluated on seeded random data");
    Module original = *baseline_;
    size_inputs(original, test_data_);
    return format_metrics(measure_outputs(twins(original, result, test_data_), Extent::kAllSamples),
                          stage_.report.metrics);
  }

 private:
  std::vector<PassChoice> chosen(bool keep_answers) const {
    std::vector<PassChoice> passes = stage_.passes;
    std::erase_if(passes, [&](const PassChoice& choice) { return keeps_answers(choice.pass) != keep_answers; });
    return passes;
  }

  void warn(const std::string& warning) {
    host_.warn(warning);
    report_.warnings.push_back(warning);
  }

  void warn(std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) warn(warning);
  }

  /// The quantiser learns how many samples there are only by running out of them.
  decltype(Host::progress) progress() const {
    if (!host_.progress || data_.size() != 1) return host_.progress;
    return [this, count = data_.at(0).count()](std::string_view step, std::int64_t done, std::int64_t total) {
      host_.progress(step, done, total == 0 && done <= count ? count : total);
    };
  }

  static SampleSource samples_of(const Data& data, const Module& module) {
    return data.empty() ? random_samples(module.main()) : SampleSource(data.at(0));
  }

  Twins twins(const Module& original, const Module& result, const Data& data) const {
    Twins twins{{&original}, {&result}, samples_of(data, original), {engine_}, host_.progress};
    if (data.empty()) twins.options.loop_limit = kDrawnLoopLimit;
    return twins;
  }

  const Stage& stage_;
  const EngineOptions& engine_;
  const Host& host_;
  Module module_;
  /// What the next step is judged against.
  std::optional<Module> baseline_;
  /// The float model as it was quantised, with its channels equalised.
  Module calibrated_;
  Data data_;
  Data test_data_;
  QuantizationReport report_;
};

}  // namespace

Imported import_input(const Stage& stage) {
  return open_input([&] {
    return stage.content.present() ? import_model(stage.content, stage.import) : import_path(stage.input, stage.import);
  });
}

void check_output_path(const std::filesystem::path& path) {
  format_for(path);
  check_folder_of(path);
}

void run_stage(const Stage& stage, const EngineOptions& engine, const Host& host) {
  check_output_path(stage.output);
  const std::filesystem::path& page = stage.report.page;
  if (!page.empty()) check_page_path(page);
  Conversion conversion(stage, engine, host);
  QuantizationReport& report = conversion.report();
  conversion.change_on_purpose();

  conversion.say(fmt::format("{}: {} -> {}\n", stage.name, printable(report.input), printable(report.output)));
  conversion.run_passes();
  if (stage.quantization) {
    if (!stage.passes.empty())
      conversion.say(fmt::format("  passes     outputs {}\n", conversion.check(conversion.module())));
    conversion.quantize(*stage.quantization);
  }

  // What is judged is the file, as others will read it.
  const Module module = lowered_for(format_for(stage.output), conversion.module());
  const Bytes file = in_module(module, [&] { return write_flat(module, format_for(stage.output)); });
  Module after = in_context([&] { return stage.output.string(); }, [&] { return load_module(file); });
  after.source = stage.output.string();
  report.bytes = file.size();
  report.operators = operator_count(after);
  std::string outputs;
  if (stage.quantization) {
    if (host.print || !page.empty()) conversion.measure(after);
    outputs = format_accuracy(report);
    if (stage.report.evaluate) outputs += conversion.evaluate(after);
  } else {
    outputs = fmt::format("  outputs    {}\n", conversion.check(after));
  }
  if (stage.quantization && !page.empty()) write_page(page, conversion.format_page_of(after));
  write_file(stage.output, file.view());
  conversion.say(
      fmt::format("  size       {} (was {})\n", format_bytes(report.bytes), format_bytes(report.bytes_before)));
  conversion.say(fmt::format("  operators  {} (was {})\n{}", report.operators, report.operators_before, outputs));
  if (stage.report.as_json) host.print(format_json(report));
}

}  // namespace hone::tools
