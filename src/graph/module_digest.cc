// Structured bindings name every member, so that a new one does not compile until it is thought of here.

#include "graph/module_digest.h"

#include "base/digest.h"

namespace hone {
namespace {

void add_tensor(Digest& digest, const Tensor& tensor) {
  const auto& [name, type, shape, signature, quantization, blocks, sparsity, data, is_variable, varies, notes] = tensor;
  const auto& [scales, zero_points, axis] = quantization;
  const auto [stored, order] = data.as_stored();
  digest.add(type, shape, signature, scales, zero_points, axis, data.present(), is_variable);
  digest.add(stored.view(), order.rows, order.columns);
  data.release_pages();
  if (blocks) digest.add(blocks->zero_points, blocks->block_size, blocks->scale_type, blocks->scale_data.view());
  if (!sparsity) return;
  digest.add(sparsity->traversal_order, sparsity->block_map);
  for (const auto& [is_compressed, dense_size, segments, indices] : sparsity->axes)
    digest.add(is_compressed, dense_size, segments, indices);
}

void add_node(Digest& digest, const Node& node) {
  const auto& [op, inputs, outputs, options, has_effects, version, custom_name, custom, intermediates, notes] = node;
  digest.add(op, inputs, outputs, has_effects, version, custom_name, custom.view(), intermediates);
  for (const auto& [key, value] : options.all())
    std::visit([&digest, name = key](const auto& held) { digest.add(name, held); }, value);
}

}  // namespace

std::uint64_t digest_of(const Module& module) {
  Digest digest;
  for (const auto& [name, tensors, nodes, inputs, outputs] : module.graphs) {
    digest.add(tensors.size(), nodes.size(), inputs, outputs);
    for (const Tensor& tensor : tensors) add_tensor(digest, tensor);
    for (const Node& node : nodes) add_node(digest, node);
  }
  return digest.value();
}

}  // namespace hone
