// The keys of each section of a config. Setting one changes the stage, which must outlive the list.
#pragma once

#include "tools/config/option.h"
#include "tools/stage.h"

namespace hone::tools {

/// Those that every stage has.
OptionList common_options(Stage& stage);
OptionList optimize_options(Stage& stage);
OptionList quantize_options(Stage& stage);

}  // namespace hone::tools
