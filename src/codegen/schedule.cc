#include "codegen/schedule.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace hone::codegen {
namespace {

/// The tasks that the search for cuts may order in all: a second or so.
constexpr std::size_t kSearchBudget = 10'000'000;

/// Follows which pieces are alive while tasks run.
class Lives {
 public:
  Lives(const std::vector<Piece>& pieces, std::vector<int> touches)
      : pieces_(pieces), touches_left_(std::move(touches)) {
    for (std::size_t index = 0; index < pieces.size(); ++index) {
      is_born_.push_back(pieces[index].is_given);
      if (pieces[index].is_given && (touches_left_[index] > 0 || pieces[index].is_kept)) bytes_ += pieces[index].size;
    }
  }

  bool grows_by(const Task& task) const {
    std::size_t born = 0;
    std::size_t dying = 0;
    for (const int piece : task.pieces) {
      if (!is_born_[piece]) born += pieces_[piece].size;
      if (touches_left_[piece] == 1 && !pieces_[piece].is_kept) dying += pieces_[piece].size;
    }
    return born > dying;
  }

  /// Returns the bytes that are alive while it runs.
  std::size_t run(const Task& task) {
    std::size_t dying = 0;
    for (const int piece : task.pieces) {
      if (!is_born_[piece]) bytes_ += pieces_[piece].size;
      is_born_[piece] = true;
      if (--touches_left_[piece] == 0 && !pieces_[piece].is_kept) dying += pieces_[piece].size;
    }
    return std::exchange(bytes_, bytes_ - dying) + task.scratch_bytes;
  }

 private:
  const std::vector<Piece>& pieces_;
  std::vector<int> touches_left_;
  std::vector<bool> is_born_;
  std::size_t bytes_ = 0;
};

}  // namespace

void TaskGraph::make_buffers(const Lowered& lowered, bool by_rows) {
  struct Use {
    std::size_t piece_bytes;
    bool may_scatter = true;
    bool is_given = false;
    bool is_kept = false;
    bool is_output = false;
  };
  const Graph& graph = lowered.graph;
  std::map<TensorId, Use> uses;
  const auto use = [&](TensorId id, bool in_rows) -> Use& {
    const Tensor& tensor = graph.tensors[id];
    const std::size_t row_bytes = tensor.byte_size() / (by_rows ? std::max(rows_of(tensor), 1) : 1);
    Use& entry = uses.try_emplace(lowered.owners[id], Use{row_bytes}).first->second;
    entry.may_scatter = entry.may_scatter && in_rows && entry.piece_bytes == row_bytes;
    entry.piece_bytes = std::min(entry.piece_bytes, row_bytes);
    return entry;
  };
  for (const Layer& layer : lowered.layers) {
    for (const auto* list : {&layer.reads, &layer.writes}) {
      for (const Access& access : *list) {
        if (!graph.tensors[access.tensor].is_constant()) use(access.tensor, static_cast<bool>(access.rows));
      }
    }
  }
  for (const TensorId id : graph.inputs) {
    use(id, false).is_given = true;
    use(id, false).is_kept = lowered.keeps_inputs;
  }
  for (const TensorId id : graph.outputs) use(id, false).is_kept = use(id, false).is_output = true;
  for (const State& state : lowered.states) use(state.tensor, false).is_kept = use(state.tensor, false).is_given = true;

  buffer_numbers_.assign(graph.tensors.size(), -1);
  for (const auto& [owner, entry] : uses) {
    const std::size_t size = graph.tensors[owner].byte_size();
    const auto first = static_cast<int>(pieces.size());
    for (std::size_t offset = 0; offset < size; offset += entry.piece_bytes)
      pieces.push_back({offset, std::min(entry.piece_bytes, size - offset), entry.is_given, entry.is_kept});
    const Interval own{first, static_cast<int>(pieces.size())};
    buffer_numbers_[owner] = static_cast<int>(buffers.size());
    buffers.push_back({owner, own, entry.is_output, entry.may_scatter && own.size() > 1});
  }
}

Interval TaskGraph::pieces_of(const Lowered& lowered, const Access& access, Interval rows) const {
  const Tensor& tensor = lowered.graph.tensors[access.tensor];
  if (tensor.is_constant()) return {};
  const Interval all = buffers[buffer_numbers_[lowered.owners[access.tensor]]].pieces;
  if (!access.rows || rows.size() > 1 || all.size() == 1) return all;
  const Interval touched = access.rows(rows.begin);
  const std::size_t row_bytes = tensor.byte_size() / rows_of(tensor);
  const std::size_t piece_bytes = pieces[all.begin].size;
  return {all.begin + static_cast<int>(touched.begin * row_bytes / piece_bytes),
          all.begin + static_cast<int>(divide_up(touched.end * row_bytes, piece_bytes))};
}

