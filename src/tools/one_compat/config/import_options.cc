#include <algorithm>

#include "base/split_list.h"
#include "tools/data/input_files.h"
#include "tools/one_compat/config/stage_options.h"

namespace hone::tools {
namespace {

std::vector<std::string> parse_names(Value value) {
  std::vector<std::string> names = split_fields(value, ',');
  require(std::ranges::count(names, "") == 0, "{} has an empty name", quote(value));
  return names;
}

/// Switches that steer ONE's chain of converters, and whose result Hone gives whether they are on or off.
void add_harmless_switches(OptionList& options, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) options.push_back(switch_option(name, "No effect"));
}

void refuse_keras() {
  fail("Keras files are not supported; write a SavedModel with model.export(FOLDER), and name that");
}

/// Importers translate node by node, so their result needs the passes.
OptionList foreign_options(Stage& stage) {
  stage.passes = default_passes();
  OptionList options = file_options(stage);
  const OptionList own = {
      {"input_arrays", "The names of the inputs, between commas",
       [&](Value value) { stage.import.inputs = parse_names(value); }, 'I'},
      // It is read by set_input_shapes(), once the names are known.
      {.name = "input_shapes", .help = "Their shapes, as in 1,224,224,3:1,10", .letter = 's'},
      {"output_arrays", "The names of the outputs", [&](Value value) { stage.import.outputs = parse_names(value); },
       'O'},
      {"converter_version", "v1 or v2, to no effect",
       [](Value value) {
         parse_choice<bool>(value, {{"v1", true}, {"v2", true}});
       }},
      {"model_format", "graph_def or saved_model, to no effect: the content tells",
       [](Value value) {
         if (to_lower(value) == "keras_model") refuse_keras();
         parse_choice<bool>(value, {{"graph_def", true}, {"saved_model", true}});
       }},
  };
  append(options, own);
  add_harmless_switches(options, {"v1", "v2", "save_intermediate", "experimental_disable_batchmatmul_unfold"});
  return options;
}

}  // namespace

OptionList import_tf_options(Stage& stage) {
  OptionList options = foreign_options(stage);
  options.push_back(switch_option("keras_model", "", refuse_keras));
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
  const OptionList own = {
      switch_option("unroll_rnn", "Give each step of an RNN its own operators",
                    [&] { stage.import.unrolled.insert("RNN"); }),
      switch_option("unroll_lstm", "The same for an LSTM", [&] { stage.import.unrolled.insert("LSTM"); }),
      switch_option("dynamic_batch_to_single_batch", "Fix an open first axis at 1",
                    [&] { stage.passes.push_back({Pass::kFixBatch}); }),
  };
  append(options, own);
  return options;
}

void set_input_shapes(Stage& stage, std::string_view value) {
  const std::vector<std::string> shapes = split_fields(value, ':');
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
