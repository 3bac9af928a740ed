#include "backends/cpu/ukernels/x86/amx.h"

#include <immintrin.h>

#include "backends/cpu/ukernels/x86/avx512.h"

namespace hone::cpu {
namespace {

/// GCC 12's intrinsics do not tell the compiler what memory they touch.
struct Tiles {
  static HONE_INLINE void configure(const TileShapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
  static HONE_INLINE void release() { asm volatile("tilerelease"); }

  template <int kTile>
  static HONE_INLINE void load(const void* from, std::ptrdiff_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
  }

  template <int kTile>
  static HONE_INLINE void store(void* to, std::ptrdiff_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
  }

  template <bool kIsFloat, int kSums, int kPixels, int kWeights>
  static HONE_INLINE void multiply() {
    if constexpr (kIsFloat) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kPixels), "i"(kWeights));
    } else {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kPixels), "i"(kWeights));
    }
  }
};

}  // namespace

void add_amx(KernelTable& table) {
  add_avx512_bf16(table);
  extend_with_amx<Avx512<Tiles>, Tiles>(table);
}

}  // namespace hone::cpu
