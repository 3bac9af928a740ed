#include "tools/commands/stage.h"

#include <algorithm>

#include "base/platform/file.h"
#include "base/text.h"
#include "codegen/lowering.h"
#include "formats/flat/flat.h"
#include "formats/model_file.h"
#include "graph/file_watch.h"
#include "import/language/language.h"
#include "import/open_model.h"
#include "import/tensorflow/tensorflow.h"
#include "ops/schema/infer_shapes.h"
#include "passes/language/attention_composites.h"
#include "passes/lowering.h"
#include "passes/targets/fit.h"
#include "quantize/mending/mend.h"
#include "quantize/quantize.h"
#include "tools/commands/json.h"
#include "tools/commands/quantize_settings.h"
#include "tools/compare/check.h"
#include "tools/compare/comparison.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/sample_sets.h"
#include "tools/data/stored_labels.h"
#include "tools/data/stored_scaling.h"
#include "tools/language/quantize_stage.h"
#include "tools/package/package.h"
#include "tools/report/page.h"
#include "tools/report/refusal.h"
#include "tools/text/console.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

std::size_t operator_count(const Module& module) {
  std::size_t count = 0;
  for (const Graph& graph : module.graphs) count += graph.nodes.size();
  return count;
}

/// A SavedModel or a package is a folder. The importer counts the weights of a language model's.
std::size_t size_on_disk(std::filesystem::path path) {
  if (path.filename() == tensorflow::kSavedModelFile) path = std::filesystem::absolute(path).parent_path();
  if (!std::filesystem::is_directory(path)) return std::filesystem::file_size(path);
  const bool is_saved_model = !is_package(path);
  if (is_saved_model && !std::filesystem::exists(path / tensorflow::kSavedModelFile)) {
    const std::filesystem::path onnx = language::onnx_file_of(path);
    return onnx.empty() ? 0 : std::filesystem::file_size(onnx);
  }
  std::size_t total = is_saved_model ? std::filesystem::file_size(path / tensorflow::kSavedModelFile) : 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(is_saved_model ? path / "variables" : path, ignored)) {
    if (entry.is_regular_file()) total += entry.file_size();
  }
  return total;
}

