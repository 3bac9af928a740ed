#include "tools/one_compat/partition/part_file.h"

#include <algorithm>
#include <map>

#include "base/split_list.h"
#include "formats/text/spelling.h"
#include "tools/one_compat/config/option.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

int position_of(const PartRules& rules, const std::string& backend) {
  const auto found = std::ranges::find(rules.backends, backend);
  if (found == rules.backends.end())
    fail("{} is none of the backends, which are {}", quote(backend), join(rules.backends, ", "));
  return static_cast<int>(found - rules.backends.begin());
}

void check_operator_name(std::string_view name) {
#define HONE_NAME(name, number) #name,
  static const std::vector<std::string_view> names = {HONE_OP_CODES(HONE_NAME)};
#undef HONE_NAME
  if (std::ranges::count(names, name) == 0)
    fail("there is no such operator; did you mean '{}'?", nearest_name(name, names));
}

}  // namespace

PartRules read_part_file(const std::filesystem::path& path, const std::string& backends, const std::string& fallback) {
  const std::vector<IniSection> sections = read_ini(path, IniKeys::kMayHoldColons);
  check_section_names(sections, {"partition", "OPCODE", "OPNAME"});
  const IniSection* head = find_section(sections, "partition");
  if (head == nullptr) fail("{}: there is no [partition] section", path.string());
  PartRules result;
  const OptionList options = {
      {"backends", "", [&](Value value) { result.backends = split_fields(value, ','); }},
      {"default", "", [&](Value value) { result.fallback = value; }},
      {"comply", "",
       [&](Value value) {
         result.is_by_name = parse_choice<bool>(value, {{"opcode", false}, {"opname", true}});
       }},
  };
  apply_options(*head, options);
  if (!backends.empty()) result.backends = split_fields(backends, ',');
  require(!result.backends.empty(), "{}: [partition] needs the option 'backends'", head->place);
  for (const std::string& backend : result.backends) {
    require(safe_file_names({&backend, 1})[0] == backend, "{}: the backend {} cannot be part of a file's name",
            head->place, quote(backend));
  }

  const IniSection* chosen = find_section(sections, result.is_by_name ? "OPNAME" : "OPCODE");
  const IniSection* other = find_section(sections, result.is_by_name ? "OPCODE" : "OPNAME");
  if (chosen == nullptr && other != nullptr)
    fail("{}: [{}] needs comply={}", other->place, other->name, to_lower(other->name));
  for (const IniEntry& rule : chosen == nullptr ? std::vector<IniEntry>() : chosen->entries) {
    at_key(*chosen, rule, [&] {
      position_of(result, rule.value);
      if (rule.key == "_") {
        result.fallback = rule.value;
        return;
      }
      if (!result.is_by_name) check_operator_name(rule.key);
      result.rules.push_back(rule);
    });
  }
  if (!fallback.empty()) result.fallback = fallback;
  require(!result.fallback.empty(), "{}: [partition] needs the option 'default'", head->place);
  in_context([&] { return path.string() + ": the default"; }, [&] { position_of(result, result.fallback); });
  return result;
}

std::vector<int> assign_nodes(const Graph& graph, const PartRules& rules) {
  std::map<std::string, std::vector<NodeId>> nodes;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!rules.is_by_name) nodes[op_name(graph.nodes[id].op)].push_back(id);
    if (!rules.is_by_name) continue;
    for (const TensorId output : graph.nodes[id].outputs) nodes[graph.tensors[output].name].push_back(id);
  }
  std::vector<int> kinds(graph.nodes.size(), position_of(rules, rules.fallback));
  for (const IniEntry& rule : rules.rules) {
    require(!rules.is_by_name || nodes.contains(rule.key), "{}: no node has an output {}", rule.place, quote(rule.key));
    for (const NodeId id : nodes[rule.key]) kinds[id] = position_of(rules, rule.value);
  }
  return kinds;
}

}  // namespace hone::tools
