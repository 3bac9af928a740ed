// The keys of each section of a config. Setting one changes the stage, which must outlive the list.
#pragma once

#include "tools/config/option.h"
#include "tools/stage.h"

namespace hone::tools {

/// Those that every stage has.
OptionList common_options(Stage& stage);
OptionList import_tf_options(Stage& stage);
OptionList import_bcq_options(Stage& stage);
OptionList import_onnx_options(Stage& stage);
OptionList optimize_options(Stage& stage);
/// A [one-optimize] section with those options of the group O1 that it does not set itself, if the group is on.
IniSection with_group_options(IniSection section, bool is_included);
OptionList quantize_options(Stage& stage);
/// Once all keys are set: decides what the stage does, and the defaults that follow from other keys.
void finish_quantize_stage(Stage& stage, const IniSection& section, QuantizeOptions settings);

/// Gives the stage the shapes of `input_shapes`, which go with `input_arrays` wherever that key stands.
void set_input_shapes(Stage& stage, std::string_view value);

}  // namespace hone::tools
