#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/arithmetic.h"
#include "base/platform/pages.h"

namespace hone {
namespace {

/// Best fit over the gaps of a range that grows at its end.
class GapAllocator {
 public:
  std::size_t take(std::size_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      remove(offset, room);
      if (room > size) insert(offset + size, room - size);
      return offset;
    }
    const std::size_t offset = absorb_gap_before(end_);
    end_ = addressable(offset + size);
    return offset;
  }

  void release(std::size_t offset, std::size_t size) {
    std::size_t end = offset + size;
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
      const std::size_t room = next->second;
      remove(end, room);
      end += room;
    }
    const std::size_t start = absorb_gap_before(offset);
    insert(start, end - start);
  }

  std::size_t end() const { return end_; }

 private:
  /// Removes the gap that ends at `position`, if there is one, and returns where the free bytes then start.
  std::size_t absorb_gap_before(std::size_t position) {
    const auto next = by_offset_.lower_bound(position);
    if (next == by_offset_.begin()) return position;
    const auto [offset, room] = *std::prev(next);
    if (offset + room != position) return position;
    remove(offset, room);
    return offset;
  }

  void insert(std::size_t offset, std::size_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  void remove(std::size_t offset, std::size_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  std::map<std::size_t, std::size_t> by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
  std::size_t end_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, std::span<const Step> steps) {
  MemoryPlan plan{std::vector<TensorId>(graph.tensors.size()),
                  std::vector(graph.tensors.size(), MemoryPlan::kNotPlaced)};
  std::iota(plan.owners.begin(), plan.owners.end(), 0);
  std::vector<bool> is_outside(graph.tensors.size());
  for (const auto* list : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *list) is_outside[id] = true;
  }
  const auto for_each_owner = [&](const Step& step, const auto& visit) {
    for (const auto* list : {&step.inputs, &step.outputs}) {
      for (const TensorId id : *list) {
        if (id != kNoTensor && !graph.tensors[id].is_constant() && !is_outside[plan.owners[id]]) visit(plan.owners[id]);
      }
    }
  };

  std::vector<std::size_t> last_use(graph.tensors.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (step.is_copy && !is_outside[step.outputs[0]]) {
      const Tensor& source = graph.tensors[step.inputs[0]];
      if (!source.is_constant() && !source.is_variable) plan.owners[step.outputs[0]] = plan.owners[step.inputs[0]];
    }
    for_each_owner(step, [&](TensorId id) { last_use[id] = index; });
  }

  GapAllocator allocator;
  const auto room_for = [&](TensorId id) {
    return round_up(std::max<std::size_t>(graph.tensors[id].byte_size(), 1), kBufferAlignment);
  };
  for (std::size_t index = 0; index < steps.size(); ++index) {
    for_each_owner(steps[index], [&](TensorId id) {
      if (plan.offsets[id] == MemoryPlan::kNotPlaced) plan.offsets[id] = allocator.take(room_for(id));
    });
    for_each_owner(steps[index], [&](TensorId id) {
      if (last_use[id] != index) return;
      last_use[id] = steps.size();  // A step may name it twice.
      allocator.release(plan.offsets[id], room_for(id));
    });
  }
  plan.size = allocator.end();
  return plan;
}

}  // namespace hone
