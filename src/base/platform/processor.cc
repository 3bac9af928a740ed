#include "base/platform/processor.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/platform/cpu_quota.h"

#if defined(__linux__)
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace hone {

int available_cores() {
#if defined(__linux__)
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof(cores), &cores) != 0) return 1;
  // Threads that spin would use up a part of a core's quota early, and then all would be stopped.
  static const double quota = std::floor(cpu_quota().value_or(kMaxThreads));
  return static_cast<int>(std::clamp(std::min<double>(CPU_COUNT(&cores), quota), 1.0, double{kMaxThreads}));
#else
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
#endif
}

#if defined(__x86_64__)
namespace {

/// Clang 14 knows none of F16C, AVX-VNNI and AMX by name.
struct ExtendedFeatures {
  explicit ExtendedFeatures(unsigned subleaf, unsigned leaf = 7) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

}  // namespace

ProcessorFeatures processor_features() {
  constexpr unsigned kAvxVnni = 1U << 4;
  constexpr unsigned kZen5Family = 0x1A;
  ProcessorFeatures has;
  has.is_amd = __builtin_cpu_is("amd");
  const unsigned signature = ExtendedFeatures(0, 1).eax;
  has.has_separate_adders = has.is_amd && (signature >> 8 & 0xF) + (signature >> 20 & 0xFF) >= kZen5Family;
  has.avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (ExtendedFeatures(0, 1).ecx & bit_F16C) != 0;
  has.avx_vnni = has.avx2 && (ExtendedFeatures(1).eax & kAvxVnni) != 0;
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vnni");
  has.avx512_vbmi = has.avx512_vnni && __builtin_cpu_supports("avx512vbmi");
  has.avx512_bf16 = has.avx512_vnni && __builtin_cpu_supports("avx512bf16");
  return has;
}

bool request_amx() {
#if defined(__linux__)
  constexpr unsigned kTilesOfBytesAndBFloat16 = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return (ExtendedFeatures(0).edx & kTilesOfBytesAndBFloat16) == kTilesOfBytesAndBFloat16 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}
#else
ProcessorFeatures processor_features() {
  ProcessorFeatures has;
#if defined(__APPLE__)
  const auto is_set = [](const char* name) {
    int value = 0;
    std::size_t bytes = sizeof(value);
    return ::sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 && value != 0;
  };
  has.neon_dot = is_set("hw.optional.arm.FEAT_DotProd");
  has.neon_i8mm = has.neon_dot && is_set("hw.optional.arm.FEAT_I8MM");
  has.neon_bf16 = has.neon_i8mm && is_set("hw.optional.arm.FEAT_BF16");
#elif defined(__aarch64__)
  has.neon_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  has.neon_i8mm = has.neon_dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  has.neon_bf16 = has.neon_i8mm && (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#endif
  return has;
}

bool request_amx() { return false; }
#endif

}  // namespace hone
