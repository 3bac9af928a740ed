// One model file to another. `hone convert` and `hone quantize` are one stage each, and a config lists several.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hone/compiler.h"
#include "hone/engine.h"
#include "import/import_options.h"
#include "passes/engine/optimize.h"
#include "tools/data/open_data.h"
#include "tools/report/quantization.h"

namespace hone::tools {

/// What is said of a quantised model, besides the usual lines.
struct ReportRequest {
  bool as_json = false;
  /// Where to write the HTML page, if anywhere.
  std::filesystem::path page;
  /// ONE's `evaluate_result`: these figures, on all of `test_data`, or on random data if that is empty.
  bool evaluate = false;
  std::set<Metric> metrics;
  std::string test_data;
};

struct Stage {
  std::string name;
  std::filesystem::path input;
  /// If present, the model, in place of a file at `input`.
  Bytes content;
  std::filesystem::path output;
  /// The runtime that is to load the file; empty for the format's own.
  std::string target;
  ImportOptions import;
  std::vector<PassChoice> passes;
  std::optional<QuantizeOptions> quantization;
  /// If not empty, a type for each input or output, in place of the one of `quantization`.
  std::vector<DataType> input_types;
  std::vector<DataType> output_types;
  /// A file of layers, which come before those of `quantization`.
  std::filesystem::path quant_config;
  /// Changes a model that is quantised already, in place of `quantization`. Returns warnings.
  std::function<std::vector<std::string>(Module&)> edit;
  /// Whether the written model takes raw pixels, and itself scales them as `data` says.
  bool folds_normalization = false;
  /// A file of the names of the classes, to store with the model.
  std::filesystem::path labels;
  /// Samples for the check and for calibration. Without any, or with the word `random`, the check draws its own.
  DataRequest data;
  /// Whether calibration does so too without being asked to, as ONE's does.
  bool draws_without_data = false;
  /// Whether to make sure that the passes kept the answers, and that quantising has not ruined them.
  bool check = true;
  ReportRequest report;
};

/// The model, the data or an option cannot be read. Python has an exception of its own for that.
class UnreadableInput : public Error {
 public:
  using Error::Error;
};

/// Runs `open`, and makes its error an UnreadableInput.
template <class Open>
auto open_input(const Open& open) {
  try {
    return open();
  } catch (const Error& error) {
    throw UnreadableInput(error.what());
  }
}

Imported import_input(const Stage& stage);

/// Fails unless `path` names a format and lies in a folder that exists.
void check_output_path(const std::filesystem::path& path);

/// Imports, optimises, quantises and writes the model, then prints its size, its operators and how far its outputs
/// moved. If the passes moved them, it fails and writes nothing.
QuantizationReport run_stage(const Stage& stage, const EngineOptions& engine, const Host& host);

}  // namespace hone::tools
