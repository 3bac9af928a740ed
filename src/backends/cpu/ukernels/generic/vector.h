// The vector types that kernels are written over, with the compiler's own operators for plain arithmetic.
//
// An instruction set is a class `V`, derived from Vectors, that adds its tile sizes and the few operations that
// have no operator; portable.cc says what each of them means. V lives in an unnamed namespace, and every kernel is
// a template over it, so no code of one instruction set is visible to another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__AVX512BW__)
#include <immintrin.h>
#endif

#include "backends/cpu/ukernels/kernel_table.h"

#define HONE_INLINE inline __attribute__((always_inline))
#define HONE_LAMBDA __attribute__((always_inline))
/// Loops over registers must vanish, or their arrays would live in memory.
#define HONE_UNROLL _Pragma("GCC unroll 32")

namespace hone::cpu {

template <int kSize>
struct Vectors {
  static constexpr int kBytes = kSize;
  static constexpr int kLanes = kSize / 4;

  using F32 [[gnu::vector_size(kSize)]] = float;
  using I8 [[gnu::vector_size(kSize)]] = std::int8_t;
  using U8 [[gnu::vector_size(kSize)]] = std::uint8_t;
  using I16 [[gnu::vector_size(kSize)]] = std::int16_t;
  using U16 [[gnu::vector_size(kSize)]] = std::uint16_t;
  using I32 [[gnu::vector_size(kSize)]] = std::int32_t;
  using U32 [[gnu::vector_size(kSize)]] = std::uint32_t;
  using U64 [[gnu::vector_size(kSize)]] = std::uint64_t;
  /// As many lanes as I32, so two registers.
  using F64 [[gnu::vector_size(2 * kSize)]] = double;
  /// The bytes that widen to one I16, and to one I32.
  using HalfI8 [[gnu::vector_size(kSize / 2)]] = std::int8_t;
  using QuarterI8 [[gnu::vector_size(kSize / 4)]] = std::int8_t;
  using HalfI16 [[gnu::vector_size(kSize / 2)]] = std::int16_t;
};

template <class To, class From>
static HONE_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
static HONE_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <class T>
static HONE_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

/// Subtracting zero, unlike adding it, keeps a negative zero, and so costs nothing.
template <class T, class Scalar>
static HONE_INLINE T splat(Scalar value) {
  return value - T{};
}

template <class T>
static HONE_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
static HONE_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

// The next four take `count` elements, or a whole vector if that is less, and touch no memory past them.

template <class V>
static HONE_INLINE typename V::F32 load_floats(const void* from, int count) {
  return count >= V::kLanes ? load<typename V::F32>(from) : V::load_first(from, count);
}

template <class V>
static HONE_INLINE void store_floats(void* to, typename V::F32 value, int count) {
  if (count >= V::kLanes) {
    store(to, value);
  } else {
    V::store_first(to, value, count);
  }
}

/// Copies fewer than kLimit bytes in pieces of fixed size: a call to memcpy would spill every vector register.
template <int kLimit>
static HONE_INLINE void copy_few_bytes(void* to, const void* from, int count) {
  int done = 0;
  HONE_UNROLL
  for (int piece = kLimit / 2; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    std::memcpy(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done, piece);
    done += piece;
  }
}

template <class T>
static HONE_INLINE T load_bytes(const void* from, int count) {
  if (count >= static_cast<int>(sizeof(T))) return load<T>(from);
#if defined(__AVX512BW__)
  const std::uint64_t mask = (std::uint64_t{1} << count) - 1;
  if constexpr (sizeof(T) == 64) return as<T>(_mm512_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(T) == 32) return as<T>(_mm256_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(T) == 16) return as<T>(_mm_maskz_loadu_epi8(mask, from));
#endif
  T value{};
  copy_few_bytes<sizeof(T)>(&value, from, count);
  return value;
}

template <class T>
static HONE_INLINE void store_bytes(void* to, T value, int count) {
  if (count >= static_cast<int>(sizeof(T))) return store(to, value);
#if defined(__AVX512BW__)
  const std::uint64_t mask = (std::uint64_t{1} << count) - 1;
  if constexpr (sizeof(T) == 64) return _mm512_mask_storeu_epi8(to, mask, as<__m512i>(value));
  if constexpr (sizeof(T) == 32) return _mm256_mask_storeu_epi8(to, mask, as<__m256i>(value));
  if constexpr (sizeof(T) == 16) return _mm_mask_storeu_epi8(to, mask, as<__m128i>(value));
#endif
  const T copy = value;
  copy_few_bytes<sizeof(T)>(to, &copy, count);
}

/// Calls `body(start, count)` across `width` elements. For all but the last call, `count` is the constant kStep.
template <int kStep, class Body>
static HONE_INLINE void for_each_vector(int width, const Body& body) {
  std::ptrdiff_t start = 0;
  for (; start + kStep <= width; start += kStep) body(start, kStep);
  if (start < width) body(start, static_cast<int>(width - start) & (kStep - 1));
}

/// NaN passes through.
template <class V>
struct Clamp {
  using F32 = typename V::F32;

  HONE_INLINE explicit Clamp(FloatClamp bounds) : low(splat<F32>(bounds.low)), high(splat<F32>(bounds.high)) {}
  HONE_INLINE F32 operator()(F32 value) const { return V::min(high, V::max(low, value)); }

  F32 low;
  F32 high;
};

/// From the signed view of bytes to stored ones.
template <class V>
struct ByteFinish {
  using I8 = typename V::I8;

  HONE_INLINE explicit ByteFinish(Int8Output output)
      : low(splat<I8>(output.low)), high(splat<I8>(output.high)), flip(splat<I8>(output.flip)) {}
  HONE_INLINE I8 operator()(I8 value) const { return lesser(greater(value, low), high) ^ flip; }

  I8 low;
  I8 high;
  I8 flip;
};

/// Up to kLanes stored bytes, as their signed values.
template <class V>
static HONE_INLINE typename V::I32 load_widened(const void* from, int count, std::int8_t flip) {
  // After the sign is extended, the flip is of all the bits from the eighth up.
  return V::widen(load_bytes<typename V::QuarterI8>(from, count)) ^ static_cast<std::int32_t>(flip);
}

}  // namespace hone::cpu
