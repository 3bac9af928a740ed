// Both steps have all of the node's operands in its order, but the second reads the caches that the first has written.
//
// A few tokens go one by one, and threads share out the query heads. Many go through an online softmax: the heads that
// share a key head are the queries of one product, and each chunk of the cache is widened once for a block of them.
// The causal mask is a loop bound, except on the diagonal.

#include "backends/cpu/attention/cached_attention.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/layers/layer.h"
#include "ops/families/cached_attention.h"

namespace hone::cpu {
namespace {

using enum attention::Input;

/// Keys and values of a chunk fit the first cache at a depth of 64, and a block's queries and sums the second.
constexpr int kChunkPositions = 48;
constexpr int kBlockQueries = 192;
/// Multiply-adds that are worth another thread.
constexpr std::int64_t kLeastTaskWork = 32 << 10;

class CacheWork {
 public:
  CacheWork(const NodeView& node, const KernelTable& kernels, int threads)
      : sizes_(node),
        table_(kernels),
        group_(sizes_.heads / sizes_.key_heads),
        lanes_(kernels.lanes * kernels.panel_vectors),
        row_bytes_(std::ptrdiff_t{sizes_.depth} * (sizes_.has_halves ? 2 : 4)) {
    const std::int64_t depth = sizes_.depth;
    if (is_few()) {
      const std::int64_t work = std::int64_t{sizes_.heads} * sizes_.capacity * depth;
      parts_ = static_cast<int>(std::clamp<std::int64_t>(work / kLeastTaskWork, 1, std::min(threads, sizes_.heads)));
      scratch_.add(4 * depth * group_);
      scores_at_ = scratch_.add(4 * (std::int64_t{sizes_.capacity} + kScoreSlack) * kMostFewQueries);
      return;
    }
    parts_ = sizes_.key_heads * divide_up(sizes_.tokens * group_, kBlockQueries);
    scratch_.add(4 * depth * lanes_);
    scores_at_ = scratch_.add(std::int64_t{4} * kChunkPositions * lanes_);
    chunk_at_ = scratch_.add(4 * depth * 2 * kChunkPositions);
    panels_at_ = scratch_.add(4 * panel_floats() * (kBlockQueries / lanes_));
  }

  int store_tasks() const { return is_few() ? 1 : sizes_.batch * sizes_.key_heads; }
  int attend_tasks() const { return sizes_.batch * parts_; }
  std::size_t scratch_bytes() const { return scratch_.size(); }

  void store(const Operands& io, int task, std::byte* scratch) const {
    const Interval own = share({0, sizes_.batch * sizes_.key_heads}, task, store_tasks());
    for (int index = own.begin; index < own.end; ++index)
      store_head(io, index / sizes_.key_heads, index % sizes_.key_heads, reinterpret_cast<float*>(scratch));
  }

  void attend(const Operands& io, int task, std::byte* scratch) const {
    is_few() ? attend_few(io, task / parts_, task % parts_, scratch)
             : attend_block(io, task / parts_, task % parts_, scratch);
  }

 private:
  /// A panel's part of the scratch memory.
  struct PanelState {
    float* queries;
    float* sums;
    float* peaks;
    float* totals;
    std::int32_t* firsts;
    std::int32_t* lasts;
  };

  bool is_few() const { return sizes_.tokens == 1 || std::int64_t{sizes_.tokens} * group_ <= lanes_ / 2; }
  std::ptrdiff_t panel_floats() const { return (std::ptrdiff_t{2} * sizes_.depth + 4) * lanes_; }

  PanelState panel_state(std::byte* scratch, int panel) const {
    float* start = reinterpret_cast<float*>(scratch + panels_at_) + panel * panel_floats();
    const auto list = [&](std::ptrdiff_t index) { return start + index * lanes_; };
    const int end = 2 * sizes_.depth;
    return {start,
            list(sizes_.depth),
            list(end),
            list(end + 1),
            reinterpret_cast<std::int32_t*>(list(end + 2)),
            reinterpret_cast<std::int32_t*>(list(end + 3))};
  }

  /// In floats, of a head among `heads` of one token.
  std::ptrdiff_t head_at(int entry, int token, int heads, int head) const {
    return ((std::ptrdiff_t{entry} * sizes_.tokens + token) * heads + head) * sizes_.depth;
  }
  /// In bytes.
  std::ptrdiff_t row_at(int entry, int key_head, int position) const {
    return (static_cast<std::ptrdiff_t>(sizes_.cache_at(entry, key_head) / sizes_.depth) + position) * row_bytes_;
  }

