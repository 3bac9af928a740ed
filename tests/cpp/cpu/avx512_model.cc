// Each function is the intrinsic of its name, lane by lane as Intel's manual defines it.

#include "cpu/avx512_model.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/amx_model.h"
#include "cpu/lane_model.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the kernels call these by Intel's names.
namespace {

using hone::cpu::as;
using hone::cpu::model::dot;
using hone::cpu::model::lanes;
using F32 = hone::cpu::Vectors<64>::F32;
using __m512i = hone::cpu::Vectors<64>::I32;
using __m256i = hone::cpu::Vectors<32>::I32;
using __m128i = hone::cpu::Vectors<16>::I32;
using __m512bh = hone::cpu::Vectors<64>::I16;
using __mmask16 = std::uint16_t;

template <class T, class Vector = __m512i, class Lane>
__attribute__((noinline)) Vector from_lanes(const Lane& lane) {
  std::array<T, 64 / sizeof(T)> result{};
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): the lanes are numbers.
  for (std::size_t index = 0; index < result.size(); ++index) result[index] = static_cast<T>(lane(index));
  return as<Vector>(result);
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
HONE_MODEL __m512i _mm512_maddubs_epi16(__m512i a, __m512i b) {
  return from_lanes<std::int16_t>([left = lanes<std::uint8_t>(a), right = lanes<std::int8_t>(b)](std::size_t lane) {
    return std::clamp(left[2 * lane] * right[2 * lane] + left[2 * lane + 1] * right[2 * lane + 1], -32768, 32767);
  });
}
HONE_MODEL std::uint64_t _mm512_movepi8_mask(__m512i a) {
  const auto bytes = lanes<std::uint8_t>(a);
  std::uint64_t mask = 0;
  for (int lane = 0; lane < 64; ++lane) mask |= std::uint64_t{bytes[lane]} >> 7 << lane;
  return mask;
}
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
HONE_MODEL __m512i _mm512_cvtepu8_epi32(__m128i bytes) {
  return from_lanes<std::int32_t>([source = lanes<std::uint8_t>(bytes)](std::size_t lane) { return source[lane]; });
}
HONE_MODEL __m512i _mm512_ternarylogic_epi32(__m512i a, __m512i b, __m512i c, int table) {
  __m512i result{};
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}
HONE_MODEL __mmask16 _mm512_cmplt_ps_mask(F32 a, F32 b) {
  __mmask16 mask = 0;
  for (int lane = 0; lane < 16; ++lane) mask |= (a[lane] < b[lane] ? 1 : 0) << lane;
  return mask;
}
HONE_MODEL F32 _mm512_mask_sub_ps(F32 kept, __mmask16 mask, F32 a, F32 b) {
  return from_lanes<float, F32>(
      [&](std::size_t lane) { return (mask >> lane & 1) != 0 ? a[lane] - b[lane] : kept[lane]; });
}
HONE_MODEL __m512i _mm512_permutex2var_epi16(__m512i lower, __m512i indices, __m512i upper) {
  return from_lanes<std::uint16_t>(
      [values = lanes<std::uint16_t>(std::array{lower, upper}),
       index = lanes<std::uint16_t>(indices)](std::size_t lane) { return values[index[lane] % 64]; });
}
HONE_MODEL F32 _mm512_permutex2var_ps(F32 lower, __m512i indices, F32 upper) {
  return from_lanes<float, F32>(
      [&](std::size_t lane) { return ((indices[lane] & 16) != 0 ? upper : lower)[indices[lane] & 15]; });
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
HONE_MODEL __m512i _mm512_permutex2var_epi8(__m512i lower, __m512i indices, __m512i upper) {
  return from_lanes<std::uint8_t>(
      [values = lanes<std::uint8_t>(std::array{lower, upper}), index = lanes<std::uint8_t>(indices)](std::size_t lane) {
        return values[index[lane] % 128];
      });
}
HONE_MODEL F32 _mm512_dpbf16_ps(F32 sum, __m512bh a, __m512bh b) {
  const auto real = [](std::uint16_t bits) { return as<float>(std::uint32_t{bits} << 16); };
  return from_lanes<float, F32>([&](std::size_t lane) {
    return std::fma(real(a[2 * lane]), real(b[2 * lane]),
                    std::fma(real(a[2 * lane + 1]), real(b[2 * lane + 1]), sum[lane]));
  });
}
HONE_MODEL __m256i _mm512_cvtneps_pbh(F32 floats) {
  std::array<std::uint16_t, 16> halves{};
  for (int lane = 0; lane < 16; ++lane) {
    const auto bits = as<std::uint32_t>(floats[lane]);
    halves[lane] = std::isnan(floats[lane]) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
  return as<__m256i>(halves);
}

struct Local;

}  // namespace
// NOLINTEND(bugprone-reserved-identifier)

#include "backends/cpu/ukernels/generic/paired.h"
#include "backends/cpu/ukernels/generic/paired_int16.h"
#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {

KernelTable modelled_avx512_kernels() {
  KernelTable table = make_table<Avx512<Local>>("avx512", make_matrix_kernels<Avx512<Local>>());
  share_panels_with_gemm<Avx512<Local>>(table.sparse);
  return table;
}

KernelTable modelled_avx512_vnni_kernels() {
  KernelTable table = modelled_avx512_kernels();
  table.sparse = make_sparse_kernels<Avx512<Local>>();
  Avx512Vnni<Local>::extend(table);
  Avx512Vbmi<Local>::extend(table);
  Avx512BFloat16<Local>::extend(table);
  table.paired = {PairedProduct<Avx512<Local>>::balance, PairedProduct<Avx512<Local>>::multiply};
  table.gemm_small_int16 = PairedInt16Product<Avx512Vnni<Local>>::multiply;
  return table;
}

KernelTable modelled_amx_kernels() {
  KernelTable table = modelled_avx512_vnni_kernels();
  extend_with_amx<Avx512<Local>, model::Tiles>(table);
  return table;
}

}  // namespace hone::cpu
