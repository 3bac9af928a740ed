#include "backends/cpu/compile/epilogue_builder.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/compile/lookup_table.h"
#include "backends/cpu/packing/int8_coding.h"
#include "backends/cpu/packing/requantizer.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/option_keys.h"
#include "ops/schema/registry.h"

namespace hone::cpu {
namespace {

struct FloatForm {
  Op op;
  FloatFunction function;
  /// Of two operands: the function where the tensor that flows through the epilogue is the node's second input.
  std::optional<FloatFunction> swapped;
};

using F = FloatFunction;
constexpr std::array kFloatForms = {
    FloatForm{Op::ADD, F::kAdd, F::kAdd},
    FloatForm{Op::SUB, F::kSubtract, F::kSubtractFrom},
    FloatForm{Op::MUL, F::kMultiply, F::kMultiply},
    FloatForm{Op::DIV, F::kDivide, F::kDivideInto},
    FloatForm{Op::MAXIMUM, F::kMaximum, F::kMaximum},
    FloatForm{Op::MINIMUM, F::kMinimum, F::kMinimum},
    FloatForm{Op::SQUARED_DIFFERENCE, F::kSquaredDifference, F::kSquaredDifference},
    FloatForm{Op::PRELU, F::kParametricRelu},
    FloatForm{Op::RELU, F::kClamp},
    FloatForm{Op::RELU6, F::kClamp},
    FloatForm{Op::RELU_N1_TO_1, F::kClamp},
    FloatForm{Op::RELU_0_TO_1, F::kClamp},
    FloatForm{Op::NEG, F::kNegate},
    FloatForm{Op::ABS, F::kAbsolute},
    FloatForm{Op::SQUARE, F::kSquare},
    FloatForm{Op::HARD_SWISH, F::kHardSwish},
    FloatForm{Op::LOGISTIC, F::kLogistic},
    FloatForm{Op::TANH, F::kTanh},
    FloatForm{Op::GELU, F::kGelu},
    FloatForm{Op::SIN, F::kSine},
    FloatForm{Op::COS, F::kCosine},
};

std::optional<FloatFunction> float_function(const NodeView& node, bool swapped) {
  const auto form = std::ranges::find(kFloatForms, node.op(), &FloatForm::op);
  if (form == kFloatForms.end() || node.output().type != DataType::kFloat32) return std::nullopt;
  if (node.option(opt::approximate)) return F::kApproximateGelu;
  return swapped ? form->swapped : form->function;
}

MapKernel float_kernel(const KernelTable& kernels, FloatFunction function, FloatClamp clamp) {
  return [map = kernels.map_floats, function, clamp](const MapCall& call) { map(call, function, clamp); };
}

ScalarMultiplier scalar(const Multiplier& multiplier) { return {multiplier.mantissa, multiplier.exponent}; }

double real(ScalarMultiplier multiplier) { return std::ldexp(multiplier.mantissa, multiplier.exponent - 31); }

SumEstimate estimate_sum(const Int8Arithmetic& sum) {
  const double to_output = real(sum.output_multiplier);
  const double left =
      std::ldexp(real(sum.left_multiplier) * to_output, sum.headroom_bits) * (sum.negates_left ? -1 : 1);
  const double right =
      std::ldexp(real(sum.right_multiplier) * to_output, sum.headroom_bits) * (sum.negates_right ? -1 : 1);
  const double offset = sum.output.zero + 0.5 - left * sum.left.zero - right * sum.right.zero;
  const double largest = 128 * (std::abs(left) + std::abs(right)) + std::abs(offset) + 1;
  const int bits = 30 - std::ilogb(largest);
  constexpr int kLeastBits = 16;
  if (bits < kLeastBits) return {};
  // The reference rounds each addend twice, and their sum once before the last time. Here the factors are rounded.
  const double step = std::ldexp(1, bits);
  const double error = (2 * to_output + std::ldexp(1, sum.output_multiplier.exponent - 1)) * step + 129;
  const auto whole = [](double value) { return static_cast<std::int32_t>(std::llround(value)); };
  return {whole(left * step), whole(right * step), whole(offset * step + error), bits, whole(2 * error + 1)};
}

/// `swapped` if the kernel's left operand is the node's second input.
MapKernel byte_kernel(const KernelTable& kernels, const NodeView& node, bool swapped) {
  const DataType type = node.output().type;
  Int8Arithmetic constants{.left = int8_input(type, node.input(0).zero_point()),
                           .right = int8_input(type, node.input(1).zero_point())};
  if (node.op() == Op::PRELU) {
    const Multiplier above = to_output(node);
    const Multiplier below = to_output(node, node.input(1).scale());
    constants.left_multiplier = scalar(above);
    constants.output_multiplier = scalar(below);
    constants.output = int8_output(type, OutputRange(node.output(), Activation::kNone));
    constants.left_estimate = estimate_of(above, constants.output.zero);
    constants.product_estimate = estimate_of(below, constants.output.zero);
    return [kernel = kernels.prelu_int8, constants](const MapCall& call) { kernel(call, constants); };
  }
  if (node.op() == Op::MUL) {
    const QuantizedProduct product(node);
    constants.output_multiplier = scalar(product.multiplier);
    constants.output = int8_output(type, product.output);
    constants.product_estimate = estimate_of(product.multiplier, constants.output.zero);
  } else {
    const QuantizedSum sum(node);
    constants.left_multiplier = scalar(sum.left_multiplier);
    constants.right_multiplier = scalar(sum.right_multiplier);
    constants.negates_right = sum.subtracts;
    constants.headroom_bits = QuantizedSum::kHeadroomBits;
    constants.output_multiplier = scalar(sum.output_multiplier);
    constants.output = int8_output(type, sum.output);
  }
  if (swapped) {
    std::swap(constants.left, constants.right);
    std::swap(constants.left_multiplier, constants.right_multiplier);
    std::swap(constants.negates_left, constants.negates_right);
  }
  if (node.op() != Op::MUL) constants.estimate = estimate_sum(constants);
  return [kernel = node.op() == Op::MUL ? kernels.multiply_int8 : kernels.add_int8, constants](const MapCall& call) {
    kernel(call, constants);
  };
}

class LinkFinder {
 public:
  LinkFinder(const Graph& graph, std::span<const NodeId> nodes, const Uses& uses, const KernelTable& kernels)
      : graph_(graph),
        uses_(uses),
        kernels_(kernels),
        positions_(graph.nodes.size()),
        is_taken_(graph.nodes.size()),
        links_(graph.nodes.size()) {
    for (int position = 0; position < std::ssize(nodes); ++position) positions_[nodes[position]] = position;
  }

