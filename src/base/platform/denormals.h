// Denormal floats, those under 1.2e-38, take many processors a hundred times as long as others.
#pragma once

#include <cstdint>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace hone {

/// The calling thread's register that says how floats are computed.
struct FloatControl {
#if defined(__SSE__)
  using Bits = unsigned;
  /// Flush to zero, and denormals are zero.
  static constexpr Bits kFlush = 0x8040;
  static Bits read() { return _mm_getcsr(); }
  static void write(Bits bits) { _mm_setcsr(bits); }
#elif defined(__aarch64__)
  using Bits = std::uint64_t;
  static constexpr Bits kFlush = 1U << 24;
  static Bits read() {
    Bits bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void write(Bits bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#elif defined(__ARM_FP)
  using Bits = std::uint32_t;
  static constexpr Bits kFlush = 1U << 24;
  static Bits read() {
    Bits bits = 0;
    asm volatile("vmrs %0, fpscr" : "=r"(bits));
    return bits;
  }
  static void write(Bits bits) { asm volatile("vmsr fpscr, %0" : : "r"(bits)); }
#else
  using Bits = unsigned;
  static constexpr Bits kFlush = 0;
  static Bits read() { return 0; }
  static void write(Bits /*bits*/) {}
#endif

  /// Writes only where that changes something, since a write is slow.
  static void set_flush(Bits wanted) {
    const Bits bits = read();
    if ((bits & kFlush) != wanted) write((bits & ~kFlush) | wanted);
  }
};

/// Whether the calling thread takes denormal operands and results for zeros.
inline void flush_denormals(bool flushes) { FloatControl::set_flush(flushes ? FloatControl::kFlush : 0); }

/// Gives the thread back the treatment of denormals that it had.
class DenormalScope {
 public:
  DenormalScope() = default;
  DenormalScope(const DenormalScope&) = delete;
  DenormalScope& operator=(const DenormalScope&) = delete;
  ~DenormalScope() { FloatControl::set_flush(before_); }

 private:
  FloatControl::Bits before_ = FloatControl::read() & FloatControl::kFlush;
};

}  // namespace hone
