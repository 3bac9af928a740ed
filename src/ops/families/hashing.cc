// LSH_PROJECTION: for each seed one bit, the sign of a weighted sum of the hashes of the input's rows.

#include <algorithm>

#include "base/fingerprint.h"
#include "ops/layout/movement.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

/// A sparse projection packs the bits of each hash function into one number; a dense one lists them.
enum class Projection : std::int8_t { kUnknown, kSparse, kDense };
constexpr std::array<std::string_view, 3> kProjectionNames = {"UNKNOWN", "SPARSE", "DENSE"};
constexpr OptionKey<Projection> kProjection{"type", Projection::kUnknown, kProjectionNames};

enum HashInput : int { kSeeds, kHashed, kHashWeights };

Shapes projection_shape(const ShapeContext& context) {
  const Shape& seeds = context.shape(kSeeds, 2);
  const Shape& data = context.shape(kHashed);
  const Projection type = context.option(kProjection);
  require(type == Projection::kSparse || type == Projection::kDense, "its type must be SPARSE or DENSE");
  require(seeds[1] <= 32, "its hash functions have {} bits; the limit is 32", seeds[1]);
  require(!data.empty() && data[0] != 0, "its input has no rows");
  if (context.has_input(kHashWeights))
    unify_sizes(context.shape(kHashWeights, 1)[0], data[0], "the numbers of weights and of rows");
  if (type == Projection::kDense) return {{is_known(seeds) ? to_size(element_count(seeds)) : kUnknownSize}};
  require(!is_known(seeds) || std::int64_t{seeds[0]} << seeds[1] <= std::int64_t{1} << 32,
          "the results of {} hash functions of {} bits do not fit 32 bits", seeds[0], seeds[1]);
  return {{seeds[0]}};
}

class SignOfHashes {
 public:
  explicit SignOfHashes(const Tensor& data)
      : rows_(data.shape[0]),
        row_bytes_(data.elements() / rows_ * element_size(data.type)),
        key_(sizeof(float) + row_bytes_) {}

  bool operator()(const Operands& io, std::int64_t seed) {
    std::byte* const row_in_key =
        std::copy_n(io.in<std::byte>(kSeeds) + seed * sizeof(float), sizeof(float), key_.data());
    const auto* weights = io.in<float>(kHashWeights);
    double sum = 0;
    for (std::int64_t row = 0; row < rows_; ++row) {
      std::copy_n(io.in<std::byte>(kHashed) + row * row_bytes_, row_bytes_, row_in_key);
      const auto hash = static_cast<double>(static_cast<std::int64_t>(fingerprint64(key_)));
      sum += weights != nullptr ? weights[row] * hash : hash;
    }
    return sum > 0;
  }

 private:
  std::int64_t rows_;
  std::int64_t row_bytes_;
  std::vector<std::byte> key_;
};

Kernel project(const NodeView& node) {
  const bool is_sparse = node.option(kProjection) == Projection::kSparse;
  return [sign = SignOfHashes(node.input(kHashed)), is_sparse, count = node.output().elements(),
          bits = is_sparse ? node.input(kSeeds).shape[1] : 1](const Operands& io) mutable {
    for (std::int64_t index = 0; index < count; ++index) {
      // A function's number stands above its bits, so that no two functions give the same result.
      std::int64_t result = is_sparse ? index : 0;
      for (int bit = 0; bit < bits; ++bit) result = 2 * result + (sign(io, index * bits + bit) ? 1 : 0);
      io.out<std::int32_t>()[index] = static_cast<std::int32_t>(result);
    }
  };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> hashing_operators() {
  return {{.code = Op::LSH_PROJECTION,
           .options = {4, {{0, kProjection}}},
           .inputs = {2, 3},
           .shape = projection_shape,
           .variants = {{{f32, kMovable, f32}, {i32}, 1, project}}}};
}

}  // namespace hone
