#include "tools/one_compat/config/installation.h"
#include "tools/one_compat/config/stage_options.h"

namespace hone::tools {

OptionList optimize_options(Stage& stage) {
  OptionList options = file_options(stage);
  // with_group_options() reads these two.
  options.push_back({"O", "A group of options, as in -O1"});
  options.push_back(switch_option("O1", "The same as -O1"));
  options.push_back({"change_outputs", "Make these tensors, between commas, the outputs", [&stage](Value names) {
                       stage.passes.push_back({.pass = Pass::kChangeOutputs, .argument = names});
                     }});
  for (const OneOption& option : one_options()) {
    const auto add = [&] { stage.passes.insert(stage.passes.end(), option.passes.begin(), option.passes.end()); };
    options.push_back(switch_option(option.name, option.is_in_o1 ? "In O1" : "Not in O1", add,
                                    option.name == "generate_profile_data" ? 'p' : 0));
  }
  return options;
}

std::vector<IniEntry> group_options(const std::string& name) {
  const std::filesystem::path file = installed_file("optimization", name + ".cfg");
  std::vector<IniEntry> entries;
  std::error_code ignored;
  if (name.starts_with('O') && std::filesystem::exists(file, ignored)) {
    const std::vector<IniSection> sections = read_ini(file);
    check_section_names(sections, {"one-optimize"});
    if (sections.empty()) return entries;
    for (const IniEntry& entry : sections[0].entries)
      require(entry.key != "O" && entry.key != "O1", "{}: a group cannot name another; list both in 'include'",
              entry.place);
    return sections[0].entries;
  }
  require(name == "O1", "there is no group of options {}: a group is O1, or a file {}", quote(name),
          installed_file("optimization", "ONAME.cfg").string());
  for (const OneOption& option : one_options()) {
    if (option.is_in_o1) entries.push_back({std::string(option.name), "True", name});
  }
  return entries;
}

IniSection with_group_options(IniSection section, std::vector<std::string> included) {
  if (const IniEntry* own = section.find("O1")) {
    std::erase(included, "O1");
    at_key(section, *own, [&] {
      if (parse_boolean(own->value)) included.emplace_back("O1");
    });
  }
  if (const IniEntry* flag = section.find("O")) included.insert(included.begin(), "O" + flag->value);
  for (const std::string& group : included) {
    for (const IniEntry& entry : group_options(group)) {
      if (section.find(entry.key) == nullptr) section.set(entry);
    }
  }
  return section;
}

}  // namespace hone::tools
