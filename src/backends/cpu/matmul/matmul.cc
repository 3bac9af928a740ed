// BATCH_MATMUL on floats and on INT8, and the FULLY_CONNECTED nodes into which older converters unroll it. The rows of
// the left matrix are the pixels. A constant right-hand side is packed once, and any other by each band that needs it.

#include <algorithm>

#include "backends/cpu/layers/layers.h"
#include "backends/cpu/matmul/dense_product.h"
#include "backends/cpu/packing/int8_coding.h"
#include "backends/cpu/packing/requantizer.h"
#include "ops/layout/block_copy.h"
#include "ops/layout/view.h"
#include "ops/reference/matrix_product.h"

namespace hone::cpu {
namespace {

/// Rows that share each fetch of a panel.
constexpr int kChunkRows = 48;

/// A FULLY_CONNECTED is one product, with the second matrix transposed.
struct Sizes {
  explicit Sizes(const NodeView& node) : columns(node.output().shape.back()) {
    if (node.op() == Op::FULLY_CONNECTED) {
      rows = static_cast<int>(node.output().elements() / columns);
      depth = node.input(1).shape.back();
      return;
    }
    const auto batch_of = [](const Tensor& matrices) {
      return Shape(matrices.shape.begin(), matrices.shape.end() - 2);
    };
    is_left_adjoint = node.option(opt::adjoint_left);
    is_right_adjoint = node.option(opt::adjoint_right);
    rows = node.output().shape.end()[-2];
    depth = node.input(0).shape.end()[is_left_adjoint ? -2 : -1];
    lefts = broadcast_positions(batch_of(node.input(0)), batch_of(node.output()));
    rights = broadcast_positions(batch_of(node.input(1)), batch_of(node.output()));
  }

  int rows = 0;
  int depth = 0;
  int columns;
  bool is_left_adjoint = false;
  bool is_right_adjoint = true;
  /// For each matrix of the output, the ones that it is the product of.
  std::vector<std::int64_t> lefts = {0};
  std::vector<std::int64_t> rights = {0};
};

std::optional<LinearQuantization> product_quantization(const NodeView& node) {
  if (node.output().type == DataType::kFloat32) return std::nullopt;
  return node.op() == Op::FULLY_CONNECTED ? LinearQuantization(node) : LinearQuantization::of_matmul(node);
}

WeightMatrix right_matrix(const Sizes& sizes, const std::optional<LinearQuantization>& rule) {
  return {.channels = sizes.columns,
          .groups = 1,
          .runs = 1,
          .run_length = sizes.depth,
          .channel_stride = sizes.is_right_adjoint ? sizes.depth : 1,
          .value_stride = sizes.is_right_adjoint ? 1 : sizes.columns,
          .type = rule ? DataType::kInt8 : DataType::kFloat32,
          .zero_point = rule ? rule->weight_zero_point : 0};
}

class MatMul {
 public:
  MatMul(const NodeView& node, const std::optional<LinearQuantization>& rule, const Toolkit& toolkit)
      : kernels_(toolkit.kernels),
        sizes_(node),
        output_{static_cast<int>(sizes_.lefts.size()), sizes_.rows, 1, sizes_.columns, rule ? 1 : 4},
        product_(right_matrix(sizes_, rule), rule ? Operand::kInt16 : Operand::kFloat, kernels_) {
    const std::int64_t rows = std::min(kChunkRows, output_.height);
    if (is_packable(node.input(1))) {
      pack_constant(node, toolkit);
    } else {
      scratch_.add(static_cast<std::int64_t>(product_.packed_bytes()));
    }
    if (sizes_.is_left_adjoint) rows_at_ = scratch_.add(rows * sizes_.depth * output_.element_bytes);
    if (!rule) return;
    requantizer_.emplace(*rule, DataType::kInt8, kernels_);
    left_ = int8_input(DataType::kInt8, rule->input_zero_point);
    words_at_ = scratch_.add(rows * sizes_.depth * 2 + kRunSlackBytes);
    sums_at_ = scratch_.add(rows * sum_stride());
  }

