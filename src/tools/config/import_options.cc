#include <algorithm>

#include "tools/config/stage_options.h"
#include "tools/input_files.h"

namespace hone::tools {
namespace {

using Value = const std::string&;

std::vector<std::string> parse_names(Value value) {
  std::vector<std::string> names = split_list(value, ',');
  require(std::ranges::count(names, "") == 0, "{} has an empty name", quote(value));
  return names;
}

/// Switches that steer ONE's chain of converters, and whose result Hone gives whether they are on or off.
void add_harmless_switches(OptionList& options, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) options.push_back({name, parse_boolean});
}

/// Importers translate node by node, so their result needs the passes.
OptionList foreign_options(Stage& stage) {
  stage.passes = default_passes();
  const OptionList own = {
      {"input_arrays", [&](Value value) { stage.import.inputs = parse_names(value); }},
      {"output_arrays", [&](Value value) { stage.import.outputs = parse_names(value); }},
      // It is read by set_input_shapes(), once the names are known.
      {"input_shapes", [](Value) {}},
      {"converter_version",
       [](Value value) {
         parse_choice<bool>(value, {{"v1", true}, {"v2", true}});
       }},
      // A file's content says what it is.
      {"model_format",
       [](Value value) {
         parse_choice<bool>(value, {{"graph_def", true}, {"saved_model", true}});
       }},
  };
  OptionList options = common_options(stage);
  options.insert(options.end(), own.begin(), own.end());
  add_harmless_switches(options, {"v1", "v2", "save_intermediate", "experimental_disable_batchmatmul_unfold"});
  return options;
}

}  // namespace

OptionList import_tf_options(Stage& stage) {
  OptionList options = foreign_options(stage);
  const auto refuse_keras = [](bool is_keras) {
    require(!is_keras, "Keras files are not supported; write a SavedModel with model.export(FOLDER), and name that");
  };
  Option& format = *std::ranges::find(options, "model_format", &Option::name);
  format.set = [refuse_keras, set = format.set](Value value) {
    refuse_keras(to_lower(value) == "keras_model");
    set(value);
  };
  options.push_back({"keras_model", [refuse_keras](Value value) { refuse_keras(parse_boolean(value)); }});
  add_harmless_switches(options, {"graph_def", "saved_model"});
  return options;
}

OptionList import_bcq_options(Stage& stage) {
  stage.import.bcq_outputs = true;
  return import_tf_options(stage);
}

OptionList import_onnx_options(Stage& stage) {
  OptionList options = foreign_options(stage);
  add_harmless_switches(options, {"keep_io_order", "disable_ext", "force_ext"});
  const auto unroll = [&stage](const char* op) {
    return [&stage, op](Value value) {
      if (parse_boolean(value)) stage.import.unrolled.insert(op);
    };
  };
  options.push_back({"unroll_rnn", unroll("RNN")});
  options.push_back({"unroll_lstm", unroll("LSTM")});
  return options;
}

void set_input_shapes(Stage& stage, std::string_view value) {
  const std::vector<std::string> shapes = split_list(value, ':');
  std::vector<std::string> names = stage.import.inputs;
  if (names.empty() && shapes.size() == 1) names = {""};
  require(shapes.size() == names.size(), "it has {} shapes, but input_arrays has {} names", shapes.size(),
          names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    // As in ONE, an input whose place is left empty keeps its shape.
    if (!shapes[index].empty()) stage.import.input_shapes[names[index]] = parse_shape(shapes[index]);
  }
}

}  // namespace hone::tools