  void rotate(const Operands& io, const float* heads, int count, int entry, int token, float factor,
              float* output) const {
    const auto table = [&](int input) {
      return sizes_.pairs > 0 ? io.in<float>(input) + sizes_.table_at(entry, token) : nullptr;
    };
    table_.attention.rotate({heads, count, sizes_.depth, table(kCosines), table(kSines), sizes_.pairs,
                             sizes_.is_interleaved, factor, output});
  }

  void store_head(const Operands& io, int entry, int head, float* key) const {
    const int first = sizes_.checked_position(io.in<std::int32_t>(kPosition), entry);
    const std::ptrdiff_t start = row_at(entry, head, 0);
    for (const int cache : {kKeyCache, kValueCache}) {
      if (io.inputs[cache] == io.outputs[cache]) continue;
      std::copy_n(io.in<std::byte>(cache) + start, sizes_.capacity * row_bytes_, io.out<std::byte>(cache) + start);
    }
    for (int token = 0; token < sizes_.tokens; ++token) {
      const auto put = [&](int cache, const float* values) {
        std::byte* row = io.out<std::byte>(cache) + start + (first + token) * row_bytes_;
        if (sizes_.has_halves) return table_.attention.narrow_to_float16(values, row, sizes_.depth);
        std::copy_n(values, sizes_.depth, reinterpret_cast<float*>(row));
      };
      const std::ptrdiff_t at = head_at(entry, token, sizes_.key_heads, head);
      rotate(io, io.in<float>(kKeys) + at, 1, entry, token, 1, key);
      put(kKeyCache, key);
      put(kValueCache, io.in<float>(kValues) + at);
    }
  }

  void attend_few(const Operands& io, int entry, int part, std::byte* scratch) const {
    const Interval heads = share({0, sizes_.heads}, part, parts_);
    auto* queries = reinterpret_cast<float*>(scratch);
    for (int head = heads.begin, count = 0; head < heads.end; head += count) {
      count = std::min(heads.end - head, group_ - head % group_);
      for (int token = 0; token < sizes_.tokens; ++token) {
        const int position = io.in<std::int32_t>(kPosition)[entry] + token;
        const int first = sizes_.first_seen(position);
        const std::ptrdiff_t at = head_at(entry, token, sizes_.heads, head);
        const std::ptrdiff_t row = row_at(entry, head / group_, first);
        rotate(io, io.in<float>(kQueries) + at, count, entry, token, sizes_.scale, queries);
        table_.attention.attend_few[sizes_.has_halves ? 1 : 0](
            {queries, count, sizes_.depth, io.in<std::byte>(kKeyCache) + row, io.in<std::byte>(kValueCache) + row,
             position + 1 - first, reinterpret_cast<float*>(scratch + scores_at_), io.out<float>() + at});
      }
    }
  }

  /// Both sizes are whole vectors.
  void transpose(const float* from, int rows, int columns, float* to) const {
    table_.transpose_words({reinterpret_cast<const std::byte*>(from), std::ptrdiff_t{4} * columns},
                           {reinterpret_cast<std::byte*>(to), std::ptrdiff_t{4} * rows}, {rows, columns});
  }

  /// Queries count the heads of a group, and then the tokens. The last one fills up the last panel.
  void start_panel(const Operands& io, int entry, int key_head, int first_query, float* rows,
                   const PanelState& state) const {
    for (int lane = 0; lane < lanes_; ++lane) {
      const int query = std::min(first_query + lane, sizes_.tokens * group_ - 1);
      const int token = query / group_;
      rotate(io, io.in<float>(kQueries) + head_at(entry, token, sizes_.heads, key_head * group_ + query % group_), 1,
             entry, token, sizes_.scale, rows + std::ptrdiff_t{lane} * sizes_.depth);
      state.lasts[lane] = io.in<std::int32_t>(kPosition)[entry] + token;
      state.firsts[lane] = sizes_.first_seen(state.lasts[lane]);
    }
    transpose(rows, lanes_, sizes_.depth, state.queries);
    std::fill_n(state.sums, sizes_.depth * lanes_, 0.0F);
    std::fill_n(state.peaks, lanes_, std::numeric_limits<float>::lowest());
    std::fill_n(state.totals, lanes_, 0.0F);
  }

  void finish_panel(const Operands& io, int entry, int key_head, int first_query, float* rows,
                    const PanelState& state) const {
    transpose(state.sums, sizes_.depth, lanes_, rows);
    for (int lane = 0; lane < std::min(lanes_, sizes_.tokens * group_ - first_query); ++lane) {
      const int query = first_query + lane;
      float* output =
          io.out<float>() + head_at(entry, query / group_, sizes_.heads, key_head * group_ + query % group_);
      const float factor = 1 / state.totals[lane];
      table_.scale_each_line({reinterpret_cast<const std::byte*>(rows + std::ptrdiff_t{lane} * sizes_.depth), 0},
                             {reinterpret_cast<std::byte*>(output), 0}, {1, sizes_.depth}, &factor);
    }
  }

