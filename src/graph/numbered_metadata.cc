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

}  // namespace hone
