#include "backends/opencl/opencl_backend.h"

#include <algorithm>

#include "backends/opencl/operators.h"
#include "base/platform/utf8_names.h"
#include "base/split_list.h"
#include "base/text.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"
#include "passes/fusion/fuse_for_run.h"

namespace hone {
namespace opencl {
namespace {

/// Kernels index with ints, and some look a tile past the end.
constexpr std::int64_t kMostElements = std::int64_t{1} << 30;

/// HONE_OPENCL_KERNELS lets benchmarks and tests run the kernels that the device would not get.
Style choose_style(const Device& device, bool may_round) {
  Style style{.is_gpu = !device.is_cpu, .stores_halves = may_round && device.has_float16};
  style.multiplies_halves = style.stores_halves;
  for (const std::string& word : split_list(environment_variable("HONE_OPENCL_KERNELS"), ',')) {
    if (word == "plain") {
      style.is_plain = true;
    } else if (word == "gpu") {
      style.is_gpu = true;
    } else {
      require(word == "half", "HONE_OPENCL_KERNELS has {}; it may list 'plain', 'gpu' and 'half'", quote(word));
      style.stores_halves = may_round;
    }
  }
  const int widest = device.vector_width >= 16 ? 16 : device.vector_width >= 8 ? 8 : 4;
  style.lanes = style.is_plain ? 1 : style.is_gpu ? 4 : widest;
  return style;
}

/// Null for a layer too.
Lowering lowering_of(const NodeView& node) {
  // The nodes that rewrite() makes count as custom ones, so they are asked about first.
  for (const auto find : {reduction_lowering, movement_lowering, elementwise_lowering}) {
    if (const Lowering lowering = find(node)) return lowering;
  }
  return nullptr;
}

bool is_computed(DataType type) { return type == DataType::kFloat32 || type == DataType::kBool; }

class OpenClBackend final : public Backend {
 public:
  std::string describe() const override {
    return fmt::format("{} ({}), {} float16", printable(device_.name), printable(device_.version),
                       device_.has_float16 ? "with" : "without");
  }

  std::optional<std::string> declines(const NodeView& node) const override {
    if (!is_layer(node) && lowering_of(node) == nullptr) return "it has no kernel for this operator";
    for (const TensorId id : node.node().outputs) {
      if (auto reason = declines_data(node.graph().tensors[id])) return reason;
    }
    for (int input = 0; input < node.input_count(); ++input) {
      if (!node.has_input(input)) continue;
      const Tensor& tensor = node.input(input);
      const bool is_index = tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64;
      // Outside elementwise nodes, these are sizes, axes or indices, which the host reads. A reshape needs none.
      if (is_index && elementwise_lowering(node) == nullptr) {
        if (!tensor.is_constant() && !has_trait(node, kReshape)) return "its indices are not constant";
      } else if (auto reason = declines_data(tensor)) {
        return reason;
      }
    }
    if (!is_clamp(node.option(opt::activation))) return "its fused activation is not a clamp";
    return std::nullopt;
  }

  /// Estimates: a queue's round trip, and a copy in memory or over PCIe.
  std::optional<Handover> handover() const override {
    return device_.shares_memory ? Handover{100, 100} : Handover{200, 200};
  }

  void rewrite(Graph& graph) const override { fuse_at_present_shapes(graph); }

  std::vector<Step> compile(const Part& part) const override {
    for (const NodeId id : part.nodes) {
      const NodeView node(part.graph, id);
      if (const auto reason = declines(node)) node.blame([&] { fail("OpenCL declines it: {}", *reason); });
    }
    Recorder recorder(part, device_, choose_style(device_, part.may_round));
    const std::vector<Fusion> fusions = find_fusions(part.graph, part.nodes);
    std::vector<const Fusion*> fusion_of(part.graph.nodes.size());
    for (const Fusion& fusion : fusions) {
      for (const NodeId id : fusion.nodes) fusion_of[id] = &fusion;
    }
    for (const NodeId id : part.nodes) {
      const Fusion* fusion = fusion_of[id];
      if (fusion == nullptr) {
        const NodeView node(part.graph, id);
        recorder.begin({id});
        node.blame([&] { lowering_of(node)(node, recorder); });
      } else if (id == fusion->nodes.back()) {
        recorder.begin(fusion->nodes);
        NodeView(part.graph, fusion->layer).blame([&] { lower_layer(part.graph, *fusion, recorder); });
      }
    }
    return recorder.finish();
  }

 private:
  std::optional<std::string> declines_data(const Tensor& tensor) const {
    if (!is_computed(tensor.type)) return fmt::format("it does not take {}", type_name(tensor.type));
    if (tensor.sparsity) return "it does not take sparse tensors";
    if (tensor.elements() == 0) return "it does not take empty tensors";
    if (tensor.elements() > kMostElements ||
        (tensor.elements() + kSpareElements) * sizeof(float) > device_.largest_buffer)
      return "a tensor is too large for the device";
    return std::nullopt;
  }

  const Device& device_ = Device::get();
};

}  // namespace
}  // namespace opencl

const Backend& opencl_backend() {
  static const opencl::OpenClBackend backend;
  return backend;
}

}  // namespace hone
