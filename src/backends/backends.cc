#include "backends/backends.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "backends/opencl/opencl_backend.h"
#include "backends/plugin/plugin_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/platform/shared_library.h"
#include "base/platform/utf8_names.h"
#include "base/split_list.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr std::string_view kPluginPrefix = "libhone_backend_";

std::vector<KnownBackend> own_backends() {
  return {{"cpu", cpu_backend}, {"opencl", opencl_backend}, {"reference", reference_backend}};
}

KnownBackend plugin_at(const std::filesystem::path& library) {
  std::string name = to_lower(library.filename().string());
  if (name.starts_with(kPluginPrefix)) name.erase(0, kPluginPrefix.size());
  return {name.substr(0, name.find('.')), [library]() -> const Backend& { return plugin_backend(library); }};
}

template <class Items>
std::string names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(quote(item.name));
  return join(names, ", ");
}

KnownBackend find_backend(const std::string& name) {
  if (name.find('/') != std::string::npos || name.ends_with(kLibraryExtension)) {
    std::error_code ignored;
    require(std::filesystem::is_regular_file(utf8_path(name), ignored), "there is no plug-in {}", quote(name));
    return plugin_at(utf8_path(name));
  }
  const std::vector<KnownBackend> known = known_backends();
  const auto found = std::ranges::find(known, to_lower(name), &KnownBackend::name);
  if (found == known.end()) fail("there is no backend {}; there are {}", quote(name), names_of(known));
  return *found;
}

std::vector<NodeRule> checked(std::vector<NodeRule> rules, std::string_view kind,
                              const std::vector<KnownBackend>& listed, const Module& module) {
  for (NodeRule& rule : rules) {
    rule.backend = to_lower(rule.backend);
    in_context([&] { return fmt::format("{} {}", kind, quote(rule.backend + ":" + rule.nodes)); },
               [&] {
                 if (std::ranges::count(listed, rule.backend, &KnownBackend::name) == 0)
                   fail("the backends of the list are {}", names_of(listed));
                 check_node_name(module, rule.nodes);
               });
  }
  return rules;
}

}  // namespace

std::vector<KnownBackend> known_backends() {
  std::vector<KnownBackend> known = own_backends();
  for (const std::string& folder : split_list(environment_variable("HONE_BACKEND_PATH"), kPathListSeparator)) {
    std::set<std::filesystem::path> libraries;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(utf8_path(folder), ignored)) {
      const std::filesystem::path& file = entry.path();
      if (file.filename().string().starts_with(kPluginPrefix) && file.extension() == kLibraryExtension)
        libraries.insert(file);
    }
    for (const std::filesystem::path& library : libraries) {
      KnownBackend plugin = plugin_at(library);
      if (std::ranges::count(known, plugin.name, &KnownBackend::name) == 0) known.push_back(std::move(plugin));
    }
  }
  return known;
}

std::vector<KnownBackend> parse_backends(std::string_view list) {
  std::vector<KnownBackend> listed;
  for (const std::string& name : split_list(list, ',')) {
    KnownBackend backend = find_backend(name);
    require(std::ranges::count(listed, backend.name, &KnownBackend::name) == 0, "backend {} is listed twice",
            quote(backend.name));
    listed.push_back(std::move(backend));
  }
  require(!listed.empty(), "the list of backends is empty");
  return listed;
}

std::function<void(const std::string&)> once_each(const std::function<void(const std::string&)>& warn) {
  return [warn, said = std::make_shared<std::set<std::string>>()](const std::string& message) {
    if (!said->insert(message).second) return;
    if (warn) return warn(message);
    std::fputs(fmt::format("warning: {}\n", printable(message)).c_str(), stderr);
  };
}

Session open_session(const Module& module, const EngineOptions& options, std::shared_ptr<WeightCache> weights) {
  const std::vector<KnownBackend> listed = parse_backends(options.backend);
  BackendList backends{.warn = once_each(options.on_warning)};
  in_module(module, [&] {
    backends.pins = checked(options.pins, "pin", listed, module);
    backends.exclusions = checked(options.exclusions, "exclusion", listed, module);
  });
  std::vector<std::string> absences;
  for (const KnownBackend& backend : listed) {
    try {
      backends.entries.push_back({backend.name, &backend.open()});
    } catch (const Error& error) {
      absences.push_back(fmt::format("backend {} is not available: {}", quote(backend.name), error.what()));
      require(std::ranges::count(backends.pins, backend.name, &NodeRule::backend) == 0, "{}; nodes are pinned to it",
              absences.back());
    }
  }
  if (backends.entries.empty()) fail("{}", join(absences, "\n  "));
  for (const std::string& absence : absences) backends.warn(absence);

  Session session = Session::of(module, std::move(backends), options.threads);
  session.custom_operators = options.custom_operators;
  session.may_round = options.precision == Precision::kFast;
  session.weights = std::move(weights);
  if (!options.cache_folder.empty()) session.weights->keep_in(options.cache_folder, module);
  return session;
}

}  // namespace hone