  void attend_block(const Operands& io, int entry, int part, std::byte* scratch) const {
    // Later blocks see more, and are handed out first.
    const int blocks = parts_ / sizes_.key_heads;
    const int key_head = part / blocks;
    const int first_query = (blocks - 1 - part % blocks) * kBlockQueries;
    const int panels = divide_up(std::min(kBlockQueries, sizes_.tokens * group_ - first_query), lanes_);
    auto* rows = reinterpret_cast<float*>(scratch);
    for (int panel = 0; panel < panels; ++panel)
      start_panel(io, entry, key_head, first_query + panel * lanes_, rows, panel_state(scratch, panel));

    const int end = panel_state(scratch, panels - 1).lasts[lanes_ - 1] + 1;
    for (int start = panel_state(scratch, 0).firsts[0]; start < end; start += kChunkPositions) {
      const std::ptrdiff_t count = std::ptrdiff_t{std::min(kChunkPositions, end - start)} * sizes_.depth;
      const auto widen = [&](std::ptrdiff_t cache) {
        float* chunk = reinterpret_cast<float*>(scratch + chunk_at_) + cache * kChunkPositions * sizes_.depth;
        const std::byte* stored = io.in<std::byte>(cache) + row_at(entry, key_head, start);
        sizes_.has_halves ? table_.attention.widen_float16(stored, chunk, count)
                          : static_cast<void>(std::copy_n(reinterpret_cast<const float*>(stored), count, chunk));
        return chunk;
      };
      const float* keys = widen(kKeyCache);
      const float* values = widen(kValueCache);
      for (int panel = 0; panel < panels; ++panel) {
        const PanelState state = panel_state(scratch, panel);
        const int positions = std::min(kChunkPositions, state.lasts[lanes_ - 1] + 1 - start);
        if (positions <= 0 || start + positions <= state.firsts[0]) continue;
        const bool hides = start < state.firsts[lanes_ - 1] || start + positions - 1 > state.lasts[0];
        table_.attention.attend_panel({.vectors = table_.panel_vectors,
                                       .queries = state.queries,
                                       .depth = sizes_.depth,
                                       .value_depth = sizes_.depth,
                                       .keys = {keys, sizes_.depth, 1},
                                       .values = {values, sizes_.depth, 1},
                                       .positions = positions,
                                       .scores = reinterpret_cast<float*>(scratch + scores_at_),
                                       .peaks = state.peaks,
                                       .totals = state.totals,
                                       .sums = state.sums,
                                       .firsts = hides ? state.firsts : nullptr,
                                       .lasts = state.lasts,
                                       .first_position = start});
      }
    }
    for (int panel = 0; panel < panels; ++panel)
      finish_panel(io, entry, key_head, first_query + panel * lanes_, rows, panel_state(scratch, panel));
  }

  attention::Sizes sizes_;
  const KernelTable& table_;
  /// The query heads of a key head.
  int group_;
  /// The queries of a panel.
  int lanes_;
  std::ptrdiff_t row_bytes_;
  /// Tasks for each entry of the batch.
  int parts_ = 1;
  /// Some heads' rows come first.
  ScratchLayout scratch_;
  std::size_t scores_at_ = 0;
  std::size_t chunk_at_ = 0;
  std::size_t panels_at_ = 0;
};

}  // namespace

std::vector<Step> cached_attention_steps(const NodeView& node, const KernelTable& kernels, int threads) {
  if (!is_cached_attention(node.node()) || node.input(kKeyCache).shape[3] % kernels.lanes != 0 ||
      node.output(attention::kResult).elements() == 0)
    return {};
  const auto work = std::make_shared<const CacheWork>(node, kernels, threads);
  Step store{.nodes = {node.id()},
             .inputs = node.node().inputs,
             .outputs = {node.output_id(kKeyCache), node.output_id(kValueCache)},
             .flushes_denormals = true,
             .tasks = work->store_tasks(),
             .scratch_bytes = work->scratch_bytes(),
             .run = [work](const Operands& io, int task, std::byte* scratch) { work->store(io, task, scratch); },
             .kernel = "cache"};
  Step attend = store;
  std::ranges::copy(store.outputs, attend.inputs.begin());
  attend.outputs = {node.output_id(attention::kResult)};
  attend.tasks = work->attend_tasks();
  attend.run = [work](const Operands& io, int task, std::byte* scratch) { work->attend(io, task, scratch); };
  attend.kernel = "attention";
  return {std::move(store), std::move(attend)};
}

}  // namespace hone::cpu
