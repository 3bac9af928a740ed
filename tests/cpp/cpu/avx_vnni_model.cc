#include "cpu/avx_vnni_model.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/ukernels/x86/avx_vnni.h"
#include "cpu/lane_model.h"

namespace hone::cpu {
namespace {

struct Dots : Vectors<32> {
  template <class T>
  static T in_register(T value) {
    return value;
  }
  __attribute__((noinline)) static F32 multiply_add(F32 a, F32 b, F32 sum) {
    for (int lane = 0; lane < kLanes; ++lane) sum[lane] = std::fma(a[lane], b[lane], sum[lane]);
    return sum;
  }
  static I32 widen(QuarterI8 bytes) { return __builtin_convertvector(bytes, I32); }
  static I8 narrow(I32 a, I32 b, I32 c, I32 d) {
    const std::array parts = {a, b, c, d};
    I8 bytes{};
    for (int at = 0; at < kBytes; ++at)
      bytes[at] = static_cast<std::int8_t>(std::clamp(parts[at / kLanes][at % kLanes], -128, 127));
    return bytes;
  }
  static I32 dot_int16(I32 sum, I32 a, I32 b) { return model::dot<std::int16_t, std::int16_t>(sum, a, b); }
  static I32 dot_int8(I32 sum, I32 a, I32 b) { return model::dot<std::uint8_t, std::int8_t>(sum, a, b); }
};

}  // namespace

KernelTable modelled_avx_vnni_kernels(KernelTable avx2) {
  AvxVnni<Dots>::extend(avx2);
  return avx2;
}

}  // namespace hone::cpu
