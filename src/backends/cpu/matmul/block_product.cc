#include "backends/cpu/matmul/block_product.h"

#include <algorithm>

namespace hone::cpu {
namespace {

/// Up to so many rows, expanding a panel costs more than it saves.
constexpr int kMostSingleRows = 2;
/// Rows that share each expansion; half of a prompt of 256.
constexpr int kMostChunkRows = 22 * kBlockTileRows;
/// With fewer for each thread, threads share out the channels.
constexpr int kLeastChunkRows = 6 * kBlockTileRows;
/// What stays in the first cache beside a tile's inputs.
constexpr int kExpandedBytes = 16 << 10;
/// Of single rows: so many panels are finished in one call.
constexpr int kPanelsInCall = 64;
/// Weights times rows: a few microseconds, and what is worth cutting again so that a slow thread holds up little.
constexpr std::int64_t kLeastTaskWork = 64 << 10;
constexpr std::int64_t kAmpleTaskWork = 4 << 20;

class BlockStep {
 public:
  BlockStep(BlockProducts products, const KernelTable& kernels, int threads)
      : work_(std::move(products)), kernels_(kernels), first_(*work_.layers[0]), product_(*first_.product) {
    for (const BlockPanels* layer : work_.layers) panels_ += layer->count();
    row_parts_ = divide_up(work_.rows, kMostChunkRows);
    if (work_.rows >= threads * kLeastChunkRows) {
      row_parts_ = round_up(row_parts_, threads);
    } else if (threads > 1) {
      const std::int64_t bytes = panels_ * first_.panel_bytes * (work_.gate != nullptr ? 2 : 1);
      const std::int64_t most = threads * std::clamp<std::int64_t>(bytes / threads / kAmpleTaskWork, 1, 4);
      channel_parts_ = static_cast<int>(
          std::clamp<std::int64_t>(bytes * work_.rows / kLeastTaskWork, 1, std::min<std::int64_t>(most, panels_)));
    }
    const int rows = round_up(divide_up(work_.rows, row_parts_) + 1, kBlockTileRows);
    tile_bytes_ = std::ptrdiff_t{kBlockTileRows} * first_.blocks * product_.input_block_bytes;
    const int expansions = divide_up(first_.blocks * product_.expanded_block_bytes, kExpandedBytes);
    expanded_blocks_ = divide_up(first_.blocks, expansions);
    scratch_.add(rows / kBlockTileRows * tile_bytes_);
    line_at_ = scratch_.add(std::int64_t{4} * depth());
    totals_at_ = scratch_.add(std::int64_t{4} * first_.width * std::max(rows, kPanelsInCall));
    gates_at_ = scratch_.add(std::int64_t{4} * first_.width * std::max(rows, kPanelsInCall));
    expanded_at_ = scratch_.add(std::int64_t{expanded_blocks_} * product_.expanded_block_bytes);
  }

  int tasks() const { return row_parts_ * channel_parts_; }
  std::size_t scratch_bytes() const { return scratch_.size(); }

  void run(const Operands& io, int task, std::byte* scratch) const {
    // Whole pairs of rows, since a tile has an even number.
    const Interval pairs = share({0, divide_up(work_.rows, 2)}, task / channel_parts_, row_parts_);
    const Interval rows{2 * pairs.begin, std::min(2 * pairs.end, work_.rows)};
    prepare(io.in<float>(0), rows, scratch);
    Interval own = share({0, panels_}, task % channel_parts_, channel_parts_);
    for (std::size_t index = 0; index < work_.layers.size(); ++index) {
      const BlockPanels& layer = *work_.layers[index];
      const int end = std::min(own.end, layer.count());
      const int step = is_single() ? kPanelsInCall : 1;
      for (int panel = std::max(own.begin, 0); panel < end; panel += step)
        compute(io, index, rows, {panel, std::min(panel + step, end)}, scratch);
      own = {own.begin - layer.count(), own.end - layer.count()};
    }
  }

 private:
  bool is_single() const { return work_.rows <= kMostSingleRows; }
  std::ptrdiff_t depth() const { return std::ptrdiff_t{first_.blocks} * kBlockValues; }

  /// Where a row's first block lies in the scratch memory, and how far apart its blocks are.
  Target prepared(std::ptrdiff_t row, std::byte* scratch) const {
    const std::ptrdiff_t bytes = product_.input_block_bytes;
    if (is_single()) return {scratch + row * first_.blocks * bytes, bytes};
    return {scratch + row / kBlockTileRows * tile_bytes_ + row % kBlockTileRows * bytes, kBlockTileRows * bytes};
  }

