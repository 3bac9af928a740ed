#include "graph/file_watch.h"

#include <set>

namespace hone {

FileWatch::FileWatch(const Module& module) {
  std::set<const MappedFile*> seen = {nullptr};
  const auto add = [&](const Bytes& bytes) {
    if (seen.insert(bytes.mapping()).second) parts_.push_back(bytes);
  };
  for (const Graph& graph : module.graphs) {
    for (const Tensor& tensor : graph.tensors) add(tensor.data);
    for (const Node& node : graph.nodes) add(node.custom_options);
  }
  for (const Metadata& entry : module.metadata) add(entry.data);
  add(module.archive);
  check();
}

}  // namespace hone
