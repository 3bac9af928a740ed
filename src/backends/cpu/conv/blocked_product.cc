#include "backends/cpu/conv/blocked_product.h"

#include <algorithm>

namespace hone::cpu {
namespace {

constexpr int kMostBlockFloats = 768;

}  // namespace

BlockedProduct::BlockedProduct(const PackedPanels& packed, std::span<const std::ptrdiff_t> run_offsets,
                               FloatClamp clamp)
    : packed_(packed), clamp_(clamp), has_list_for_each_run_(run_offsets.empty()) {
  const Panels& panels = packed.panels;
  const int pieces = divide_up(panels.run_groups, kMostBlockFloats);
  const int most_runs = has_list_for_each_run_ ? 1 : std::max(kMostBlockFloats / panels.run_groups, 1);
  const int parts = divide_up(panels.runs, most_runs);
  for (int part = 0; part < parts; ++part) {
    for (int piece = 0; piece < pieces; ++piece) {
      const Block block{share({0, panels.runs}, part, parts), share({0, panels.run_groups}, piece, pieces)};
      blocks_.push_back(block);
      for (int run = block.runs.begin; run < block.runs.end; ++run)
        offsets_.push_back((has_list_for_each_run_ ? 0 : run_offsets[run]) + std::ptrdiff_t{4} * block.floats.begin);
    }
  }
}

bool BlockedProduct::suits(const LinearLayer& linear, const Panels& panels) {
  return panels.operand == Operand::kFloat && linear.groups() == 1 && linear.output.channels % panels.lanes == 0;
}

bool BlockedProduct::is_deep(const Panels& panels) {
  return std::int64_t{panels.runs} * panels.run_groups > kMostBlockFloats;
}

std::span<const std::byte> BlockedProduct::weights_of(const Panel& panel, const Block& block) const {
  const std::size_t row_bytes = std::size_t{4} * panel.channels.size();
  return {packed_.data + panel.weights + block.runs.begin * panel.run_bytes + block.floats.begin * row_bytes,
          row_bytes * block.runs.size() * block.floats.size()};
}

void BlockedProduct::multiply(std::span<const Panel> panels, const std::byte* const* pixels, int count,
                              Target output) const {
  const std::ptrdiff_t* offsets = offsets_.data();
  for (const Block& block : blocks_) {
    const bool is_last = &block == &blocks_.back();
    const Block& next_block = is_last ? blocks_.front() : (&block)[1];
    for (const Panel& panel : panels) {
      const Panel& next = next_panel(panels, panel);
      const std::span<const std::byte> upcoming = weights_of(next, &panel == &panels.back() ? next_block : block);
      GemmCall call = packed_.panels.call(packed_.data, panel, next);
      call.pixels = pixels + (has_list_for_each_run_ ? std::ptrdiff_t{block.runs.begin} * count : 0);
      call.pixel_count = count;
      call.run_offsets = offsets;
      call.run_count = block.runs.size();
      call.run_groups = block.floats.size();
      call.weights = weights_of(panel, block).data();
      call.output = {output.data + std::ptrdiff_t{4} * (panel.channels.begin - panels.front().channels.begin),
                     output.stride};
      call.upcoming = upcoming.data();
      call.upcoming_bytes = upcoming.size();
      call.resumes = &block != &blocks_.front();
      if (is_last) call.clamp = clamp_;
      packed_.panels.gemm.run(call);
    }
    offsets += block.runs.size();
  }
}

}  // namespace hone::cpu
