#pragma once

namespace hone {

inline constexpr int kMaxThreads = 256;

/// The cores that this process may run on, and has the quota to keep busy.
int available_cores();

/// Each is false on the other architectures. An extension of AVX implies those that it builds on.
struct ProcessorFeatures {
  bool is_amd = false;
  /// Whether it adds two vectors of 512 bits in the cycle in which it multiplies two: AMD's cores from Zen 5 on.
  bool has_separate_adders = false;
  /// With FMA.
  bool avx2 = false;
  bool avx_vnni = false;
  /// F, BW, DQ and VL.
  bool avx512 = false;
  bool avx512_vnni = false;
  bool avx512_vbmi = false;
  bool avx512_bf16 = false;
  bool neon_dot = false;
  bool neon_i8mm = false;
  bool neon_bf16 = false;
};

ProcessorFeatures processor_features();

/// Whether AMX may be used from now on. Linux saves its tiles only for a process that has asked, which enlarges all
/// of that one's signal frames.
bool request_amx();

}  // namespace hone
