// IEEE halves. An instruction set may supply from_float16() and to_float16(); base/float16.h explains the bits.
#pragma once

#include "backends/cpu/ukernels/generic/vector.h"

namespace hone::cpu {

template <class V>
static HONE_INLINE typename V::F32 load_float16(const void* from) {
  using F32 = typename V::F32;
  using I32 = typename V::I32;
  const auto halves = load<typename V::HalfI16>(from);
  if constexpr (requires { V::from_float16(halves); }) {
    return V::from_float16(halves);
  } else {
    const I32 wide = __builtin_convertvector(halves, I32);
    const I32 rest = wide & 0x7FFF;
    const I32 normal = ((rest << 13) + ((127 - 15) << 23)) | ((rest >= 0x7C00) & 0x7F800000);
    const I32 subnormal = as<I32>(__builtin_convertvector(rest, F32) * 0x1p-24F);
    return as<F32>((rest < 0x0400 ? subnormal : normal) | (wide & ~0x7FFFFFFF));
  }
}

template <class V>
static HONE_INLINE void store_float16(void* to, typename V::F32 values) {
  using I32 = typename V::I32;
  using U32 = typename V::U32;
  if constexpr (requires { V::to_float16(values); }) {
    store(to, V::to_float16(values));
  } else {
    const U32 rest = as<U32>(values) & 0x7FFFFFFFU;
    const U32 normal = (rest - ((127U - 15U) << 23) + 0xFFFU + ((rest >> 13) & 1U)) >> 13;
    const U32 huge = 0x7C00U | (as<U32>(rest > 0x7F800000U) & 0x0200U);
    const U32 subnormal = as<U32>(as<typename V::F32>(rest) + 0.5F) & 0x7FFU;
    const U32 half = rest >= (127U + 16U) << 23 ? huge : rest < (127U - 14U) << 23 ? subnormal : normal;
    store(to, __builtin_convertvector(as<I32>(half | (as<U32>(values) >> 16 & 0x8000U)), typename V::HalfI16));
  }
}

}  // namespace hone::cpu
