#include "backends/cpu/instruction_sets.h"

#include "backends/cpu/ukernels/tables.h"
#include "base/check.h"
#include "base/platform/processor.h"
#include "base/platform/utf8_names.h"
#include "base/text.h"

namespace hone::cpu {
namespace {

using Features = const ProcessorFeatures&;

struct InstructionSet {
  const char* name;
  bool (*is_supported)(Features);
  /// Turns the best table of the sets before it into this set's.
  void (*extend)(KernelTable&, Features);
  /// Used only if HONE_MAX_ISA names it.
  bool is_on_request = false;
};

constexpr InstructionSet kSets[] = {
#if defined(__wasm_simd128__)
    // An engine that lacks these instructions refuses the whole module.
    {"simd128", [](Features) { return true; }, [](KernelTable& table, Features) { table = simd128_kernels(); }},
#else
    {"portable", [](Features) { return true; }, [](KernelTable& table, Features) { table = portable_kernels(); }},
#endif
#if defined(__x86_64__)
    {"avx2", [](Features has) { return has.avx2; }, [](KernelTable& table, Features) { table = avx2_kernels(); }},
    {"avx_vnni", [](Features has) { return has.avx_vnni; }, [](KernelTable& table, Features) { add_avx_vnni(table); }},
    {"avx512", [](Features has) { return has.avx512; },
     [](KernelTable& table, Features has) {
       const auto half_depthwise = table.depthwise;
       table = avx512_kernels();
       table.half_depthwise = half_depthwise;
       if (!has.is_amd) add_avx512_shared_panels(table);
       // From Ice Lake on, the first cache has 48 KiB.
       if (!has.is_amd && has.avx512_vbmi) table.sparse.block_bytes = 36 << 10;
     }},
    {"avx512_vnni", [](Features has) { return has.avx512_vnni; },
     [](KernelTable& table, Features has) {
       add_avx512_vnni(table);
       if (has.avx512_vbmi) add_avx512_vbmi(table);
       // By llvm-mca, Intel's cores multiply bfloat16 no faster than floats.
       if (has.avx512_bf16 && has.is_amd) add_avx512_bf16(table);
       if (has.has_separate_adders) add_avx512_pairs(table);
     }},
    {"amx", [](Features has) { return has.avx512_bf16 && request_amx(); },
     [](KernelTable& table, Features) { add_amx(table); }, true},
#elif defined(__aarch64__)
    {"neon", [](Features) { return true; }, [](KernelTable& table, Features) { table = neon_kernels(); }},
    {"neon_dot", [](Features has) { return has.neon_dot; }, [](KernelTable& table, Features) { add_neon_dot(table); }},
    {"neon_i8mm", [](Features has) { return has.neon_i8mm; },
     [](KernelTable& table, Features has) {
       add_neon_i8mm(table);
       if (has.neon_bf16) add_neon_bf16(table);
     }},
#endif
};

/// In lower case; empty if there is none.
std::string cap_from_environment() { return to_lower(environment_variable("HONE_MAX_ISA")); }

std::vector<KernelTable> detect() {
  std::vector<KernelTable> tables;
  KernelTable table{};
  const ProcessorFeatures features = processor_features();
  for (const InstructionSet& set : kSets) {
    if ((set.is_on_request && cap_from_environment() != set.name) || !set.is_supported(features)) continue;
    set.extend(table, features);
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
