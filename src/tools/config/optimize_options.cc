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
  options.push_back({"O1", [](const std::string& value) { parse_boolean(value); }});
  options.push_back({"change_outputs", [&stage](const std::string& names) {
                       stage.passes.push_back({.pass = Pass::kChangeOutputs, .argument = names});
                     }});
  return options;
}

IniSection with_group_options(IniSection section, bool is_included) {
  if (const IniEntry* own = section.find("O1")) at_key(section, *own, [&] { is_included = parse_boolean(own->value); });
  for (const OneOption& option : one_options()) {
    if (is_included && option.is_in_o1 && section.find(option.name) == nullptr)
      section.entries.push_back({std::string(option.name), "True", section.place});
  }
  return section;
}

}  // namespace hone::tools
