#include "backends/cpu/instruction_sets.h"

#include <cstdlib>

#include "backends/cpu/isa/tables.h"
#include "base/check.h"
#include "base/text.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace hone::cpu {
namespace {

struct InstructionSet {
  const char* name;
  /// Turns the best table of the sets before it into this set's, or returns false if the processor cannot run that.
  bool (*extend)(KernelTable&);
  /// Used only if HONE_MAX_ISA names it.
  bool is_on_request = false;
};

bool replace_if(bool is_supported, KernelTable (*make)(), KernelTable& table) {
  if (is_supported) table = make();
  return is_supported;
}

[[maybe_unused]] bool extend_if(bool is_supported, void (*extend)(KernelTable&), KernelTable& table) {
  if (is_supported) extend(table);
  return is_supported;
}

bool try_portable(KernelTable& table) { return replace_if(true, portable_kernels, table); }

#if defined(__x86_64__)

/// Clang 14 knows neither AVX-VNNI nor AMX by name.
struct ExtendedFeatures {
  explicit ExtendedFeatures(unsigned subleaf) { __get_cpuid_count(7, subleaf, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

bool try_avx2(KernelTable& table) { return replace_if(has_avx2(), avx2_kernels, table); }

bool try_avx_vnni(KernelTable& table) {
  constexpr unsigned kAvxVnni = 1U << 4;
  return extend_if(has_avx2() && (ExtendedFeatures(1).eax & kAvxVnni) != 0, add_avx_vnni, table);
}

bool try_avx512(KernelTable& table) { return replace_if(has_avx512(), avx512_kernels, table); }

bool try_avx512_vnni(KernelTable& table) {
  if (!extend_if(has_avx512_vnni(), add_avx512_vnni, table)) return false;
  extend_if(__builtin_cpu_supports("avx512vbmi"), add_avx512_vbmi, table);
  // By llvm-mca, Intel's cores multiply bfloat16 no faster than floats.
  extend_if(__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"), add_avx512_bf16, table);
  return true;
}

bool try_amx(KernelTable& table) {
  constexpr unsigned kTilesOfBytesAndBFloat16 = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  // Linux saves the tiles only for a process that has asked, which enlarges all its signal frames.
  return extend_if(has_avx512_vnni() && __builtin_cpu_supports("avx512bf16") &&
                       (ExtendedFeatures(0).edx & kTilesOfBytesAndBFloat16) == kTilesOfBytesAndBFloat16 &&
                       syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0,
                   add_amx, table);
}

constexpr InstructionSet kSets[] = {{"portable", try_portable},       {"avx2", try_avx2},
                                    {"avx_vnni", try_avx_vnni},       {"avx512", try_avx512},
                                    {"avx512_vnni", try_avx512_vnni}, {"amx", try_amx, true}};

#elif defined(__aarch64__)

bool has_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool try_neon(KernelTable& table) { return replace_if(true, neon_kernels, table); }

bool try_neon_dot(KernelTable& table) { return extend_if(has_dot(), add_neon_dot, table); }

bool try_neon_i8mm(KernelTable& table) {
  if (!extend_if(has_dot() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0, add_neon_i8mm, table)) return false;
  extend_if((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0, add_neon_bf16, table);
  return true;
}

constexpr InstructionSet kSets[] = {
    {"portable", try_portable}, {"neon", try_neon}, {"neon_dot", try_neon_dot}, {"neon_i8mm", try_neon_i8mm}};

#else

constexpr InstructionSet kSets[] = {{"portable", try_portable}};

#endif

/// In lower case; empty if there is none.
std::string cap_from_environment() {
  const char* cap = std::getenv("HONE_MAX_ISA");
  return cap != nullptr ? to_lower(cap) : "";
}

std::vector<KernelTable> detect() {
  std::vector<KernelTable> tables;
  KernelTable table{};
  for (const InstructionSet& set : kSets) {
    if ((set.is_on_request && cap_from_environment() != set.name) || !set.extend(table)) continue;
    table.name = set.name;
    tables.push_back(table);
  }
  return tables;
}

}  // namespace

const std::vector<KernelTable>& available_kernels() {
  static const std::vector<KernelTable> tables = detect();
  return tables;
}

const KernelTable& best_kernels() {
  const std::vector<KernelTable>& tables = available_kernels();
  const std::string cap = cap_from_environment();
  if (cap.empty()) return tables.back();
  std::vector<std::string> names;
  auto next = tables.begin();
  for (const InstructionSet& set : kSets) {
    names.emplace_back(set.name);
    if (next != tables.end() && next->name == names.back()) ++next;
    if (cap == set.name) return next[-1];
  }
  fail("HONE_MAX_ISA is {}, and must be one of {}", quote(cap), join(names, ", "));
}

}  // namespace hone::cpu
