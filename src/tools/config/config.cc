#include "tools/config/config.h"

#include <algorithm>
#include <cstdlib>

#include "base/file.h"
#include "tools/config/stage_kinds.h"
#include "tools/config/stage_options.h"
#include "tools/spelling.h"

namespace hone::tools {
namespace {

const IniSection* find_section(std::span<const IniSection> sections, std::string_view name) {
  const auto section = std::ranges::find(sections, name, &IniSection::name);
  return section == sections.end() ? nullptr : &*section;
}

void check_section_names(std::span<const IniSection> sections) {
  // [backend] only concerns stages that Hone lacks.
  std::vector<std::string_view> names = {"one-build", "onecc", "Environment", "backend"};
  for (const StageKind& kind : stage_kinds()) names.push_back(kind.name);
  for (const IniSection& section : sections) {
    if (std::ranges::find(names, section.name) != names.end()) continue;
    fail("{}: there is no section [{}]; did you mean [{}]?", section.place, section.name,
         nearest_name(section.name, names));
  }
}

const IniSection& find_switches(std::span<const IniSection> sections, const std::filesystem::path& path) {
  const IniSection* one_build = find_section(sections, "one-build");
  const IniSection* onecc = find_section(sections, "onecc");
  if (one_build == nullptr && onecc == nullptr) {
    fail("{}: there is no [one-build] or [onecc] section that switches stages on", path.string());
  }
  if (one_build != nullptr && onecc != nullptr) fail("{}: [onecc] and [one-build] exclude each other", onecc->place);
  return one_build != nullptr ? *one_build : *onecc;
}

std::vector<const StageKind*> enabled_stages(const IniSection& switches) {
  std::vector<const StageKind*> enabled;
  OptionList options;
  for (const StageKind& kind : stage_kinds()) {
    options.push_back({kind.name, [&enabled, &kind](const std::string& value) {
                         if (!parse_boolean(value)) return;
                         for (const StageKind* other : enabled) {
                           require(!kind.is_importer() || !other->is_importer(),
                                   "only one importer can be on, and {} is", other->name);
                         }
                         enabled.push_back(&kind);
                       }});
  }
  options.push_back({"include", [](const std::string& value) {
                       require(value == "O1", "there is no group of options {}; the only one is 'O1'", quote(value));
                     }});
  apply_options(switches, options);
  require(!enabled.empty(), "{}: [{}] switches no stage on", switches.place, switches.name);
  for (const StageKind* kind : enabled) {
    at_key(switches, *switches.find(kind->name),
           [&] { require(kind->options != nullptr, "this stage is not supported by Hone; set it to False"); });
  }
  std::ranges::sort(enabled);
  return enabled;
}

/// Runs `check`, and blames the key, which the section must have, for an error.
void check_key(const IniSection& section, std::string_view key, const std::function<void()>& check) {
  const IniEntry* entry = section.find(key);
  if (entry == nullptr) fail("{}: [{}] needs the option '{}'", section.place, section.name, key);
  at_key(section, *entry, check);
}

bool is_written_by(std::span<const Stage> stages, const std::filesystem::path& path) {
  const auto resolve = [](const std::filesystem::path& name) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name), ignored);
  };
  return std::ranges::any_of(stages, [&](const Stage& stage) { return resolve(stage.output) == resolve(path); });
}

void check_files(const IniSection& section, const Stage& stage, std::span<const Stage> earlier) {
  check_key(section, "input_path", [&] {
    std::error_code ignored;
    if (!is_written_by(earlier, stage.input) && !std::filesystem::is_directory(stage.input, ignored)) {
      map_file(stage.input);
    }
  });
  check_key(section, "output_path", [&] { check_output_path(stage.output); });
  for (const std::string& file : stage.data.arguments)
    check_key(section, "input_data", [&] { find_data_format(file); });
  if (stage.report.evaluate && !stage.report.test_data.empty()) {
    check_key(section, "test_data", [&] { find_data_format(stage.report.test_data); });
  }
}

}  // namespace

Config read_config(const std::filesystem::path& path) {
  const std::vector<IniSection> sections = read_ini(path);
  check_section_names(sections);
  const IniSection& switches = find_switches(sections, path);

  Config config;
  if (const IniSection* section = find_section(sections, "Environment")) config.environment = section->entries;
  for (const StageKind* kind : enabled_stages(switches)) {
    const IniSection* section = find_section(sections, kind->name);
    if (section == nullptr) {
      fail("{}: {} is on, but there is no [{}] section with its input_path and output_path",
           switches.find(kind->name)->place, kind->name, kind->name);
    }
    Stage stage{.name = section->name};
    const bool has_groups = kind->options == optimize_options;
    apply_options(has_groups ? with_group_options(*section, switches.find("include") != nullptr) : *section,
                  kind->options(stage));
    if (const IniEntry* shapes = section->find("input_shapes")) {
      at_key(*section, *shapes, [&] { set_input_shapes(stage, shapes->value); });
    }
    if (stage.quantization) {
      in_context([&] { return fmt::format("{}: [{}]", section->place, section->name); },
                 [&] { finish_quantize_stage(stage, *section, *stage.quantization); });
    }
    config.stages.push_back(std::move(stage));
  }
  // Files come last: a misspelt key is the more useful thing to hear of.
  for (std::size_t index = 0; index < config.stages.size(); ++index) {
    const Stage& stage = config.stages[index];
    check_files(*find_section(sections, stage.name), stage, std::span(config.stages).first(index));
  }
  return config;
}

void Config::fix_input_shape(const std::string& name, const Shape& shape) {
  std::map<std::string, Shape>& shapes = stages.front().import.input_shapes;
  if (name.empty() || shapes.contains("")) shapes.clear();
  shapes[name] = shape;
}

void run_config(const Config& config, const EngineOptions& engine) {
  for (const IniEntry& variable : config.environment) {
    require(::setenv(variable.key.c_str(), variable.value.c_str(), 1) == 0, "{}: {} is no name for a variable",
            variable.place, quote(variable.key));
  }
  for (const Stage& stage : config.stages) run_stage(stage, engine, command_host());
}

}  // namespace hone::tools
