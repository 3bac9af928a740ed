#include "codegen/arena.h"

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "codegen/schedule.h"

namespace hone::codegen {
namespace {

/// Placing takes time for each pair of rows.
constexpr std::int64_t kMostRows = 20'000;
constexpr std::size_t kMostBytes = std::size_t{1} << 30;
/// Any element, and a word of the DSP kernels.
constexpr std::int64_t kRowAlignment = 8;

/// Bytes, from one step to another. The caller fills the inputs at step -1.
struct Extent {
  std::int64_t offset;
  std::int64_t size;
  int first;
  int last;
};

/// What is placed as one: a row, a step's scratch memory, or all the rows of a tensor that must stay together.
struct Item {
  std::vector<Extent> extents;
  std::int64_t alignment = kRowAlignment;
  /// Where its place is to be written.
  std::size_t* place;

  std::int64_t size() const { return extents.back().offset + extents.back().size; }
};

/// Puts each item at the lowest offset where it meets none before it. Returns the bytes that they take.
std::size_t place_in_order(const std::vector<Item>& items) {
  std::vector<Extent> placed;
  std::int64_t end = 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> barred;
  for (const Item& item : items) {
    barred.clear();
    for (const Extent& own : item.extents) {
      for (const Extent& other : placed) {
        if (own.first <= other.last && other.first <= own.last)
          barred.emplace_back(other.offset - own.offset - own.size + 1, other.offset + other.size - own.offset);
      }
    }
    std::ranges::sort(barred);
    std::int64_t offset = 0;
    for (const auto& [from, to] : barred) {
      if (from <= offset && offset < to) offset = round_up(to, item.alignment);
    }
    *item.place = offset;
    for (const Extent& own : item.extents) placed.emplace_back(own).offset += offset;
    end = std::max(end, offset + item.size());
  }
  return round_up<std::size_t>(std::max<std::int64_t>(end, 1), kArenaAlignment);
}

std::vector<Item> list_items(const TaskGraph& graph, const std::vector<int>& order, Arena& arena) {
  const auto end = static_cast<int>(order.size());
  std::vector<Extent> extents;
  extents.reserve(graph.pieces.size());
  for (const Piece& piece : graph.pieces)
    extents.push_back({static_cast<std::int64_t>(piece.offset), static_cast<std::int64_t>(piece.size),
                       piece.is_given ? -1 : end, piece.is_kept ? end : -1});
  std::vector<Item> items;
  arena.steps.reserve(order.size());
  for (int step = 0; step < end; ++step) {
    const Task& task = graph.tasks[order[step]];
    for (const int piece : task.pieces) {
      extents[piece].first = std::min(extents[piece].first, step);
      extents[piece].last = std::max(extents[piece].last, step);
    }
    arena.steps.push_back({task.layer, task.rows, 0});
    if (task.scratch_bytes > 0)
      items.push_back({.extents = {{0, static_cast<std::int64_t>(task.scratch_bytes), step, step}},
                       .place = &arena.steps.back().scratch});
  }

  for (const Buffer& buffer : graph.buffers) {
    std::vector<std::size_t>& offsets = arena.offsets[buffer.owner];
    offsets.resize(buffer.may_scatter ? buffer.pieces.size() : 1);
    std::vector<Extent> own(extents.begin() + buffer.pieces.begin, extents.begin() + buffer.pieces.end);
    if (buffer.may_scatter) {
      for (std::size_t row = 0; row < own.size(); ++row)
        items.push_back({.extents = {{0, own[row].size, own[row].first, own[row].last}}, .place = &offsets[row]});
    } else if (!own.empty()) {
      // An output lies apart from the inputs, so that the caller can fill those while it still needs this.
      if (buffer.is_output) own.push_back({0, own.back().offset + own.back().size, -1, -1});
      const bool is_public = buffer.is_output || graph.pieces[buffer.pieces.begin].is_given;
      items.push_back({std::move(own), is_public ? std::int64_t{kArenaAlignment} : kRowAlignment, offsets.data()});
    }
  }
  return items;
}

/// Steps that go on where the last one ended become one.
void merge_steps(std::vector<Arena::Step>& steps) {
  std::vector<Arena::Step> merged;
  for (const Arena::Step& step : steps) {
    Arena::Step* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && last->layer == step.layer && last->rows.end == step.rows.begin &&
        last->scratch == step.scratch) {
      last->rows.end = step.rows.end;
    } else {
      merged.push_back(step);
    }
  }
  steps = std::move(merged);
}

void improve(Arena& best, const TaskGraph& graph) {
  // No one order of placing is always the best: the large first, the long-lived first, or as they come.
  const auto by_size = [](const Item& item) { return -item.size(); };
  const auto by_life = [](const Item& item) -> std::int64_t {
    return item.extents.size() > 1 ? -item.size() - (std::int64_t{1} << 32)
                                   : item.extents[0].first - item.extents[0].last;
  };
  const auto by_birth = [](const Item& item) -> std::int64_t {
    return item.extents.size() > 1 ? -item.size() - 2 : item.extents[0].first;
  };
  for (const std::vector<int>& order : graph.schedules()) {
    for (const auto key : std::array<std::int64_t (*)(const Item&), 3>{by_size, by_life, by_birth}) {
      if (round_up(graph.peak(order), kArenaAlignment) >= best.size) return;
      Arena arena;
      std::vector<Item> items = list_items(graph, order, arena);
      std::ranges::stable_sort(items, {}, key);
      arena.size = place_in_order(items);
      if (arena.size < best.size) best = std::move(arena);
    }
  }
}

}  // namespace

Arena plan_arena(const Lowered& lowered, std::size_t enough) {
  Arena best{.size = std::numeric_limits<std::size_t>::max()};
  const TaskGraph whole(lowered, false);
  improve(best, whole);
  std::int64_t rows = 0;
  for (const Layer& layer : lowered.layers) rows += layer.rows;
  for (const Buffer& buffer : whole.buffers) rows += rows_of(lowered.graph.tensors[buffer.owner]);
  if (best.size > enough && rows / 2 <= kMostRows) improve(best, TaskGraph(lowered, true));
  require(best.size <= kMostBytes, "it needs {} MiB of RAM; the limit is {} MiB", best.size >> 20, kMostBytes >> 20);
  merge_steps(best.steps);
  return best;
}

}  // namespace hone::codegen