/// Open axes stay open, and take the first sample's sizes as their own.
void size_inputs(Module& module, const ModuleSamples& data) {
  bool changed = false;
  for (const auto& [index, samples] : data) {
    Graph& graph = module.graphs[index];
    if (samples.count == 0) continue;
    const Sample first = samples.at(0);
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
      const Shape& shape = first[position].shape;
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

/// A file of that name comes first.
bool asks_for_random_data(const DataRequest& data) {
  std::error_code ignored;
  return data.arguments == std::vector<std::string>{"random"} && !std::filesystem::exists(data.arguments[0], ignored);
}

/// Empty unless each has its own.
std::vector<DataType> marked_types(const Graph& graph, const std::vector<TensorId>& edges) {
  std::vector<DataType> types;
  for (const TensorId id : edges) {
    const auto* own = graph.tensors[id].annotations.find<EdgeType>();
    if (own == nullptr) return {};
    types.push_back(own->type);
  }
  return types;
}

/// A model on its way to a file.
class Conversion {
 public:
  Conversion(const Stage& stage, const EngineOptions& engine, const Host& host)
      : stage_(stage), engine_(engine), host_(host) {
    Imported imported = import_input(stage);
    warn(imported.warnings);
    module_ = std::move(imported.module);
    is_imported_ = std::ranges::none_of(
        module_.main().tensors, [](const Tensor& tensor) { return tensor.annotations.find<FileBuffer>() != nullptr; });
    files_ = FileWatch(module_);
    report_.input = stage.content.present() ? "model" : stage.input.string();
    report_.output = stage.output.string();
    report_.bytes_before =
        stage.content.present() ? stage.content.size() : size_on_disk(stage.input) + imported.external_bytes;
    report_.operators_before = operator_count(module_);
  }

  const Module& module() const { return module_; }
  const FileWatch& files() const { return files_; }
  QuantizationReport& report() { return report_; }

  void say(const std::string& text) const {
    if (host_.print && !stage_.report.as_json) host_.print(text);
  }

  /// Writes the file, and prints its size and then `outputs`.
  QuantizationReport finish(const Bytes& file, const std::string& outputs) {
    files_.check();
    report_.bytes = file.size();
    write_file(stage_.output, file.view());
    say(fmt::format("  size       {} (was {})\n", format_bytes(report_.bytes), format_bytes(report_.bytes_before)));
    say(fmt::format("  operators  {} (was {})\n", report_.operators, report_.operators_before));
    if (!report_.oldest_runtime.empty()) say(fmt::format("  loads in   {} and later\n", report_.oldest_runtime));
    say(outputs);
    if (stage_.report.as_json) host_.print(format_json(report_));
    return std::move(report_);
  }

  /// Changes that the user asked for are no fault of the passes, so they come before the baseline is taken.
  void change_on_purpose() {
    if (stage_.edit) warn(stage_.edit(module_));
    if (const auto passes = chosen(false); !passes.empty()) warn(optimize(module_, passes));
    if (!stage_.target.empty() && !stage_.quantization)
      warn(in_module(module_, [&] { return drop_dynamic_range(module_, find_target(stage_.target)); }));
    if (stage_.folds_normalization) warn(open_input([&] { return fold_normalization(module_, stage_.data.images); }));
    open_input([&] {
      record_scaling(module_, stage_.data.images);
      if (!stage_.labels.empty()) store_labels(module_, stage_.labels);
    });
    Host noting = host_;
    noting.warn = [this](std::string_view message) { warn(std::string(message)); };
    if (!asks_for_random_data(stage_.data))
      data_ = open_input([&] { return open_data(module_, stage_.data, noting, stage_.quantization.has_value()); });
    if (stage_.report.evaluate && !stage_.report.test_data.empty()) {
      test_data_ =
          open_data(module_, {{stage_.report.test_data}, stage_.data.format, stage_.data.images}, noting, true);
    }
    if (stage_.check) baseline_ = module_;
  }

  void run_passes() {
    if (const auto passes = chosen(true); !passes.empty()) warn(optimize(module_, passes));
  }

  /// As the file will hold it.
  Module lowered() {
    std::vector<std::string> warnings;
    Destination destination{format_for(stage_.output), stage_.target, !stage_.passes.empty()};
    if (destination.target.empty() && destination.format == Format::kTflite && is_imported_)
      destination.target = kDefaultTarget;
    Module result = lowered_for(destination, module_, &warnings);
    warn(warnings);
    if (stage_.target == "c") in_module(result, [&] { codegen::lower(result, false); });
    if (format_for(stage_.output) == Format::kTflite &&
        (stage_.target.empty() || !find_target(stage_.target).has_only_rows))
      report_.oldest_runtime = oldest_runtime(result);
    return result;
  }

  /// Returns the report's line on the outputs.
  std::string check(const Module& result) {
    if (!baseline_) return report_.check;
    const Samples samples = data_.empty() ? Samples() : in_memory(thinned(data_.at(0), kSamplesForTensors));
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
    if (!stage_.target.empty()) options.target = stage_.target;
    options = within_target(std::move(options), !data_.empty());
    if (!stage_.quant_config.empty()) {
      const auto is_there = [&](std::string_view pattern) { return has_layer(module_, pattern); };
      const std::vector<LayerPrecision> layers = read_quant_config(stage_.quant_config, is_there).layers;
      options.layers.insert(options.layers.begin(), layers.begin(), layers.end());
    }
    options.progress = host_.progress;
    in_module(module_, [&] {
      mark_edges(module_.main(), module_.main().inputs, stage_.input_types, "input");
      mark_edges(module_.main(), module_.main().outputs, stage_.output_types, "output");
    });
    mark_pixel_inputs(module_, options);
    size_inputs(module_, data_);
    const ModuleSamples samples = data_.empty() ? stand_in_for_data(options) : data_;
    report_.settings =
        describe_settings(options, marked_types(module_.main(), module_.main().inputs), stage_.output_types);
    report_.is_drawn = data_.empty();
    say(fmt::format("  settings   {}\n", report_.settings));
    quantized_ = hone::quantize(module_, samples, options);
    warn(quantized_.warnings);
    report_.raises = quantized_.raises;
    report_.reasons = quantized_.reasons;
    narrow_pixel_inputs(quantized_.module, module_.main());
    in_module(module_, [&] { drop_stale_ranges(quantized_.module, module_.main()); });
    baseline_ = std::exchange(module_, quantized_.module);
  }

  /// After quantize(). A model that Hone cannot run gets a warning, and is written all the same.
  void measure(const Module& result) {
    Assessment assessment;
    try {
      report_.outputs = measure_outputs(twins(*baseline_, result, data_), Extent::kQuick);
      for (const auto& [index, samples] : data_) {
        if (index == 0) continue;
        const Twins other{{&*baseline_, index}, {&result, index}, samples, {engine_}, host_.progress};
        for (OutputAccuracy& row : measure_outputs(other, Extent::kQuick).rows)
          report_.outputs.rows.push_back(std::move(row));
      }
      const ModuleSamples samples = data_.empty() ? ModuleSamples{{0, samples_of(data_, *baseline_)}} : data_;
      assessment = assess(*baseline_, quantized_, result, samples);
      report_.layers = measure_layers(twins(quantized_.calibrated, result, data_), assessment.blame);
    } catch (const Error& error) {
      warn(error.what());
    }
    const auto is_poor = [](const Measure& measure) { return decibels(measure.loss) < kPromisedDecibels; };
    if (data_.empty() && !names_scheme(*stage_.quantization) && !asks_for_random_data(stage_.data) &&
        std::ranges::any_of(assessment.measures, is_poor))
      warn("an output keeps little on random inputs; with --data, Hone judges real ones and mends what it must");
    if (stage_.check && !data_.empty()) refuse_if_ruined(assessment, report_, *baseline_, quantized_, data_);
  }

  std::string format_page_of(const Module& result) const { return format_page(report_, quantized_.calibrated, result); }

  /// After quantize(): ONE's `evaluate_result`.
  std::string evaluate(const Module& result) {
    if (test_data_.empty()) warn("no test_data was given, so the result is evaluated on seeded random data");
    return format_metrics(measure_outputs(twins(*baseline_, result, test_data_), Extent::kAllSamples),
                          stage_.report.metrics);
  }

 private:
  std::vector<PassChoice> chosen(bool keep_answers) const {
    std::vector<PassChoice> passes = stage_.passes;
    std::erase_if(passes, [&](const PassChoice& choice) { return keeps_answers(choice.pass) != keep_answers; });
    return passes;
  }

  /// Settles the scheme for a run with no data, and returns the random samples that it needs and may have.
  ModuleSamples stand_in_for_data(QuantizeOptions& options) {
    const bool may_draw = stage_.draws_without_data || asks_for_random_data(stage_.data);
    // Random samples say nothing of what needs mending.
    options.type = may_draw ? activation_type(options) : without_samples(module_, options).type;
    if (!needs_samples(module_, options)) return {};
    open_input([&] {
      require(
          may_draw,
          "{}: {} calibration data, and none is given: --data gives real samples, and --data random a file that is for "
          "timing only. With no flags for types, only the weights shrink, which needs no data",
          report_.input, options.min_sqnr ? "--min-sqnr needs" : "integer activations need");
    });
    warn(
        "no calibration data was given, so ranges come from seeded random data and accuracy will suffer: the file is "
        "for timing only");
    return {{0, samples_of(data_, module_)}};
  }

  void warn(const std::string& warning) {
    host_.warn(warning);
    report_.warnings.push_back(warning);
  }

  void warn(std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) warn(warning);
  }

  static Samples samples_of(const ModuleSamples& data, const Module& module) {
    return data.empty() ? with_drawn_pixels(module, samples_from(module.main(), random_samples(module.main())))
                        : data.at(0);
  }

  Twins twins(const Module& original, const Module& result, const ModuleSamples& data) const {
    Twins twins{{&original}, {&result}, samples_of(data, original), {engine_}, host_.progress};
    if (data.empty()) twins.options.loop_limit = kDrawnLoopLimit;
    return twins;
  }

  const Stage& stage_;
  const EngineOptions& engine_;
  const Host& host_;
  Module module_;
  /// Otherwise it came as a TFLite or Circle file, which may have been made for another runtime than LiteRT.
  bool is_imported_ = false;
  FileWatch files_;
  /// What the next step is judged against.
  std::optional<Module> baseline_;
  Quantized quantized_;
  ModuleSamples data_;
  ModuleSamples test_data_;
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

QuantizationReport run_stage(const Stage& stage, const EngineOptions& engine, const Host& host) {
  check_output_path(stage.output);
  require(stage.target.empty() || find_target(stage.target).reads_circle || format_for(stage.output) == Format::kTflite,
          "{}: {} does not read Circle, so the name must end in .tflite", stage.output.string(), stage.target);
  const std::filesystem::path& page = stage.report.page;
  if (!page.empty()) check_page_path(page);
  Conversion conversion(stage, engine, host);
  QuantizationReport& report = conversion.report();
  const auto introduce = [&] {
    conversion.say(fmt::format("{}: {} -> {}\n", stage.name, printable(report.input), printable(report.output)));
  };
  if (is_language_stage(stage, conversion.module())) {
    introduce();
    if (!has_cached_attention(conversion.module())) conversion.run_passes();
    const Bytes file = quantize_language_model(stage, conversion.module(), engine, host, report);
    conversion.say(fmt::format("  settings   {}\n", report.settings));
    return conversion.finish(file, format_text_check(report));
  }
  conversion.change_on_purpose();

  introduce();
  conversion.run_passes();
  if (stage.quantization) {
    if (!stage.passes.empty())
      conversion.say(fmt::format("  passes     outputs {}\n", conversion.check(conversion.module())));
    conversion.quantize(*stage.quantization);
  }

  // What is judged is the file, as others will read it.
  const Module module = conversion.lowered();
  const Bytes file = in_module(module, [&] { return write_flat(module, format_for(stage.output)); });
  Module after = in_context([&] { return stage.output.string(); }, [&] { return load_module(file); });
  after.source = stage.output.string();
  report.bytes = file.size();
  report.operators = operator_count(after);
  std::string outputs;
  if (stage.quantization) {
    conversion.measure(after);
    outputs = format_accuracy(report);
    if (stage.report.evaluate) outputs += conversion.evaluate(after);
  } else {
    outputs = fmt::format("  outputs    {}\n", conversion.check(after));
  }
  conversion.files().check();
  if (stage.quantization && !page.empty()) write_page(page, conversion.format_page_of(after));
  return conversion.finish(file, outputs);
}

}  // namespace hone::tools