TaskGraph::TaskGraph(const Lowered& lowered, bool by_rows) : layer_count_(static_cast<int>(lowered.layers.size())) {
  make_buffers(lowered, by_rows);
  touches_.resize(pieces.size());
  std::vector<int> writers(pieces.size(), -1);
  std::vector<std::vector<int>> readers(pieces.size());
  for (int number = 0; number < layer_count_; ++number) {
    const Layer& layer = lowered.layers[number];
    for (int row = 0; row < layer.rows; row = tasks.back().rows.end) {
      const auto id = static_cast<int>(tasks.size());
      Task& task = tasks.emplace_back(
          Task{.layer = number, .rows = {row, by_rows ? row + 1 : layer.rows}, .scratch_bytes = layer.scratch_bytes});
      const auto await = [&](int other) {
        if (other < 0 || other == id || (!tasks[other].followers.empty() && tasks[other].followers.back() == id))
          return;
        task.awaited.push_back(other);
        tasks[other].followers.push_back(id);
      };
      for (const auto* list : {&layer.reads, &layer.writes}) {
        for (const Access& access : *list) {
          const Interval touched = pieces_of(lowered, access, task.rows);
          for (int piece = touched.begin; piece < touched.end; ++piece) {
            task.pieces.push_back(piece);
            await(writers[piece]);
            if (list == &layer.reads) {
              readers[piece].push_back(id);
            } else {
              std::ranges::for_each(std::exchange(readers[piece], {}), await);
              writers[piece] = id;
            }
          }
        }
      }
      std::ranges::sort(task.pieces);
      task.pieces.erase(std::ranges::unique(task.pieces).begin(), task.pieces.end());
      for (const int piece : task.pieces) ++touches_[piece];
    }
  }
  is_last_.assign(layer_count_, true);
  for (const Task& task : tasks) is_last_[task.layer] = is_last_[task.layer] && task.followers.empty();
}

/// A task runs when one that is wanted needs it, or as soon as it can if that takes no more memory.
std::vector<int> TaskGraph::order_by(const Policy& policy) const {
  Lives lives(pieces, touches_);
  std::vector<int> order;
  std::vector<bool> is_done(tasks.size());
  std::vector<std::size_t> waits;
  waits.reserve(tasks.size());
  for (const Task& task : tasks) waits.push_back(task.awaited.size());
  std::vector<int> ready;
  const auto run = [&](int first) {
    for (ready = {first}; !ready.empty();) {
      const int id = ready.back();
      ready.pop_back();
      if (id != first && lives.grows_by(tasks[id])) continue;
      lives.run(tasks[id]);
      is_done[order.emplace_back(id)] = true;
      for (const int follower : tasks[id].followers) {
        if (--waits[follower] == 0) ready.push_back(follower);
      }
    }
  };

  std::vector<std::pair<int, std::size_t>> path;
  const auto want = [&](int root) {
    for (path = {{root, 0}}; !path.empty();) {
      auto& [id, seen] = path.back();
      const std::vector<int>& awaited = tasks[id].awaited;
      if (!is_done[id] && seen < awaited.size()) {
        const std::size_t next = seen++;
        path.emplace_back(awaited[policy.takes_last_input_first ? awaited.size() - 1 - next : next], 0);
        continue;
      }
      if (!is_done[id]) run(id);
      path.pop_back();
    }
  };
  for (int id = 0; id < std::ssize(tasks); ++id) {
    if (policy.is_cut[tasks[id].layer] || is_last_[tasks[id].layer]) want(id);
  }
  for (int id = 0; id < std::ssize(tasks); ++id) want(id);
  return order;
}

std::size_t TaskGraph::peak(const std::vector<int>& order) const {
  Lives lives(pieces, touches_);
  std::size_t most = 0;
  for (const int id : order) most = std::max(most, lives.run(tasks[id]));
  return most;
}

std::vector<std::vector<int>> TaskGraph::schedules() const {
  std::vector<std::pair<std::size_t, std::vector<int>>> found;
  std::size_t spent = 0;
  const auto measure = [&](const Policy& policy) {
    spent += tasks.size();
    std::vector<int> order = order_by(policy);
    return std::pair(peak(order), std::move(order));
  };
  found.push_back(measure({std::vector(layer_count_, true)}));
  found.push_back(measure({std::vector(layer_count_, false), true}));

  // Each layer in flight holds some rows, so deep in a network a cut can cost less than it saves.
  Policy policy{std::vector(layer_count_, false)};
  auto best = found.emplace_back(measure(policy));
  for (bool improved = true; improved;) {
    int chosen = -1;
    for (int layer = 0; layer < layer_count_ && spent < kSearchBudget; ++layer) {
      if (policy.is_cut[layer]) continue;
      policy.is_cut[layer] = true;
      if (auto tried = measure(policy); tried.first < best.first) {
        best = std::move(tried);
        chosen = layer;
      }
      policy.is_cut[layer] = false;
    }
    improved = chosen >= 0;
    if (!improved) continue;
    policy.is_cut[chosen] = true;
    found.push_back(best);
  }

  std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::vector<int>> orders;
  orders.reserve(found.size());
  for (auto& entry : found) orders.push_back(std::move(entry.second));
  return orders;
}

}  // namespace hone::codegen
