// Float layers that work along the last axis.

#include "backends/cpu/layers.h"
#include "ops/option_keys.h"
#include "ops/reduction.h"

namespace hone::cpu {
namespace {

using LineKernel = std::function<void(Source, Target, Extent)>;

Layer line_layer(std::string name, const NodeView& node, int output_width, std::int64_t cost,
                 const LineKernel& kernel) {
  const int width = node.input(0).shape.back();
  const auto lines = static_cast<int>(node.input(0).elements() / width);
  const Frame output{1, lines, 1, output_width, 4};
  return {.kernel = std::move(name),
          .input = {1, lines, 1, width, 4},
          .output = output,
          .cost = cost,
          .run = [kernel, width, output](const Band& band) {
            kernel({band.input.row(band.rows.begin), band.input.row_stride}, band.target(output, band.rows.begin, 0),
                   {band.rows.size(), width});
            band.finish(output, band.rows);
          }};
}

}  // namespace

std::optional<Layer> softmax_layer(const NodeView& node, const Toolkit& toolkit) {
  if (node.output().type != DataType::kFloat32) return std::nullopt;
  return line_layer("softmax", node, node.output().shape.back(), node.output().elements() * 20 / toolkit.kernels.lanes,
                    [softmax = toolkit.kernels.softmax_each_line, beta = node.option(opt::beta)](
                        Source source, Target target, Extent extent) { softmax(source, target, extent, beta); });
}

std::optional<Layer> line_mean_layer(const NodeView& node, const Toolkit& toolkit) {
  const Tensor& input = node.input(0);
  if (input.type != DataType::kFloat32 || input.shape.empty() || !node.input(1).is_constant()) return std::nullopt;
  const bool is_last_only = reduced_axes(node.constant_ints(1), rank_of(input.shape)).back() &&
                            node.output().elements() * input.shape.back() == input.elements();
  if (!is_last_only) return std::nullopt;
  return line_layer("mean", node, 1, input.elements() * 2 / toolkit.kernels.lanes, toolkit.kernels.average_each_line);
}

}  // namespace hone::cpu
