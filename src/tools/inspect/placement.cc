#include "tools/inspect/placement.h"

#include <algorithm>
#include <map>

#include "backends/backends.h"
#include "base/text.h"
#include "tools/compare/trial.h"
#include "tools/text/console.h"

namespace hone::tools {

std::vector<BackendStatus> survey_backends() {
  std::vector<BackendStatus> backends;
  for (const KnownBackend& backend : known_backends()) {
    try {
      backends.push_back({backend.name, true, backend.open().describe()});
    } catch (const Error& error) {
      backends.push_back({backend.name, false, error.what()});
    }
  }
  return backends;
}

std::string format_backends(std::span<const BackendStatus> backends) {
  std::string text;
  for (const auto& [name, is_available, description] : backends)
    text += fmt::format("{:10} {}{}\n", printable(name), is_available ? "" : "not available: ", printable(description));
  return text;
}

std::vector<NodePlacement> place(const Module& module, const EngineOptions& options) {
  const Session session = open_session(module, options);
  Program program(session);
  try {
    if (module.graphs.size() > 1 || std::ranges::any_of(program.graph().tensors, &Tensor::size_depends_on_data))
      run_within(kDrawnLoopLimit, program, session);
  } catch (const Error& error) {
    print_warning(
        fmt::format("nodes that only a run prepares may be missing, since a run on zeros failed: {}", error.what()));
  }
  return program.placement();
}

std::string format_placement(std::span<const NodePlacement> nodes) {
  std::string text;
  std::map<std::string, std::pair<std::size_t, std::size_t>> totals;
  for (auto first = nodes.begin(); first != nodes.end();) {
    const auto last =
        std::find_if(first, nodes.end(), [&](const NodePlacement& node) { return node.partition != first->partition; });
    const std::string backend = first->backend.empty() ? "the engine" : printable(first->backend);
    ++totals[backend].first;
    totals[backend].second += last - first;
    text += fmt::format("Partition {} on {}{}: {}\n", first->partition, backend,
                        first->graph == 0 ? "" : fmt::format(", in subgraph {}", first->graph),
                        count_of(last - first, "node"));
    for (; first != last; ++first) {
      text += fmt::format("    #{:<4} {} {}\n", first->node, printable(first->op), quote(first->name));
      for (const auto& [refuser, reason] : first->refusals)
        text += fmt::format("          not on {}: {}\n", printable(refuser), printable(reason));
    }
  }
  text += "\n";
  for (const auto& [backend, total] : totals)
    text += fmt::format("{}: {} in {}\n", backend, count_of(total.second, "node"), count_of(total.first, "partition"));
  return text;
}

}  // namespace hone::tools