  /// In execution order, each layer takes all that can follow it. The shapes only guess which operand is the larger.
  std::vector<std::unique_ptr<const Link>> find(std::span<const NodeId> nodes,
                                                const std::function<bool(NodeId)>& has_layer) {
    for (const NodeId id : nodes) {
      if (is_taken_[id]) continue;
      const NodeView node(graph_, id);
      TensorId end = kNoTensor;
      if (has_trait(node, kElementwise)) {
        const bool is_second = node.input_count() == 2 && node.input(1).elements() > node.input(0).elements();
        end = take(
            link(node.input_id(is_second || (node.input_count() == 2 && node.input(0).is_constant()) ? 1 : 0), id));
      }
      if (end == kNoTensor && has_layer(id)) end = node.output_id();
      for (int count = 0; end != kNoTensor && count < kLongestEpilogue; ++count) end = take(link_replacing(end));
    }
    return std::move(links_);
  }

 private:
  static constexpr int kLongestEpilogue = 24;

  /// Returns its output, unless it is absent or another link has one of its nodes.
  TensorId take(std::optional<Link> link) {
    if (!link || std::ranges::any_of(link->nodes, [&](NodeId id) { return is_taken_[id]; })) return kNoTensor;
    for (const NodeId id : link->nodes) is_taken_[id] = true;
    const NodeId last = link->nodes.back();
    links_[last] = std::make_unique<const Link>(std::move(*link));
    return graph_.nodes[last].outputs[0];
  }

  std::optional<Link> link(TensorId source, NodeId first) const {
    const NodeView node(graph_, first);
    std::vector<NodeId> nodes = find_int8_function(graph_, uses_, positions_, source, first);
    if (const std::optional<LookupTable> table = nodes.empty() ? std::nullopt : tabulate(graph_, source, nodes)) {
      return Link{std::move(nodes), source,
                  [look_up = kernels_.look_up_int8, values = *table](const MapCall& call) { look_up(call, values); }};
    }
    if (node.output_count() != 1 || node.output().type != graph_.tensors[source].type) return std::nullopt;
    if (has_trait(node, kReshape) && node.input_id(0) == source) return Link{{first}, source};
    return node.blame(
        [&] { return node.input_count() == 1 ? unary_float_link(source, node) : binary_link(source, node); });
  }

