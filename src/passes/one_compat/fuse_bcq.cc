// Layers whose weights come with binary codes become BCQ_FULLY_CONNECTED and BCQ_GATHER.
//
// The codes arrive as outputs of the main graph, as ONE's importer leaves them: a header, the model's own outputs, and
// a bundle of constants for each matrix. A bundle holds the float weights too, by whose values their users are found.

#include <cmath>
#include <cstring>

#include "graph/topology.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/circle_keys.h"
#include "passes/engine/rules.h"
#include "passes/rules/match.h"

namespace hone {
namespace {

enum HeaderField : int { kStart, kVersion, kOutputCount, kBundleSize, kEnd, kHeaderSize };
enum BundleField : int {
  kIsUpright,
  kScales,
  kSigns,
  kClusterCount,
  kClusterRows,
  kClusterBits,
  kWeights,
  kLeastBundle
};

struct CodedMatrix {
  /// The float weights as [rows, hidden], and their transpose.
  std::array<Tensor, 2> weights;
  Tensor scales;
  Tensor signs;
  Tensor clusters;

  /// 0 if the constant is the matrix, 1 if it is its transpose.
  std::optional<int> match(const Tensor& constant) const {
    for (const int side : {0, 1}) {
      if (is_float_constant(constant) && constant.shape == weights[side].shape &&
          std::memcmp(constant.data.data(), weights[side].data.data(), constant.byte_size()) == 0)
        return side;
    }
    return std::nullopt;
  }
};

/// Even one bit a weight leaves only a third of their power as error. Codes in another order leave more than all of it.
bool stands_for(const std::vector<float>& decoded, std::span<const float> weights) {
  double error = 0;
  double power = 0;
  for (std::size_t at = 0; at < decoded.size(); ++at) {
    error += std::pow(double{decoded[at]} - weights[at], 2);
    power += std::pow(weights[at], 2);
  }
  return error <= 0.75 * power;
}

CodedMatrix read_bundle(const Graph& graph, const std::vector<NodeId>& producers, std::span<const TensorId> bundle) {
  Graph scratch;
  Emitter emitter(scratch);
  const auto field = [&](int index) {
    TensorId id = bundle[index];
    if (producers[id] != kNoNode && graph.nodes[producers[id]].op == Op::RESHAPE)
      id = graph.nodes[producers[id]].inputs[0];
    require(is_plain_constant(graph.tensors[id]) && graph.tensors[id].elements() > 0, "{} must be a constant",
            describe_tensor(graph, id));
    return emitter.constant(graph.tensors[id]);
  };
  const Ints rows = field(kClusterRows).ints();
  const Ints bits = field(kClusterBits).ints();
  const std::int64_t count = field(kClusterCount).ints()[0];
  require(count > 0 && count <= std::min(std::ssize(rows), std::ssize(bits)), "it lacks the sizes of {} clusters",
          count);
  Shape clusters;
  std::int32_t total = 0;
  std::int32_t planes = 0;
  for (int index = 0; index < count; ++index) {
    clusters.insert(clusters.end(), {to_size(bits[index]), to_size(rows[index])});
    total = to_size(total + rows[index]);
    planes = to_size(planes + bits[index] * rows[index]);
  }
  const Term stated = field(kWeights);
  require(is_float32(stated.tensor()) && total > 0, "its weights must be FLOAT32, and have rows");
  const Term weights = field(kIsUpright).ints()[0] != 0
                           ? build::reshape(stated, Shape{total, -1})
                           : build::transpose(build::reshape(stated, Shape{-1, total}), {1, 0});
  const std::int32_t words = (weights.size(1) + 31) / 32;
  const Ints given = field(kSigns).ints();
  std::vector<std::int32_t> signs(given.begin(), given.end());
  std::vector<float> scales = field(kScales).floats();
  require(std::ssize(scales) == planes && std::ssize(signs) == std::int64_t{planes} * words,
          "its clusters need {} scales and {} words for each, and it has {} and {} in all", planes, words,
          scales.size(), signs.size());
  // They are copied as they are, as ONE does, so its runtime reads them whether Hone can or not.
  const bool is_known = stands_for(BinaryCodes(clusters, weights.size(1)).decode(scales.data(), signs.data()),
                                   weights.tensor().data.as<float>());
  const std::string& name = graph.tensors[bundle[kWeights]].name;
  return {{weights.tensor(), build::transpose(weights, {1, 0}).tensor()},
          make_constant(name + "/bcq_scales", {planes}, std::move(scales)),
          make_constant(name + (is_known ? "/bcq_signs" : kUnknownPackingSuffix), {planes, words}, std::move(signs)),
          make_constant(name + "/bcq_clusters", {to_size(count), 2}, clusters)};
}

Term coded_product(const NodeView& node, const CodedMatrix& matrix, const Term& x, const Term& bias) {
  Emitter& emitter = x.emitter();
  const std::int32_t hidden = matrix.weights[0].shape[1];
  Options options;
  options.set(opt::weights_hidden_size, hidden).set(opt::activation, node.option(opt::activation));
  return emitter.apply(
      Op::BCQ_FULLY_CONNECTED,
      {build::transpose(with_shape(x, x.rank() == 2 && x.size(1) == hidden ? x.shape() : Shape{-1, hidden}), {1, 0}),
       emitter.constant(matrix.scales), emitter.constant(matrix.signs), bias, emitter.constant(matrix.clusters)},
      options);
}

Term coded_layer(const NodeView& node, const CodedMatrix& matrix, const Terms& in) {
  Term y = build::transpose(coded_product(node, matrix, in[0], node.has_input(2) ? in[2] : Term()), {1, 0});
  if (node.op() == Op::FULLY_CONNECTED && !node.option(opt::keep_num_dims)) return y;
  return build::reshape(y,
                        build::concat({build::shape_vector(in[0], 0, in[0].rank() - 1), build::shape_vector(y, 1)}, 0));
}

Term coded_gather(const NodeView& node, const CodedMatrix& matrix, const Term& indices, bool is_transposed) {
  Emitter& emitter = indices.emitter();
  const int axis = resolve_axis(node.option(opt::axis), 2);
  Options options;
  options.set(opt::input_hidden_size, matrix.weights[0].shape[1]).set(opt::axis, is_transposed ? 1 - axis : axis);
  Term y = emitter.apply(
      Op::BCQ_GATHER,
      {emitter.constant(matrix.scales), emitter.constant(matrix.signs), indices, emitter.constant(matrix.clusters)},
      options);
  if (!is_transposed) return y;
  return axis == 0 ? build::move_axis(y, 0, -1) : build::move_axis(y, -1, 0);
}

bool use_codes(Rewriter& rewriter, const NodeView& node, const CodedMatrix& matrix) {
  const auto rebuild = [&](const std::function<Term(const Terms&)>& formula) {
    return rewriter.try_rebuild(node, [&](Emitter& emitter) { return formula(input_terms(emitter, node)); });
  };
  const std::optional<int> left = matrix.match(node.input(0));
  if (node.op() == Op::GATHER) {
    return left && node.option(opt::batch_axes) == 0 &&
           rebuild([&](const Terms& in) { return coded_gather(node, matrix, in[1], left == 1); });
  }
  if (node.op() == Op::FULLY_CONNECTED && left == 0 && !node.has_input(2) &&
      node.input(1).shape[1] == node.input(0).shape[1])
    return rebuild([&](const Terms& in) { return coded_product(node, matrix, in[1], {}); });
  const int side = node.op() == Op::BATCH_MATMUL && !node.option(opt::adjoint_right) ? 1 : 0;
  return !node.option(opt::adjoint_left) && matrix.match(node.input(1)) == side &&
         rebuild([&](const Terms& in) { return coded_layer(node, matrix, in); });
}

}  // namespace

void fuse_bcq(Module& module, const std::string& /*argument*/) {
  Graph& main = module.main();
  if (main.outputs.empty()) return;
  const Tensor header = main.tensors[main.outputs[0]];
  if (header.type != DataType::kInt32 || !is_plain_constant(header) || header.elements() < kHeaderSize) return;
  const std::span fields = header.data.as<std::int32_t>();
  if (fields[kStart] != -kBcqMark || fields.back() != kBcqMark) return;
  require(fields[kVersion] == 1, "fuse_bcq: version {} of the metadata is not supported; 1 is", fields[kVersion]);
  const std::int64_t rest = std::ssize(main.outputs) - 1 - fields[kOutputCount];
  require(
      fields[kOutputCount] >= 0 && fields[kBundleSize] >= kLeastBundle && rest >= 0 && rest % fields[kBundleSize] == 0,
      "fuse_bcq: the metadata does not fit the model's {} outputs", main.outputs.size());

  const std::vector<NodeId> producers = find_producers(main);
  std::vector<CodedMatrix> matrices;
  for (std::span bundles = std::span(main.outputs).last(rest); !bundles.empty();
       bundles = bundles.subspan(fields[kBundleSize])) {
    in_context([&] { return "fuse_bcq: the codes of " + describe_tensor(main, bundles[kWeights]); },
               [&] { matrices.push_back(read_bundle(main, producers, bundles)); });
  }
  main.outputs = {main.outputs.begin() + 1, main.outputs.end() - rest};
  for (Signature& signature : module.signatures) {
    std::erase_if(signature.outputs, [&](const Signature::Port& port) {
      return signature.graph == 0 && std::ranges::count(main.outputs, port.tensor) == 0;
    });
  }
  for (Graph& graph : module.graphs) {
    Rewriter rewriter(graph, {});
    rewriter.sweep([&](const NodeView& node) {
      return is_one_of(node.op(), {Op::GATHER, Op::FULLY_CONNECTED, Op::BATCH_MATMUL}) &&
             std::ranges::any_of(matrices,
                                 [&](const CodedMatrix& matrix) { return use_codes(rewriter, node, matrix); });
    });
  }
}

}  // namespace hone