  void prepare(const float* input, Interval rows, std::byte* scratch) const {
    for (int row = 0; row < round_up(rows.size(), is_single() ? 1 : 2); ++row) {
      const float* values = input + std::min(rows.begin + row, rows.end - 1) * depth();
      if (const LayerNorm* norm = work_.norm.get()) {
        kernels_.normalize_each_line({{reinterpret_cast<const std::byte*>(values), 0},
                                      {scratch + line_at_, 0},
                                      {1, norm->width},
                                      norm->centres,
                                      norm->epsilon,
                                      norm->scales.data(),
                                      norm->shifts.data()});
        values = reinterpret_cast<const float*>(scratch + line_at_);
      }
      product_.prepare({values, first_.blocks, first_.offset, prepared(row, scratch)});
    }
  }

  /// `upcoming` is the panel that is read after this one.
  void multiply_tiles(const BlockPanels& layer, int panel, const std::byte* upcoming, int rows, float* totals,
                      std::byte* scratch) const {
    rows = round_up(rows, 2);
    std::fill_n(totals, rows * layer.width, 0.0F);
    PanelCursor cursor{layer.panel(panel)};
    for (int block = 0; block < layer.blocks; block += expanded_blocks_) {
      const int count = std::min(expanded_blocks_, layer.blocks - block);
      product_.expand(cursor, layer.scales, count, scratch + expanded_at_);
      product_.multiply_tiles({{scratch + block * prepared(0, scratch).stride, tile_bytes_},
                               rows,
                               count,
                               scratch + expanded_at_,
                               layer.scales.has_minimums,
                               totals,
                               block + count < layer.blocks ? cursor.next : upcoming,
                               layer.panel_bytes / layer.blocks * expanded_blocks_});
    }
  }

  void compute(const Operands& io, std::size_t index, Interval rows, Interval panels, std::byte* scratch) const {
    const BlockPanels& layer = *work_.layers[index];
    const BlockPanels* gate = work_.gate;
    auto* totals = reinterpret_cast<float*>(scratch + totals_at_);
    auto* gates = reinterpret_cast<float*>(scratch + gates_at_);
    const auto finish = [&](Interval lines) {
      const int channel = panels.begin * layer.width;
      const std::ptrdiff_t stride = std::ptrdiff_t{4} * layer.channels;
      const std::ptrdiff_t at = lines.begin * stride + std::ptrdiff_t{4} * channel;
      kernels_.blockwise.finish({{lines.size(), std::min(panels.size() * layer.width, layer.channels - channel)},
                                 totals,
                                 layer.bias_from(channel),
                                 gate != nullptr ? gates : nullptr,
                                 gate != nullptr ? gate->bias_from(channel) : nullptr,
                                 layer.width,
                                 layer.clamp,
                                 {work_.has_addend ? io.in<std::byte>(1) + at : nullptr, stride},
                                 {io.out<std::byte>(index) + at, stride}});
    };
    if (!is_single()) {
      if (gate != nullptr) multiply_tiles(*gate, panels.begin, layer.panel(panels.begin), rows.size(), gates, scratch);
      multiply_tiles(layer, panels.begin, (gate != nullptr ? *gate : layer).panel(panels.end), rows.size(), totals,
                     scratch);
      return finish(rows);
    }
    for (int row = rows.begin; row < rows.end; ++row) {
      const std::byte* inputs = prepared(row - rows.begin, scratch).data;
      if (gate != nullptr)
        product_.multiply_row({inputs, gate->blocks, gate->panel(panels.begin), panels.size(), gate->scales, gates});
      product_.multiply_row({inputs, layer.blocks, layer.panel(panels.begin), panels.size(), layer.scales, totals});
      finish({row, row + 1});
    }
  }

  BlockProducts work_;
  const KernelTable& kernels_;
  const BlockPanels& first_;
  const BlockProduct& product_;
  /// Of all layers, one after another.
  int panels_ = 0;
  int row_parts_ = 1;
  int channel_parts_ = 1;
  int expanded_blocks_ = 0;
  std::ptrdiff_t tile_bytes_ = 0;
  /// The prepared rows come first.
  ScratchLayout scratch_;
  std::size_t line_at_ = 0;
  std::size_t totals_at_ = 0;
  std::size_t gates_at_ = 0;
  std::size_t expanded_at_ = 0;
};

}  // namespace

void schedule_block_products(BlockProducts products, const KernelTable& kernels, int threads, Step& step) {
  const auto shared = std::make_shared<const BlockStep>(std::move(products), kernels, threads);
  step.kernel = "blockwise";
  step.flushes_denormals = true;
  step.tasks = shared->tasks();
  step.scratch_bytes = shared->scratch_bytes();
  step.run = [shared](const Operands& io, int task, std::byte* scratch) { shared->run(io, task, scratch); };
}

}  // namespace hone::cpu
