// Each function is the intrinsic of its name, lane by lane as Intel's manual defines it.

#include "cpu/avx512_model.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/isa/vector.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the kernels call these by Intel's names.
namespace {

using hone::cpu::as;
using F32 = hone::cpu::Vectors<64>::F32;
using __m512i = hone::cpu::Vectors<64>::I32;
using __m256i = hone::cpu::Vectors<32>::I32;
using __m128i = hone::cpu::Vectors<16>::I32;
using __mmask16 = std::uint16_t;

template <class T, class Vector>
std::array<T, sizeof(Vector) / sizeof(T)> lanes(const Vector& vector) {
  return as<std::array<T, sizeof(Vector) / sizeof(T)>>(vector);
}

template <class T, class Vector = __m512i, class Lane>
__attribute__((noinline)) Vector from_lanes(const Lane& lane) {
  std::array<T, 64 / sizeof(T)> result{};
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): the lanes are numbers.
  for (std::size_t index = 0; index < result.size(); ++index) result[index] = static_cast<T>(lane(index));
  return as<Vector>(result);
}

/// Each 32-bit lane gains the products of its parts.
template <class A, class B>
__attribute__((noinline)) __m512i dot(__m512i sum, __m512i a, __m512i b) {
  return from_lanes<std::int32_t>([&, left = lanes<A>(a), right = lanes<B>(b)](std::size_t lane) {
    constexpr std::size_t kParts = 4 / sizeof(A);
    std::int64_t total = sum[lane];
    for (std::size_t part = lane * kParts; part < (lane + 1) * kParts; ++part) total += left[part] * right[part];
    return total;
  });
}

/// Within each 128 bits: the lanes of `a`, then those of `b`, saturated.
template <class Wide, class Narrow>
__attribute__((noinline)) __m512i pack(__m512i a, __m512i b) {
  return from_lanes<Narrow>([sources = std::array{lanes<Wide>(a), lanes<Wide>(b)}](std::size_t lane) {
    constexpr std::size_t kRun = 16 / sizeof(Wide);
    const Wide value = sources[lane / kRun % 2][lane / (2 * kRun) * kRun + lane % kRun];
    return std::clamp<Wide>(value, std::numeric_limits<Narrow>::min(), std::numeric_limits<Narrow>::max());
  });
}

#define HONE_MODEL __attribute__((noinline))

HONE_MODEL F32 _mm512_fmadd_ps(F32 a, F32 b, F32 c) {
  return from_lanes<float, F32>([&](std::size_t lane) { return std::fma(a[lane], b[lane], c[lane]); });
}
HONE_MODEL F32 _mm512_min_ps(F32 a, F32 b) {
  return from_lanes<float, F32>([&](std::size_t lane) { return a[lane] < b[lane] ? a[lane] : b[lane]; });
}
HONE_MODEL F32 _mm512_max_ps(F32 a, F32 b) {
  return from_lanes<float, F32>([&](std::size_t lane) { return a[lane] > b[lane] ? a[lane] : b[lane]; });
}
HONE_MODEL F32 _mm512_maskz_loadu_ps(__mmask16 mask, const void* from) {
  return from_lanes<float, F32>(
      [&](std::size_t lane) { return (mask >> lane & 1) != 0 ? static_cast<const float*>(from)[lane] : 0.0F; });
}
HONE_MODEL void _mm512_mask_storeu_ps(void* to, __mmask16 mask, F32 value) {
  for (int lane = 0; lane < 16; ++lane) {
    if ((mask >> lane & 1) != 0) static_cast<float*>(to)[lane] = value[lane];
  }
}
__m512i _mm512_madd_epi16(__m512i a, __m512i b) { return dot<std::int16_t, std::int16_t>(__m512i{}, a, b); }
__m512i _mm512_dpwssd_epi32(__m512i sum, __m512i a, __m512i b) { return dot<std::int16_t, std::int16_t>(sum, a, b); }
__m512i _mm512_dpbusd_epi32(__m512i sum, __m512i a, __m512i b) { return dot<std::uint8_t, std::int8_t>(sum, a, b); }
__m512i _mm512_packs_epi32(__m512i a, __m512i b) { return pack<std::int32_t, std::int16_t>(a, b); }
__m512i _mm512_packs_epi16(__m512i a, __m512i b) { return pack<std::int16_t, std::int8_t>(a, b); }
HONE_MODEL __m512i _mm512_mul_epi32(__m512i a, __m512i b) {
  return from_lanes<std::int64_t>([&](std::size_t lane) { return std::int64_t{a[2 * lane]} * b[2 * lane]; });
}
HONE_MODEL __m512i _mm512_cvtepi8_epi16(__m256i bytes) {
  return from_lanes<std::int16_t>([source = lanes<std::int8_t>(bytes)](std::size_t lane) { return source[lane]; });
}
HONE_MODEL __m512i _mm512_cvtepi8_epi32(__m128i bytes) {
  return from_lanes<std::int32_t>([source = lanes<std::int8_t>(bytes)](std::size_t lane) { return source[lane]; });
}
HONE_MODEL __m512i _mm512_broadcast_i32x4(__m128i quarter) {
  return from_lanes<std::int32_t>([&](std::size_t lane) { return quarter[lane % 4]; });
}
HONE_MODEL __m512i _mm512_shuffle_epi8(__m512i table, __m512i indices) {
  return from_lanes<std::uint8_t>(
      [values = lanes<std::uint8_t>(table), index = lanes<std::uint8_t>(indices)](std::size_t lane) {
        return index[lane] >= 128 ? 0 : values[lane / 16 * 16 + index[lane] % 16];
      });
}

struct Local;

}  // namespace
// NOLINTEND(bugprone-reserved-identifier)

#include "backends/cpu/isa/avx512.h"

namespace hone::cpu {

KernelTable modelled_avx512_kernels() {
  return make_table<Avx512<Local>>("avx512", make_matrix_kernels<Avx512<Local>>());
}
KernelTable modelled_avx512_vnni_kernels() { return Avx512Vnni<Local>::extend(modelled_avx512_kernels()); }

}  // namespace hone::cpu
