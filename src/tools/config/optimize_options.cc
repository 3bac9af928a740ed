#include "tools/config/stage_options.h"

namespace hone::tools {

OptionList optimize_options(Stage& stage) {
  OptionList options = common_options(stage);
  for (const OneOption& option : one_options()) {
    options.push_back({option.name, [&stage, passes = option.passes](const std::string& value) {
                         if (parse_boolean(value))
                           stage.passes.insert(stage.passes.end(), passes.begin(), passes.end());
                       }});
  }
  options.push_back({"change_outputs", [&stage](const std::string& names) {
                       stage.passes.push_back({.pass = Pass::kChangeOutputs, .argument = names});
                     }});
  return options;
}

}  // namespace hone::tools
