// The files that `--input` names.
#pragma once

#include "quantize/samples.h"
#include "tools/data/image_options.h"
#include "tools/runner.h"

namespace hone::tools {

/// `arguments` are as match_input_files() takes them.
Sample load_inputs(const Module& module, const std::vector<std::string>& arguments, const ImageOptions& images);

/// With the shapes of the inputs.
EngineOptions shaped_for(const Sample& inputs, EngineOptions options);

void fill_inputs(Runner& runner, const Sample& inputs);

}  // namespace hone::tools
