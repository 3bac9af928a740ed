// Hone's options that ONE has no word for. `nhwc_io` is a config's key and Python's keyword, and `--nhwc-io` the flag.
// Setting one changes the argument, which must outlive the list.
#pragma once

#include "tools/commands/option.h"
#include "tools/commands/stage.h"

namespace hone::tools {

Option target_option(std::string& target);
Option narrowing_option(ImportOptions& import);
OptionList picture_options(ImageOptions& images);
/// What a written model is to be like.
OptionList output_options(Stage& stage);
OptionList precision_options(QuantizeOptions& settings);

}  // namespace hone::tools
