// Circle's operators with binary-coded weights, which stand for a matrix [rows, hidden]:
//   BCQ_FULLY_CONNECTED (input [hidden, batch], scales, signs, bias, clusters) gives [rows, batch].
//   BCQ_GATHER (scales, signs, indices, clusters) is a GATHER from the matrix.

#include "ops/layout/indices.h"
#include "ops/reference/activation.h"
#include "ops/reference/linear.h"
#include "ops/schema/circle_keys.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

std::span<const std::int32_t> clusters_of(const NodeView& node, const Tensor& scales) {
  const int input = node.op() == Op::BCQ_GATHER ? 3 : 4;
  require(node.has_input(input) && node.input(input).is_constant() && node.input(input).type == DataType::kInt32 &&
              node.input(input).shape.size() == 2 && node.input(input).shape[1] == 2,
          "its clusters must be an INT32 constant with two columns");
  const std::span clusters = node.input(input).data.as<std::int32_t>().first(node.input(input).elements());
  std::int64_t planes = 0;
  for (std::size_t at = 0; at < clusters.size() && planes <= kMaxElements; at += 2) {
    require(clusters[at] > 0 && clusters[at + 1] >= 0, "a cluster has {} bits and {} rows", clusters[at],
            clusters[at + 1]);
    planes += std::int64_t{clusters[at]} * clusters[at + 1];
  }
  require(planes == scales.elements(), "its clusters need {} scales, and it has {}", planes, scales.elements());
  return clusters;
}

int scales_input(const NodeView& node) { return node.op() == Op::BCQ_GATHER ? 0 : 1; }

Shapes coded_product_shape(const ShapeContext& context) {
  const BinaryCodes codes(context);
  const Shape& input = context.shape(0, 2);
  unify_sizes(input[0], codes.columns, "the first size of the input and the hidden size");
  check_bias(context, 3, codes.rows());
  return {{codes.rows(), input[1]}};
}

Kernel coded_product(const NodeView& node) {
  require_known_packing(node.input(2));
  const BinaryCodes codes(node);
  return [codes, batches = node.output().shape[1], bounds = float_bounds(node.option(opt::activation)),
          weights = std::vector<float>(codes.columns)](const Operands& io) mutable {
    for (int row = 0; row < codes.rows(); ++row) {
      codes.decode_row(row, io.in<float>(1), io.in<std::int32_t>(2), weights.data());
      for (int batch = 0; batch < batches; ++batch) {
        float sum = 0;
        for (int at = 0; at < codes.columns; ++at) sum += weights[at] * io.in<float>(0)[at * batches + batch];
        if (const auto* bias = io.in<float>(3)) sum += bias[row];
        io.out<float>()[row * batches + batch] = bounds.clamp(sum);
      }
    }
  };
}

Shapes gathered_shape(const ShapeContext& context) {
  const BinaryCodes codes(context);
  Shape shape = context.shape(2);
  if (resolve_axis(context.option(opt::axis), 2) == 0) {
    shape.push_back(codes.columns);
  } else {
    shape.insert(shape.begin(), codes.rows());
  }
  return {shape};
}

Kernel coded_gather(const NodeView& node) {
  require_known_packing(node.input(1));
  const BinaryCodes codes(node);
  return [codes, type = node.input(2).type, count = node.input(2).elements(),
          takes_rows = resolve_axis(node.option(opt::axis), 2) == 0,
          values = std::vector<float>(codes.columns)](const Operands& io) mutable {
    auto* output = io.out<float>();
    for (std::int64_t step = 0; step < (takes_rows ? count : codes.rows()); ++step) {
      const int row = takes_rows ? checked_index(type, io.inputs[2], step, codes.rows()) : static_cast<int>(step);
      codes.decode_row(row, io.in<float>(0), io.in<std::int32_t>(1), values.data());
      for (std::int64_t at = 0; at < (takes_rows ? codes.columns : count); ++at)
        *output++ = values[takes_rows ? at : checked_index(type, io.inputs[2], at, codes.columns)];
    }
  };
}

}  // namespace

void require_known_packing(const Tensor& signs) {
  require(!signs.name.ends_with(kUnknownPackingSuffix),
          "its codes are not packed as Hone reads them, so only ONE's runtime can run it; without fuse_bcq the model "
          "keeps its float weights");
}

BinaryCodes::BinaryCodes(const NodeView& node)
    : BinaryCodes(clusters_of(node, node.input(scales_input(node))),
                  node.option(node.op() == Op::BCQ_GATHER ? opt::input_hidden_size : opt::weights_hidden_size)) {
  const Shape needed = {first_planes.back(), words()};
  const Tensor& signs = node.input(scales_input(node) + 1);
  require(signs.shape == needed, "its signs have the shape {}, and need {}", to_string(signs.shape), to_string(needed));
}

BinaryCodes::BinaryCodes(std::span<const std::int32_t> clusters, int row_size) : columns(row_size) {
  require(columns > 0, "its hidden size is {}", columns);
  for (std::size_t at = 0; at + 1 < clusters.size(); at += 2) {
    for (int row = 0; row < clusters[at + 1]; ++row) first_planes.push_back(first_planes.back() + clusters[at]);
  }
}

void BinaryCodes::decode_row(int row, const float* scales, const std::int32_t* signs, float* values) const {
  std::fill_n(values, columns, 0.0F);
  for (std::int64_t plane = first_planes[row]; plane < first_planes[row + 1]; ++plane) {
    const std::int32_t* packed = signs + plane * words();
    for (int at = 0; at < columns; ++at)
      values[at] += scales[plane] * static_cast<float>(2 * ((packed[at / 32] >> (at % 32)) & 1) - 1);
  }
}

std::vector<float> BinaryCodes::decode(const float* scales, const std::int32_t* signs) const {
  std::vector<float> matrix(element_count(Shape{rows(), columns}));
  for (int row = 0; row < rows(); ++row) decode_row(row, scales, signs, &matrix[row * columns]);
  return matrix;
}

[[gnu::cold]] std::vector<Operator> binary_coded_operators() {
  return {{.code = Op::BCQ_FULLY_CONNECTED,
           .options = {253, {{0, opt::weights_hidden_size}, {1, opt::activation}}},
           .inputs = {3, 5},
           .shape = coded_product_shape,
           .variants = {{{f32, f32, i32, f32, i32}, {f32}, 1, coded_product}},
           .multiply_adds = [](const NodeView& node) { return node.output().elements() * node.input(0).shape[0]; }},
          {.code = Op::BCQ_GATHER,
           .options = {252, {{0, opt::input_hidden_size}, {1, opt::axis}}},
           .inputs = {4},
           .shape = gathered_shape,
           .variants = {{{f32, i32, any_index, i32}, {f32}, 1, coded_gather}}}};
}

}  // namespace hone
