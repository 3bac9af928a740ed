#include <algorithm>
#include <array>
#include <limits>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/instruction_sets.h"
#include "base/platform/pages.h"
#include "base/platform/stopwatch.h"

namespace hone {

double measure_cpu_peak(DataType type) {
  constexpr int kPanelBytes = 24 << 10;
  constexpr int kPixels = 48;
  constexpr int kRounds = 200;
  constexpr int kCallsPerRound = 10;

  const cpu::KernelTable& kernels = cpu::best_kernels();
  const int channels = kernels.lanes * kernels.panel_vectors;
  const int groups = kPanelBytes / (4 * channels);
  const std::shared_ptr<std::byte> memory = allocate_pages(std::size_t{2} * kPanelBytes);
  std::fill_n(memory.get(), kPanelBytes, std::byte{0});
  std::array<const std::byte*, kPixels> pixels{};
  pixels.fill(memory.get());
  const std::ptrdiff_t offset = 0;
  const cpu::GemmCall call{.pixels = pixels.data(),
                           .pixel_count = kPixels,
                           .run_offsets = &offset,
                           .run_count = 1,
                           .run_groups = groups,
                           .starts = memory.get(),
                           .weights = memory.get(),
                           .channels = channels,
                           .output = {memory.get() + kPanelBytes, 0},
                           .upcoming = memory.get()};

  auto gemm = kernels.gemm_float;
  int products_per_group = 1;
  if (is_8_bit(type)) {
    gemm = kernels.gemm_int8.run != nullptr ? kernels.gemm_int8 : kernels.gemm_int16;
    products_per_group = kernels.gemm_int8.run != nullptr ? 4 : 2;
  }
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) {
    const Stopwatch watch;
    for (int repeat = 0; repeat < kCallsPerRound; ++repeat) gemm.run(call);
    best = std::min(best, watch.elapsed() / 1000);
  }
  return static_cast<double>(kCallsPerRound) * kPixels * channels * groups * products_per_group / best;
}

}  // namespace hone
