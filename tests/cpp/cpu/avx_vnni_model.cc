#include "cpu/avx_vnni_model.h"

#include "backends/cpu/ukernels/x86/avx_vnni.h"
#include "cpu/lane_model.h"

namespace hone::cpu {
namespace {

struct Dots : Vectors<32> {
  static I32 dot_int16(I32 sum, I32 a, I32 b) { return model::dot<std::int16_t, std::int16_t>(sum, a, b); }
  static I32 dot_int8(I32 sum, I32 a, I32 b) { return model::dot<std::uint8_t, std::int8_t>(sum, a, b); }
};

}  // namespace

KernelTable modelled_avx_vnni_kernels(KernelTable avx2) {
  AvxVnni<Dots>::extend(avx2);
  return avx2;
}

}  // namespace hone::cpu
