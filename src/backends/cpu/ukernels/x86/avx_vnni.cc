#include "backends/cpu/ukernels/x86/avx_vnni.h"

#include "backends/cpu/ukernels/tables.h"
#include "backends/cpu/ukernels/x86/avx2.h"

namespace hone::cpu {
namespace {

struct Local;

/// Without {vex} the assembler would choose AVX-512's encoding.
struct Dots : Avx2<Local> {
  static void dot_int16_twice() = delete;

  static HONE_INLINE I32 dot_int16(I32 sum, I32 a, I32 b) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
  static HONE_INLINE I32 dot_int8(I32 sum, I32 a, I32 b) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
};

}  // namespace

void add_avx_vnni(KernelTable& table) { AvxVnni<Dots>::extend(table); }

}  // namespace hone::cpu