  static Layer as_layer(const std::shared_ptr<const MatMul>& self, const Tensor& left) {
    const Frame& output = self->output_;
    return {.kernel = "gemm",
            .input = {1, 1, 1, static_cast<int>(left.elements()), output.element_bytes},
            .output = output,
            .cost = std::int64_t{output.images} * output.height * output.channels * self->sizes_.depth /
                    self->kernels_.lanes,
            .scratch_bytes = self->scratch_.size(),
            .run = [self](const Band& band) { self->run(band); }};
  }

 private:
  std::ptrdiff_t sum_stride() const { return std::ptrdiff_t{4} * round_up(output_.channels, kernels_.lanes); }
  std::int64_t right_bytes() const { return output_.pixel_bytes() * sizes_.depth; }

  void pack_constant(const NodeView& node, const Toolkit& toolkit) {
    const auto count = static_cast<std::size_t>(node.input(1).elements() / sizes_.depth / sizes_.columns);
    packed_ = toolkit.pack(node, "matmul", 0, count * product_.packed_bytes(),
                           [&](const std::byte* values, std::byte* target) {
                             for (std::size_t index = 0; index < count; ++index)
                               product_.pack(values + index * right_bytes(), target + index * product_.packed_bytes());
                           });
  }

  Source left_rows(const Band& band, Interval rows) const {
    const std::ptrdiff_t bytes = output_.element_bytes;
    const std::byte* matrix =
        band.operands.in<std::byte>(0) + sizes_.lefts[band.image] * output_.height * sizes_.depth * bytes;
    if (!sizes_.is_left_adjoint) return {matrix + rows.begin * bytes * sizes_.depth, bytes * sizes_.depth};
    copy_matrix({rows.size(), bytes, bytes * sizes_.depth}, {sizes_.depth, bytes * output_.height, bytes}, bytes,
                matrix + rows.begin * bytes, band.scratch + rows_at_);
    return {band.scratch + rows_at_, bytes * sizes_.depth};
  }

  void run(const Band& band) const {
    const std::int64_t right = sizes_.rights[band.image];
    if (packed_ == nullptr) product_.pack(band.operands.in<std::byte>(1) + right * right_bytes(), band.scratch);
    const std::byte* packed = packed_ != nullptr ? packed_ + right * product_.packed_bytes() : band.scratch;
    const int chunks = divide_up(band.rows.size(), kChunkRows);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const Interval rows = share(band.rows, chunk, chunks);
      const Target target = band.target(output_, rows.begin, 0);
      if (requantizer_) {
        const Target words{band.scratch + words_at_, std::ptrdiff_t{2} * sizes_.depth};
        kernels_.int8_to_int16(left_rows(band, rows), words, {rows.size(), sizes_.depth}, left_);
        product_.multiply(packed, {words.data, words.stride}, rows.size(), {band.scratch + sums_at_, sum_stride()});
        requantizer_->run({band.scratch + sums_at_, sum_stride()}, {rows.size(), output_.channels}, 0, target);
      } else {
        product_.multiply(packed, left_rows(band, rows), rows.size(), target);
      }
      band.finish(output_, rows);
    }
  }

  const KernelTable& kernels_;
  Sizes sizes_;
  Frame output_;
  DenseProduct product_;
  const std::byte* packed_ = nullptr;
  std::optional<Requantizer> requantizer_;
  Int8Input left_{};
  ScratchLayout scratch_;
  std::size_t rows_at_ = 0;
  std::size_t words_at_ = 0;
  std::size_t sums_at_ = 0;
};

}  // namespace

std::optional<Layer> matmul_layer(const NodeView& node, const Toolkit& toolkit) {
  const DataType type = node.output().type;
  if (type != DataType::kFloat32 && type != DataType::kInt8) return std::nullopt;
  if (node.input(1).type != type) return is_packable(node.input(1)) ? dynamic_range_layer(node, toolkit) : std::nullopt;
  return MatMul::as_layer(std::make_shared<const MatMul>(node, product_quantization(node), toolkit), node.input(0));
}

}  // namespace hone::cpu
