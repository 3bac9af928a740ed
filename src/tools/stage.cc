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
#include "tools/input_files.h"
#include "tools/quantize_settings.h"
#include "tools/sample_files.h"

namespace hone::tools {
namespace {

std::size_t operator_count(const Module& module) {
  std::size_t count = 0;
  for (const Graph& graph : module.graphs) count += graph.nodes.size();
  return count;
}

/// A SavedModel is a folder.
std::size_t size_on_disk(std::filesystem::path path) {
  if (path.filename() == tensorflow::kSavedModelFile) path = std::filesystem::absolute(path).parent_path();
  if (!std::filesystem::is_directory(path)) return std::filesystem::file_size(path);
  std::size_t total = std::filesystem::file_size(path / tensorflow::kSavedModelFile);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path / "variables", ignored)) {
    if (entry.is_regular_file()) total += entry.file_size();
  }
  return total;
}

/// A model on its way to a file.
class Conversion {
 public:
  Conversion(const Stage& stage, const EngineOptions& engine)
      : stage_(stage), engine_(engine), module_(with_warnings(import_model(stage.input, stage.import))) {}

  const Module& module() const { return module_; }

  /// Changes that the user asked for are no fault of the passes, so they come before the baseline is taken.
  void change_on_purpose() {
    if (stage_.edit) print_warnings(stage_.edit(module_));
    if (const auto passes = chosen(false); !passes.empty()) print_warnings(optimize(module_, passes));
    if (!stage_.data.empty()) data_.emplace(module_.main(), match_input_files(module_, stage_.data));
    if (stage_.check) baseline_ = module_;
  }

  void run_passes() {
    if (const auto passes = chosen(true); !passes.empty()) print_warnings(optimize(module_, passes));
  }

  /// Returns the report's line on the outputs.
  std::string check(const Module& result) const {
    if (!baseline_) return "unchecked";
    const std::vector<Sample> samples = data_ ? take_samples(*data_, data_->forms()) : std::vector<Sample>();
    Checked checked;
    try {
      checked = check_answers(*baseline_, result, samples, engine_);
    } catch (const Error& error) {
      fail("{}: {}\n  Nothing was written. --no-check writes the model all the same", stage_.input.string(),
           error.what());
    }
    if (!checked.obstacle.empty()) {
      print_warning(fmt::format("the result is unchecked, since the original does not run on {}\n  {}",
                                data_ ? "the data" : "drawn inputs; --data gives real ones", checked.obstacle));
    }
    return checked.summary;
  }

  void quantize(QuantizeOptions options) {
    options.threads = engine_.threads;
    if (!stage_.quant_config.empty()) {
      const auto is_there = [&](std::string_view pattern) { return has_layer(module_, pattern); };
      const std::vector<LayerPrecision> layers = read_quant_config(stage_.quant_config, is_there).layers;
      options.layers.insert(options.layers.begin(), layers.begin(), layers.end());
    }
    fmt::print("  settings   {}\n", describe_settings(options));
    SampleSource samples;
    if (data_) {
      size_inputs_for(*data_);
      samples = *data_;
    } else if (needs_samples(module_, options)) {
      samples = random_samples(module_.main());
      print_warning("no calibration data was given, so ranges come from seeded random data and accuracy will suffer");
    }
    Quantized result = hone::quantize(module_, samples, options);
    print_warnings(result.warnings);
    baseline_ = std::exchange(module_, std::move(result.module));
  }

  /// After quantize(): the report's line on the outputs.
  std::string measure_quantization(const Module& result) const {
    try {
      std::vector<Tensor> forms;
      for (const TensorId id : baseline_->main().inputs) forms.push_back(baseline_->main().tensors[id]);
      const std::vector<Sample> samples = take_samples(calibration_samples(*baseline_), forms);
      Comparison comparison{{&*baseline_}, {&result}, samples, {engine_}};
      if (!data_) comparison.options.loop_limit = kDrawnLoopLimit;
      return fmt::format("{}, on {}", describe_movement(compare_outputs(comparison)),
                         count_of(samples.size(), data_ ? "calibration sample" : "seeded random input"));
    } catch (const Error& error) {
      print_warning(error.what());
      return "not measured: Hone cannot run the model";
    }
  }

 private:
  std::vector<PassChoice> chosen(bool keep_answers) const {
    std::vector<PassChoice> passes = stage_.passes;
    std::erase_if(passes, [&](const PassChoice& choice) { return keeps_answers(choice.pass) != keep_answers; });
    return passes;
  }

  SampleSource calibration_samples(const Module& module) const {
    return data_ ? SampleSource(*data_) : random_samples(module.main());
  }

  /// Open axes stay open, and take the samples' sizes as their first.
  void size_inputs_for(const SampleFiles& data) {
    Graph& graph = module_.main();
    bool changed = false;
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
      const Shape& shape = data.forms()[position].shape;
      changed |= std::exchange(graph.tensors[graph.inputs[position]].shape, shape) != shape;
    }
    if (changed) in_module(module_, [&] { infer_shapes(module_); });
  }

  const Stage& stage_;
  const EngineOptions& engine_;
  Module module_;
  /// What the next step is judged against.
  std::optional<Module> baseline_;
  std::optional<SampleFiles> data_;
};

}  // namespace

void check_output_path(const std::filesystem::path& path) {
  format_for(path);
  std::error_code ignored;
  require(!path.has_parent_path() || std::filesystem::is_directory(path.parent_path(), ignored),
          "{}: cannot write: there is no folder {}", path.string(), quote(path.parent_path().string()));
}

void run_stage(const Stage& stage, const EngineOptions& engine) {
  check_output_path(stage.output);
  Conversion conversion(stage, engine);
  const std::size_t size_before = size_on_disk(stage.input);
  const std::size_t operators_before = operator_count(conversion.module());
  conversion.change_on_purpose();

  fmt::print("{}: {} -> {}\n", stage.name, printable(stage.input.string()), printable(stage.output.string()));
  conversion.run_passes();
  if (stage.quantization) {
    if (!stage.passes.empty()) fmt::print("  passes     outputs {}\n", conversion.check(conversion.module()));
    conversion.quantize(*stage.quantization);
  }

  // What is judged is the file, as others will read it.
  const Module module = lowered_for(format_for(stage.output), conversion.module());
  const Bytes file = in_module(module, [&] { return write_flat(module, format_for(stage.output)); });
  Module after = in_context([&] { return stage.output.string(); }, [&] { return load_module(file); });
  after.source = stage.output.string();
  const std::string outputs = stage.quantization ? conversion.measure_quantization(after) : conversion.check(after);
  write_file(stage.output, file.view());
  fmt::print("  size       {} (was {})\n", format_bytes(file.size()), format_bytes(size_before));
  fmt::print("  operators  {} (was {})\n", operator_count(after), operators_before);
  fmt::print("  outputs    {}\n", outputs);
}

}  // namespace hone::tools
