// Kernels that normalise each line.
#pragma once

#include "backends/cpu/ukernels/generic/lanes.h"
#include "backends/cpu/ukernels/generic/math.h"

namespace hone::cpu {

/// Folds `term(start, count)` over a line, in four chains that hide the latency of `combine`.
template <class V, class Term, class Combine>
static HONE_INLINE typename V::F32 fold_line(int width, float neutral, const Term& term, const Combine& combine) {
  using F32 = typename V::F32;
  const F32 filler = splat<F32>(neutral);
  F32 chains[4] = {filler, filler, filler, filler};
  std::ptrdiff_t start = 0;
  for (; start + 4 * V::kLanes <= width; start += 4 * V::kLanes) {
    HONE_UNROLL
    for (int part = 0; part < 4; ++part)
      chains[part] = combine(term(start + part * V::kLanes, V::kLanes), chains[part]);
  }
  for_each_vector<V::kLanes>(width - static_cast<int>(start), [&](std::ptrdiff_t at, int count) HONE_LAMBDA {
    chains[0] = combine(fill_rest<V>(term(start + at, count), count, filler), chains[0]);
  });
  return across_lanes(combine(combine(chains[1], chains[2]), combine(chains[3], chains[0])), combine);
}

template <class V, class Term>
static HONE_INLINE typename V::F32 sum_of_line(int width, const Term& term) {
  return fold_line<V>(width, 0, term, [](auto a, auto b) HONE_LAMBDA { return a + b; });
}

template <class V, class Term>
static HONE_INLINE typename V::F32 largest_of_line(int width, const Term& term) {
  return fold_line<V>(width, -__builtin_inff(), term, [](auto a, auto b) HONE_LAMBDA { return V::max(a, b); });
}

template <class V>
void normalize_each_line(const NormCall& shared) {
  using F32 = typename V::F32;
  const NormCall call = shared;
  const int width = call.extent.width;
  const float share = 1 / static_cast<float>(width);
  for (int line = 0; line < call.extent.lines; ++line) {
    const auto value = [from = call.source.data + line * call.source.stride](std::ptrdiff_t start, int count)
                           HONE_LAMBDA { return load_floats<V>(from + 4 * start, count); };
    const F32 mean = call.centres ? sum_of_line<V>(width, value) * share : F32{};
    const F32 squares = sum_of_line<V>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      const F32 deviation = value(start, count) - mean;
      return deviation * deviation;
    });
    const float inverse = 1 / __builtin_sqrtf(squares[0] * share + call.epsilon);
    std::byte* to = call.target.data + line * call.target.stride;
    for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      store_floats<V>(
          to + 4 * start,
          V::multiply_add((value(start, count) - mean) * inverse, load_floats<V>(call.scales + start, count),
                          load_floats<V>(call.shifts + start, count)),
          count);
    });
  }
}

template <class V>
void scale_each_line(Source source, Target target, Extent extent, const float* factors) {
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    for_each_vector<V::kLanes>(extent.width, [&, factor = factors[line]](std::ptrdiff_t start, int count) HONE_LAMBDA {
      store_floats<V>(target.data + 4 * start, load_floats<V>(source.data + 4 * start, count) * factor, count);
    });
  }
}

/// Writes e^((x - largest) * beta), and returns the reciprocal of their sum.
template <class V>
static HONE_INLINE float exponentiate_line(const std::byte* from, std::byte* to, int width, typename V::F32 largest,
                                           float beta) {
  using F32 = typename V::F32;
  F32 sum{};
  for_each_vector<V::kLanes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    const F32 power = exp_of_minus<V>((largest - load_floats<V>(from + 4 * start, count)) * beta, 0);
    store_floats<V>(to + 4 * start, power, count);
    sum += fill_rest<V>(power, count, F32{});
  });
  return 1 / sum_of_lanes(sum)[0];
}

template <class V>
void softmax_each_line(Source source, Target target, Extent extent, float beta) {
  for (int line = 0; line < extent.lines; ++line, source.data += source.stride, target.data += target.stride) {
    const auto largest = largest_of_line<V>(extent.width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
      return load_floats<V>(source.data + 4 * start, count);
    });
    const float reciprocal = exponentiate_line<V>(source.data, target.data, extent.width, largest, beta);
    scale_each_line<V>({target.data, 0}, target, {1, extent.width}, &reciprocal);
  }
}

template <class V>
void share_to_bytes(const std::int32_t* values, int width, std::int32_t mantissa, int shift, std::int8_t flip,
                    std::byte* target) {
  using I32 = typename V::I32;
  using U64 = typename V::U64;
  // With no negative value the two roundings are one. Past a shift of 32 every share is 0.
  shift = lesser(shift, 32);
  const std::uint64_t half = (std::uint64_t{1} << 30) + (std::uint64_t{1} << (30 + shift));
  const I32 factor = splat<I32>(mantissa);
  for_each_vector<V::kBytes>(width, [&](std::ptrdiff_t start, int count) HONE_LAMBDA {
    const auto bytes = narrow_parts<V>(count, [&](int first, int rest) HONE_LAMBDA {
      const I32 value = as<I32>(load_floats<V>(values + start + first, rest));
      const U64 even = V::multiply_low_words(value, factor) + half;
      const U64 odd = V::multiply_low_words(as<I32>(as<U64>(value) >> 32), factor) + half;
      return as<I32>(as<typename V::U32>(V::high_words(even, odd)) >> (shift - 1)) - 128;
    });
    store_bytes(target + start, bytes ^ splat<typename V::I8>(flip), count);
  });
}

}  // namespace hone::cpu
