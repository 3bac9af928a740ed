#include "tools/one_compat/config/config.h"

#include <algorithm>

#include "formats/text/text_file.h"
#include "tools/one_compat/config/stage_options.h"

namespace hone::tools {
namespace {

const IniSection& find_switches(std::span<const IniSection> sections, const std::filesystem::path& path) {
  const IniSection* one_build = find_section(sections, "one-build");
  const IniSection* onecc = find_section(sections, "onecc");
  if (one_build == nullptr && onecc == nullptr) {
    fail("{}: there is no [one-build] or [onecc] section that switches stages on", path.string());
  }
  if (one_build != nullptr && onecc != nullptr) fail("{}: [onecc] and [one-build] exclude each other", onecc->place);
  return one_build != nullptr ? *one_build : *onecc;
}

/// Adds the groups that it includes to `groups`.
std::vector<const StageKind*> read_switches(const IniSection& switches, std::vector<std::string>& groups) {
  std::vector<const StageKind*> enabled;
  OptionList options;
  for (const StageKind& kind : stage_kinds()) {
    options.push_back(switch_option(kind.name, "", [&] {
      for (const StageKind* other : enabled)
        require(!kind.is_importer() || !other->is_importer(), "only one importer can be on, and {} is", other->name);
      enabled.push_back(&kind);
    }));
  }
  options.push_back({"include", "", [&](std::string names) {
                       std::ranges::replace(names, ',', ' ');
                       for (const std::string& name : split_words(names)) group_options(groups.emplace_back(name));
                     }});
  apply_options(switches, options);
  require(!enabled.empty(), "{}: [{}] switches no stage on", switches.place, switches.name);
  std::ranges::sort(enabled);
  return enabled;
}

void read_target(std::span<const IniSection> sections, TaskContext& context) {
  const IniSection* section = find_section(sections, "backend");
  if (section == nullptr) return;
  apply_options(*section, OptionList{{"target"}});
  if (context.target.empty()) context.target = section->value_of("target");
}

}  // namespace

void add_config(Build& build, const std::filesystem::path& path, TaskContext context) {
  const std::vector<IniSection> sections = read_ini(path);
  std::vector<std::string_view> names = stage_names();
  names.insert(names.end(), {"one-build", "onecc", "Environment", "backend"});
  check_section_names(sections, names);
  const IniSection& switches = find_switches(sections, path);
  for (const std::string& group : context.groups) group_options(group);
  read_target(sections, context);
  if (const IniSection* section = find_section(sections, "Environment")) {
    for (const IniEntry& variable : section->entries) build.set_variable(variable);
  }
  bool is_backend_used = context.backend.empty();
  for (const StageKind* kind : read_switches(switches, context.groups)) {
    const IniSection* section = find_section(sections, kind->name);
    if (section == nullptr) {
      fail("{}: {} is on, but there is no [{}] section with its options", switches.find(kind->name)->place, kind->name,
           kind->name);
    }
    TaskContext own = context;
    if (kind->name == "one-infer") own.backend.clear();
    is_backend_used |= kind->has_backend && !own.backend.empty();
    build.add(*kind, *section, own);
  }
  require(is_backend_used, "{}: a backend is chosen, but neither one-codegen nor one-profile is on", path.string());
}

void add_stage_command(Build& build, const StageKind& kind, const StageCommand& command, TaskContext context) {
  IniSection section{std::string(kind.name)};
  require(command.section.empty() || !command.config.empty(), "--section needs --config");
  if (!command.config.empty()) {
    const std::vector<IniSection> sections = read_ini(command.config);
    const std::string& name = command.section.empty() ? section.name : command.section;
    const IniSection* found = find_section(sections, name);
    if (found == nullptr) fail("{}: there is no [{}] section with options", command.config.string(), name);
    section = *found;
    if (kind.has_backend) read_target(sections, context);
  }
  for (const IniEntry& flag : command.flags) {
    if (kind.has_backend && (flag.key == "backend" || flag.key == "target")) {
      (flag.key == "backend" ? context.backend : context.target) = flag.value;
    } else {
      section.set(flag);
    }
  }
  build.add(kind, section, context);
}

}  // namespace hone::tools
