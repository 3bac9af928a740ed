#include "hone/model.h"

#include <algorithm>
#include <numeric>

#include "api/model_access.h"

namespace hone {

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

std::vector<TensorInfo> Model::inputs() const {
  return tensor_infos(state_->module.main(), state_->module.main().inputs);
}

std::vector<TensorInfo> Model::outputs() const {
  return tensor_infos(state_->module.main(), state_->module.main().outputs);
}

std::vector<SignatureInfo> Model::signatures() const {
  std::vector<SignatureInfo> infos;
  for (const Signature& signature : state_->module.signatures) {
    const auto describe = [&](const std::vector<Signature::Port>& ports) {
      std::vector<TensorInfo> tensors;
      for (const Signature::Port& port : ports) {
        tensors.emplace_back(tensor_infos(state_->module.graphs[signature.graph], {port.tensor})[0]).name = port.name;
      }
      return tensors;
    };
    infos.push_back({signature.key, signature.graph, describe(signature.inputs), describe(signature.outputs)});
  }
  return infos;
}

std::span<const std::byte> Model::metadata(std::string_view name) const {
  const std::vector<Metadata>& entries = state_->module.metadata;
  const auto entry = std::ranges::find(entries, name, &Metadata::name);
  return entry != entries.end() ? entry->data.view() : std::span<const std::byte>();
}

std::vector<TensorInfo> Model::tensors(std::int32_t graph) const {
  const std::vector<Graph>& graphs = state_->module.graphs;
  require(graph >= 0 && graph < std::ssize(graphs), "there is no subgraph {}: the model has {}", graph, graphs.size());
  std::vector<TensorId> ids(graphs[graph].tensors.size());
  std::iota(ids.begin(), ids.end(), 0);
  return tensor_infos(graphs[graph], ids);
}

}  // namespace hone