  std::optional<Link> link_replacing(TensorId source) const {
    const std::vector<NodeId>& readers = uses_.consumers(source);
    if (readers.empty() || uses_.is_graph_output(source) || is_taken_[readers.front()]) return std::nullopt;
    std::optional<Link> found = link(source, readers.front());
    if (!found || found->operand == source) return std::nullopt;
    if (found->operand != kNoTensor && graph_.tensors[found->operand].elements() > graph_.tensors[source].elements())
      return std::nullopt;
    found->follows_writer = true;
    return std::ranges::all_of(readers, [&](NodeId id) { return std::ranges::count(found->nodes, id) > 0; })
               ? found
               : std::nullopt;
  }

  std::optional<Link> unary_float_link(TensorId source, const NodeView& node) const {
    const std::optional<FloatFunction> function = float_function(node, false);
    if (!function) return std::nullopt;
    const std::optional<NodeId> reader = uses_.sole_consumer(node.output_id());
    if (function == F::kLogistic && reader) {
      const NodeView gate(graph_, *reader);
      if (gate.op() == Op::MUL && gate.option(opt::activation) == Activation::kNone &&
          (gate.input_id(0) == source || gate.input_id(1) == source))
        return Link{{node.id(), *reader}, source, float_kernel(kernels_, F::kSwish, float_clamp(Activation::kNone))};
    }
    const FloatClamp clamp = node.op() == Op::RELU_0_TO_1 ? FloatClamp{0, 1} : float_clamp(activation_of(node.op()));
    return Link{{node.id()}, source, float_kernel(kernels_, *function, clamp)};
  }

  /// Empty if there is none.
  MapKernel binary_kernel(const NodeView& node, bool swapped) const {
    if (const std::optional<FloatFunction> function = float_function(node, swapped))
      return float_kernel(kernels_, *function, float_clamp(node.option(opt::activation)));
    const bool on_bytes =
        is_8_bit(node.output().type) &&
        (node.op() == Op::ADD || node.op() == Op::SUB || node.op() == Op::MUL || (node.op() == Op::PRELU && !swapped));
    return on_bytes ? byte_kernel(kernels_, node, swapped) : nullptr;
  }

  std::optional<Link> binary_link(TensorId source, const NodeView& node) const {
    if (node.input_count() != 2) return std::nullopt;
    const bool swapped = node.input_id(0) != source;
    MapKernel kernel = binary_kernel(node, swapped);
    if (!kernel) return std::nullopt;
    return Link{{node.id()}, source, std::move(kernel), node.input_id(swapped ? 0 : 1), binary_kernel(node, !swapped)};
  }

  const Graph& graph_;
  const Uses& uses_;
  const KernelTable& kernels_;
  std::vector<int> positions_;
  std::vector<bool> is_taken_;
  std::vector<std::unique_ptr<const Link>> links_;
};

}  // namespace

std::optional<Spread> Link::spread_over(const Frame& frame, const Graph& graph) const {
  if (operand == kNoTensor) return Spread::kNone;
  const Tensor& output = NodeView(graph, nodes[0]).output();
  const Shape& shape = graph.tensors[operand].shape;
  const std::int64_t count = element_count(shape);
  const std::int64_t all = output.elements();
  if (graph.tensors[source].elements() != all) return std::nullopt;
  if (count == all) return Spread::kWhole;
  if (count == 1) return Spread::kScalar;
  if (output.shape.back() != frame.channels) return std::nullopt;
  if (shape.back() == 1) return count * frame.channels == all ? std::optional(Spread::kByPixel) : std::nullopt;
  if (count == frame.channels) return Spread::kByChannel;
  const bool has_images = shape.size() == output.shape.size() && shape[0] == frame.images;
  if (has_images && count == std::int64_t{frame.images} * frame.channels) return Spread::kByImageAndChannel;
  return std::nullopt;
}

std::vector<std::unique_ptr<const Link>> find_links(const Graph& graph, std::span<const NodeId> nodes, const Uses& uses,
                                                    const KernelTable& kernels,
                                                    const std::function<bool(NodeId)>& has_layer) {
  return LinkFinder(graph, nodes, uses, kernels).find(nodes, has_layer);
}

}  // namespace hone::cpu
