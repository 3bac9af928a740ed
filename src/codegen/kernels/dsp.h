/* Arm's DSP instructions, which work on the two halves of a register. */
#include "base.h"

#if USES_DSP
INLINE uint32_t load_word(const void* bytes) {
  uint32_t word;
  memcpy(&word, bytes, 4);
  return word;
}

INLINE uint32_t both_halves(int32_t x) { return ((uint32_t)x & 0xFFFF) * 0x10001; }

#define DSP(name, instruction)                                    \
  INLINE uint32_t name(uint32_t a, uint32_t b, uint32_t c) {      \
    uint32_t result;                                              \
    __asm__(instruction : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
    return result;                                                \
  }
/* c + the products of both halves of a and b; of their low halves; of their high halves. */
DSP(add_products, "smlad %0, %1, %2, %3")
DSP(add_low_product, "smlabb %0, %1, %2, %3")
DSP(add_high_product, "smlatt %0, %1, %2, %3")

/* Bytes 0 and 2 of a word as its halves, and bytes 1 and 3; then the same with the halves of `offset` added. */
INLINE uint32_t even_bytes(uint32_t word) {
  __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
  return word;
}

INLINE uint32_t odd_bytes(uint32_t word) {
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
}

INLINE uint32_t even_bytes_plus(uint32_t word, uint32_t offset) {
  __asm__("sxtab16 %0, %2, %1" : "=r"(word) : "r"(word), "r"(offset));
  return word;
}

INLINE uint32_t odd_bytes_plus(uint32_t word, uint32_t offset) {
  __asm__("sxtab16 %0, %2, %1, ror #8" : "=r"(word) : "r"(word), "r"(offset));
  return word;
}
#endif
