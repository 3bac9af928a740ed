// ONE's workflow files: named lists of steps, or configs, each of which may have to run after others.

#include <map>

#include "formats/text/json_file.h"
#include "tools/one_compat/config/config.h"
#include "tools/ordering.h"

namespace hone::tools {
namespace {

/// A step, or else a config.
struct Item {
  const StageKind* kind = nullptr;
  IniSection section;
  std::filesystem::path config;
};

/// The names under `list`, which are keys of `object` too. Fails if it has any but those and `others`.
std::vector<std::string> listed_keys(const Json& object, const std::string& list,
                                     std::vector<std::string_view> others) {
  constexpr std::size_t kMaxNames = 1000;
  std::vector<std::string> names = texts_of(object, list);
  require(!names.empty(), "it lists no '{}'", list);
  require(names.size() <= kMaxNames, "it lists more than {} '{}'", kMaxNames, list);
  for (const std::string& name : names)
    require(object.contains(name), "'{}' lists {}, which is not there", list, quote(name));
  others.emplace_back(list);
  // As with the section of a stage that is off, what is not listed is not read.
  const auto is_unlisted = [](const Json& value) {
    return value.contains("one-cmd") || value.contains("steps") || value.contains("cfg-reference");
  };
  others.insert(others.end(), names.begin(), names.end());
  for (const auto& entry : object.items()) {
    if (is_unlisted(entry.value())) others.emplace_back(entry.key());
  }
  check_keys(object, others);
  return names;
}

Item read_step(const Json& step, const std::string& place) {
  check_keys(step, {"one-cmd", "commands"});
  Item item;
  with_needed_key(step, "one-cmd", [&](const Json& name) { item.kind = &find_stage_kind(text_of(name)); });
  item.section = {std::string(item.kind->name), place};
  with_needed_key(step, "commands", [&](const Json& commands) {
    require(commands.is_object(), "it must be an object, not {}", commands.type_name());
    for (const auto& entry : commands.items()) {
      const std::string& key = entry.key();
      with_key(commands, key, [&](const Json& value) {
        item.section.entries.push_back(
            {key, value.is_boolean() || value.is_number() ? value.dump() : text_of(value), place});
      });
    }
  });
  return item;
}

std::vector<Item> read_workflow(const Json& workflow, const std::string& place) {
  require(workflow.contains("steps") != workflow.contains("cfg-reference"),
          "it needs either 'steps' or 'cfg-reference'");
  std::vector<Item> items;
  with_key(workflow, "cfg-reference", [&](const Json& reference) {
    check_keys(reference, {"path"});
    with_needed_key(reference, "path",
                    [&](const Json& path) { items.push_back({.config = parse_path(text_of(path))}); });
  });
  if (!items.empty()) {
    check_keys(workflow, {"cfg-reference", "run-after"});
    return items;
  }
  for (const std::string& name : listed_keys(workflow, "steps", {"run-after"}))
    with_key(workflow, name,
             [&](const Json& step) { items.push_back(read_step(step, fmt::format("{}: {}", place, name))); });
  return items;
}

std::vector<Item> read_workflows(const Json& root, const std::string& place) {
  std::vector<Ordered> workflows;
  std::map<std::string, std::size_t> positions;
  for (const std::string& name : listed_keys(root, "workflows", {})) {
    require(positions.emplace(name, workflows.size()).second, "'workflows' lists {} twice", quote(name));
    workflows.push_back({name});
  }
  for (Ordered& workflow : workflows) {
    with_key(root, workflow.name, [&](const Json& value) {
      for (const std::string& name : texts_of(value, "run-after")) {
        require(positions.contains(name), "'run-after' lists {}, which is none of the 'workflows'", quote(name));
        workflow.after.push_back(positions[name]);
      }
    });
  }
  std::vector<Item> items;
  for (const std::size_t position : dependency_order(workflows)) {
    const std::string& name = workflows[position].name;
    with_key(root, name, [&](const Json& workflow) {
      for (Item& item : read_workflow(workflow, fmt::format("{}: {}", place, name))) items.push_back(std::move(item));
    });
  }
  return items;
}

}  // namespace

void add_workflows(Build& build, const std::filesystem::path& path, const TaskContext& context) {
  std::vector<Item> items;
  with_json_file(path, [&](const Json& root) { items = read_workflows(root, path.string()); });
  for (const Item& item : items) {
    if (item.kind != nullptr) {
      build.add(*item.kind, item.section, context);
    } else {
      add_config(build, item.config, context);
    }
  }
}

}  // namespace hone::tools
