#include "backends/cpu/instruction_sets.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/cpu/isa/tables.h"
#include "base/check.h"
#include "base/text.h"

namespace hone::cpu {
namespace {

std::vector<KernelTable> detect() {
  std::vector<KernelTable> tables = {portable_kernels()};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return tables;
  tables.push_back(avx2_kernels());
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return tables;
  }
  tables.push_back(avx512_kernels());
  if (__builtin_cpu_supports("avx512vnni")) tables.push_back(with_vnni(tables.back()));
#endif
  return tables;
}

}  // namespace

const std::vector<KernelTable>& available_kernels() {
  static const std::vector<KernelTable> tables = detect();
  return tables;
}

const KernelTable& best_kernels() {
  const std::vector<KernelTable>& tables = available_kernels();
  const char* cap = std::getenv("HONE_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return tables.back();
  const std::array<std::string, 4> names = {"portable", "avx2", "avx512", "avx512_vnni"};
  const auto level = static_cast<std::size_t>(std::find(names.begin(), names.end(), to_lower(cap)) - names.begin());
  if (level == names.size()) fail("HONE_MAX_ISA is {}, and must be one of {}", quote(cap), join(names, ", "));
  return tables[std::min(level, tables.size() - 1)];
}

}  // namespace hone::cpu
