#include "graph/numbered_metadata.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"

namespace hone {

bool refers_by_number(const Metadata& entry) {
  constexpr std::array<std::string_view, 5> kNames = {"OfflineMemoryAllocation", "model_control_dependencies",
                                                      "ONE_execution_plan_table", "ONE_op_table", "ONE_source_table"};
  return std::find(kNames.begin(), kNames.end(), entry.name) != kNames.end();
}

std::vector<std::string> drop_numbered_metadata(Module& module) {
  std::vector<std::string> warnings;
  for (const Metadata& entry : module.metadata) {
    if (!refers_by_number(entry)) continue;
    warnings.push_back(
        fmt::format("metadata {} is dropped: the tensors and nodes that it numbers have changed", quote(entry.name)));
  }
  std::erase_if(module.metadata, refers_by_number);
  return warnings;
}

std::vector<Metadata> profile_tables(const Graph& graph, std::span<const NodeId> nodes) {
  const auto put = [](std::vector<std::uint8_t>& table, std::size_t number) {
    for (int shift = 0; shift < 32; shift += 8) table.push_back(static_cast<std::uint8_t>(number >> shift));
  };
  std::map<NodeId, std::string> names;
  std::vector<std::uint8_t> operators;
  put(operators, nodes.size());
  for (std::size_t number = 0; number < nodes.size(); ++number) {
    const auto* found = graph.nodes[nodes[number]].annotations.find<Sources>();
    const Sources sources = found != nullptr ? *found : Sources();
    put(operators, number);
    put(operators, sources.names.size());
    for (const auto& source : sources.names) put(operators, names.insert(source).first->first);
  }
  if (names.empty()) return {};
  std::vector<std::uint8_t> originals;
  put(originals, names.size());
  for (const auto& [id, name] : names) {
    put(originals, id);
    put(originals, name.size() + 1);
    originals.insert(originals.end(), name.c_str(), name.c_str() + name.size() + 1);
  }
  return {{"ONE_source_table", Bytes(std::move(originals))}, {"ONE_op_table", Bytes(std::move(operators))}};
}

}  // namespace hone
