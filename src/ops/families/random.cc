// RANDOM_UNIFORM, RANDOM_STANDARD_NORMAL and MULTINOMIAL. With a seed they draw LiteRT's numbers; a stream goes
// on from run to run.

#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "base/arithmetic.h"
#include "ops/layout/indices.h"
#include "ops/reference/fixed_point.h"
#include "ops/schema/operator.h"
#include "ops/schema/stream_position.h"
#include "ops/schema/tensor_keys.h"

namespace hone {
namespace {

using namespace types;

constexpr std::uint32_t low(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
constexpr std::uint32_t high(std::uint64_t value) { return low(value >> 32); }

/// Philox 4x32-10, which gives any block of four words of its stream directly.
class Philox {
 public:
  /// Two seeds of 0 ask for a stream that differs every time. LiteRT keeps 32 bits of each.
  explicit Philox(const NodeView& node)
      : key_(wrap(node.option(opt::seed))), stream_(wrap(node.option(opt::second_seed))) {
    if (key_ != 0 || stream_ != 0) return;
    std::random_device device;
    key_ = device();
    stream_ = device();
  }

  std::array<std::uint32_t, 4> block(std::uint64_t number) const {
    std::array words = {low(number), high(number), low(stream_), high(stream_)};
    for (std::uint32_t round = 0; round < 10; ++round) {
      const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
      const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
      words = {high(second) ^ words[1] ^ (low(key_) + round * 0x9E3779B9U), low(second),
               high(first) ^ words[3] ^ (high(key_) + round * 0xBB67AE85U), low(first)};
    }
    return words;
  }

 private:
  std::uint64_t key_;
  std::uint64_t stream_;
};

std::shared_ptr<std::uint64_t> position_of(const NodeView& node) {
  const auto* kept = node.node().annotations.find<StreamPosition>();
  return kept != nullptr ? kept->next : StreamPosition().next;
}

float unit_float(std::uint32_t word) { return static_cast<float>(word & 0x7FFFFFU) * 0x1p-23F; }

Shapes stated_shape(const ShapeContext& context) { return shape_from(context, 0); }

Kernel draw_floats(const NodeView& node) {
  return [philox = Philox(node), next = position_of(node), count = node.output().elements(),
          is_normal = node.op() == Op::RANDOM_STANDARD_NORMAL](const Operands& io) {
    for (std::int64_t start = 0; start < count; start += 4) {
      const auto words = philox.block((*next)++);
      std::array<float, 4> values{};
      std::transform(words.begin(), words.end(), values.begin(), unit_float);
      for (int pair = 0; is_normal && pair < 4; pair += 2) {
        // Box and Muller's transform.
        const float radius = std::sqrt(-2 * std::log(std::max(values[pair], 1e-7F)));
        const auto angle = static_cast<float>(2 * std::numbers::pi * values[pair + 1]);
        values[pair] = radius * std::sin(angle);
        values[pair + 1] = radius * std::cos(angle);
      }
      std::copy_n(values.begin(), std::min<std::int64_t>(4, count - start), io.out<float>() + start);
    }
  };
}

Shapes multinomial_shape(const ShapeContext& context) {
  const Shape& logits = context.shape(0, 2);
  require(logits[1] != 0, "it has no class to draw");
  const auto samples = context.ints(1);
  require(!samples || samples->size() == 1, "its number of samples must be one value");
  return {{logits[0], samples ? to_size(samples->front()) : kUnknownSize}};
}

template <class T>
Kernel multinomial(const NodeView& node) {
  return [philox = Philox(node), next = position_of(node), batches = node.output().shape[0],
          samples = std::int64_t{node.output().shape[1]},
          totals = std::vector<double>(node.input(0).shape[1])](const Operands& io) mutable {
    for (int batch = 0; batch < batches; ++batch) {
      const std::span logits(io.in<float>(0) + batch * totals.size(), totals.size());
      double largest = -HUGE_VAL;
      for (const float logit : logits) largest = std::isfinite(logit) ? std::max<double>(largest, logit) : largest;
      double total = 0;
      for (std::size_t index = 0; index < logits.size(); ++index) {
        totals[index] = total += std::isfinite(logits[index]) ? std::exp(logits[index] - largest) : 0;
      }
      require(total > 0, "no logit of batch {} is finite", batch);
      for (std::int64_t at = batch * samples; at < (batch + 1) * samples; ++at) {
        const auto words = philox.block(*next + at / 2);
        const std::uint64_t bits = (std::uint64_t{words[at % 2 * 2] & 0xFFFFFU} << 32) | words[at % 2 * 2 + 1];
        const double point = static_cast<double>(bits) * 0x1p-52 * total;
        io.out<T>()[at] = static_cast<T>(std::upper_bound(totals.begin(), totals.end() - 1, point) - totals.begin());
      }
    }
    // TensorFlow sets this many blocks aside for each run.
    *next += batches * round_up(samples, 4) * 512;
  };
}

Operator declare_random(Op code, Arity inputs, ShapeRule shape, std::vector<Variant> variants) {
  return {.code = code,
          .options = {114, {{0, opt::seed}, {1, opt::second_seed}}},
          .inputs = inputs,
          .shape = shape,
          .variants = std::move(variants),
          .traits = kSideEffects};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> random_operators() {
  return {declare_random(Op::RANDOM_UNIFORM, {1}, stated_shape, {{{any_index}, {f32}, 1, draw_floats}}),
          declare_random(Op::RANDOM_STANDARD_NORMAL, {1}, stated_shape, {{{any_index}, {f32}, 1, draw_floats}}),
          declare_random(
              Op::MULTINOMIAL, {2}, multinomial_shape,
              {{{f32, i32}, {i32}, 1, multinomial<std::int32_t>}, {{f32, i32}, {i64}, 1, multinomial<std::int64_t>}})};
}

}  // namespace hone
