// Random numbers. The stateless ones are TensorFlow's own, bit for bit: Philox 4x32 with ten rounds.

#include <numbers>

#include "import/formulas/bits.h"
#include "import/tensorflow/lowering.h"
#include "ops/schema/tensor_keys.h"

namespace hone::tensorflow {
namespace {

using namespace build;

Lowering drawn(Op op) {
  return [op](const Call& call) {
    Options options;
    options.set(opt::seed, call.node.integer("seed")).set(opt::second_seed, call.node.integer("seed2"));
    if (op != Op::MULTINOMIAL)
      return cast(call.emitter.apply(op, {int32(call[0])}, options, DataType::kFloat32), call.node.type("dtype"));
    return apply_open(op, {call[0], call[1]}, call.node.type("output_dtype", DataType::kInt64), 2, options);
  };
}

/// The 32 bits of each INT32, as an INT64.
Term without_sign(const Term& words) { return floor_mod(cast(words, DataType::kInt64), 0x1p32); }

/// Words are INT32, the lowest first. The key has 2, and each row of the counters and of the result 4.
Term philox(const Term& key, const Term& counters) {
  constexpr int kRounds = 10;
  Emitter& emitter = key.emitter();
  const Term factors = emitter.constant({2}, Ints{0xCD9E8D57, 0xD2511F53});
  const Term rounds = expand_dims(range(emitter.scalar(kRounds, DataType::kInt64)), 1);
  const Term keys = int32(cast(key, DataType::kInt64) + rounds * emitter.constant({2}, Ints{0x9E3779B9, 0xBB67AE85}));
  Terms pairs = unstack(reshape(counters, Shape{-1, 2, 2}), 2);
  for (const Term& round_key : unstack(keys, 0)) {
    const Terms halves = unstack(bitcast(without_sign(reverse(pairs[0], 1)) * factors, DataType::kInt32), 2);
    pairs = {bitwise_xor(bitwise_xor(halves[1], pairs[1]), round_key), halves[0]};
  }
  return reshape(stack(pairs, 2), Shape{-1, 4});
}

Term words_of(const Term& x) { return as_vector(bitcast(x, DataType::kInt32)); }

/// As words, which only the operators below read.
Terms key_and_counter(const Term& seed) {
  Emitter& emitter = seed.emitter();
  const Term mixed = as_vector(
      philox(emitter.ints({0x3EC8F720, 0x02461E29}), reshape(words_of(cast(seed, DataType::kInt64)), Shape{1, 4})));
  return {slice(mixed, 0, 0, 2), pad(slice(mixed, 0, 2, 4), 0, 2, 0), emitter.scalar(1, DataType::kInt32)};
}

Term unit_interval(const Term& words) { return as_real(floor_mod(words, 0x1p23)) * 0x1p-23; }

/// Box and Muller's two normal values from each two words.
Term normal(const Term& words) {
  const Terms pairs = unstack(reshape(unit_interval(words), Shape{-1, 2}), 1);
  const Term radius = sqrt(unary(Op::LOG, maximum(pairs[0], 1e-7)) * -2);
  const Term angle = pairs[1] * (2 * std::numbers::pi);
  return as_vector(stack({unary(Op::SIN, angle) * radius, unary(Op::COS, angle) * radius}, 1));
}

Term stateless(const Call& call) {
  const bool has_key = call.node.op.ends_with("V2");
  constexpr std::int64_t kThreeFry = 2;
  require(!has_key || call.integer(3, "its algorithm") != kThreeFry, "only Philox is supported");
  const Terms start = has_key ? Terms{call[1], call[2]} : key_and_counter(call[1]);
  const Term sizes = as_vector(int32(call[0]));
  const Term count = reduce(Op::REDUCE_PROD, sizes, {0}, false);
  const Term blocks =
      expand_dims(cast(range((count + 3) / 4), DataType::kInt64), 1) * call.emitter.constant({2}, Ints{1, 0});
  const Term counters =
      bitcast(bitcast(reshape(words_of(start[1]), Shape{2, 2}), DataType::kInt64) + blocks, DataType::kInt32);
  Term values = as_vector(philox(words_of(start[0]), reshape(counters, Shape{-1, 4})));
  if (call.node.op.find("Int") != std::string_view::npos) {
    const Term& low = call[call.inputs.size() - 2];
    require(low.type() == DataType::kInt32, "only INT32 is supported");
    values = low + int32(floor_mod(without_sign(values),
                                   cast(call.inputs.back(), DataType::kInt64) - cast(low, DataType::kInt64)));
  } else {
    require(call.node.type("dtype", DataType::kFloat32) == DataType::kFloat32, "only FLOAT32 is supported");
    values = call.node.op.find("Normal") != std::string_view::npos ? normal(values) : unit_interval(values);
  }
  return reshape(slice(values, {{0, call.emitter.ints({0}), count}}), sizes);
}

}  // namespace

Lowerings random_lowerings() {
  using C = const Call&;
  return {
      {"Multinomial", drawn(Op::MULTINOMIAL)},
      {"RandomStandardNormal", drawn(Op::RANDOM_STANDARD_NORMAL)},
      {"RandomUniform", drawn(Op::RANDOM_UNIFORM)},
      {"StatelessRandomGetAlg", [](C call) { return call.emitter.scalar(1, DataType::kInt32); }},
      {"StatelessRandomGetKeyCounter", [](C call) { return key_and_counter(call[0]); }},
      {"StatelessRandomGetKeyCounterAlg", [](C call) { return key_and_counter(call[0]); }},
      {"StatelessRandomNormal", stateless},
      {"StatelessRandomNormalV2", stateless},
      {"StatelessRandomUniform", stateless},
      {"StatelessRandomUniformInt", stateless},
      {"StatelessRandomUniformIntV2", stateless},
      {"StatelessRandomUniformV2", stateless},
  };
}

}  // namespace hone::tensorflow
