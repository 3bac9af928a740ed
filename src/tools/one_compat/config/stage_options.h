// The options of the stages that turn one model file into another. Setting one changes the stage, which must outlive
// the list.
#pragma once

#include "tools/commands/stage.h"
#include "tools/one_compat/config/option.h"

namespace hone::tools {

/// Those that all of them have.
OptionList file_options(Stage& stage);
OptionList import_tf_options(Stage& stage);
OptionList import_bcq_options(Stage& stage);
OptionList import_onnx_options(Stage& stage);
/// Gives the stage the shapes of `input_shapes`, which go with `input_arrays` wherever that key stands.
void set_input_shapes(Stage& stage, std::string_view value);

OptionList optimize_options(Stage& stage);
/// The options of "O1", or of a group in the installation's folder `optimization`. Fails on any other name.
std::vector<IniEntry> group_options(const std::string& name);
/// A [one-optimize] section with those options of its own groups, and of `included`, that it does not set itself.
IniSection with_group_options(IniSection section, std::vector<std::string> included);

OptionList quantize_options(Stage& stage);
/// Once all keys are set: decides what the stage does, and the defaults that follow from other keys.
void finish_quantize_stage(Stage& stage, const IniSection& section, QuantizeOptions settings);

}  // namespace hone::tools
